name: Gate

on:
  pull_request:
    # An edit to the description can change what is skipped.
    types: [opened, synchronize, reopened, edited]

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install .
      - name: Compare the merge with its base
        env:
          DESCRIPTION: ${{ github.event.pull_request.body }}
        # HEAD is the pull request merged into the base branch, whose tip is its first parent.
        run: |
          mapfile -t skips < <(sed -n 's/\r$//; s/^Gate-skip: *\([^ ]\)/--skip=\1/p' <<<"$DESCRIPTION")
          simcore gate HEAD^1 HEAD "${skips[@]}" --markdown gate.md --json gate.json
      - if: ${{ !cancelled() && hashFiles('gate.md') != '' }}
        run: cat gate.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() && hashFiles('gate.json') != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: gate
          path: gate.json
