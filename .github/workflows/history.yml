name: Benchmark history

on:
  push:
    branches: [main]
  workflow_dispatch:

# Runs append to one branch, so they take turns.
concurrency: history

jobs:
  record:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: write
    env:
      # Each runner has a new host name, which would start a new history.
      MACHINE: github-ubuntu
      RESULTS: .asv/results
    steps:
      - uses: actions/checkout@v4
        with:
          ref: main
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "asv>=0.6.6,<0.7"
      - name: Check out earlier results
        run: |
          if git rev-parse --verify --quiet origin/asv-results; then
            git worktree add -B asv-results "$RESULTS" origin/asv-results
          else
            git worktree add --orphan -b asv-results "$RESULTS"
          fi
      - name: Describe the machine
        # asv draws a separate line for each value of any of these, so none may follow the runner.
        run: >
          asv machine --machine "$MACHINE" --os Ubuntu --arch x86_64
          --cpu "hosted runner" --num_cpu any --ram any
      - id: run
        # What did run is recorded even when a benchmark fails.
        continue-on-error: true
        run: asv run --machine "$MACHINE" --show-stderr
      - name: Keep the results
        working-directory: ${{ env.RESULTS }}
        run: |
          git add --all
          git -c user.name="github-actions[bot]" \
            -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
            commit --message "Record $(git rev-parse --short main)"
          git push origin asv-results
      - run: asv publish
      - uses: actions/upload-pages-artifact@v3
        with:
          path: .asv/html
    outputs:
      benchmarks: ${{ steps.run.outcome }}

  publish:
    needs: record
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
      - name: Fail if a benchmark did
        if: needs.record.outputs.benchmarks != 'success'
        run: exit 1
