name: simcore gate
description: Fail a pull request that makes an asv project worse, or record and review its history.

inputs:
  mode:
    description: "`gate` judges a pull request. `history` measures a push and reviews the branch."
    default: gate
  arguments:
    description: More options for `simcore gate` or `simcore history`.
    default: ""
  working-directory:
    description: The folder of asv.conf.json.
    default: .
  python-version:
    description: The Python that runs asv, 3.11 or later.
    default: "3.11"
  comment:
    description: For `gate`, whether to keep one comment on the pull request up to date.
    default: "true"
  results-branch:
    description: For `history`, the branch that keeps asv's results.
    default: asv-results
  machine:
    description: For `history`, the name under which asv stores this kind of runner.
    default: github-ubuntu
  pages:
    description: For `history`, whether to upload the report for actions/deploy-pages.
    default: "true"
  token:
    description: For the comment and the results branch. The steps that run benchmarks lack it.
    default: ${{ github.token }}

outputs:
  status:
    description: 0 for no regression, 1 for one, and 2 if it could not tell.
    value: ${{ steps.judge.outputs.status }}
  folder:
    description: Holds summary.md, and gate.json or the report's site.
    value: ${{ steps.locate.outputs.folder }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: ${{ inputs.python-version }}

    - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ~/.cache/pip
        key: simcore-pip-${{ inputs.mode }}-${{ runner.os }}-${{ runner.arch }}-${{ steps.python.outputs.python-version }}-${{ hashFiles('**/asv.conf.json*', '**/pyproject.toml') }}

    - id: locate
      name: Install simcore
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        # The history's report needs the numeric stack, and the gate does not.
        PACKAGE: ${{ inputs.mode == 'gate' && 'gate' || '.' }}
        MODE: ${{ inputs.mode }}
      run: |
        python -I -m venv "$RUNNER_TEMP/simcore"
        "$RUNNER_TEMP/simcore/bin/pip" install --quiet "$GITHUB_ACTION_PATH/$PACKAGE"
        "$RUNNER_TEMP/simcore/bin/python" "$GITHUB_ACTION_PATH/scripts/action.py" locate

    - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.locate.outputs.environments }}
        key: simcore-asv-${{ inputs.mode }}-${{ runner.os }}-${{ runner.arch }}-${{ steps.python.outputs.python-version }}-${{ hashFiles('**/asv.conf.json*', '**/pyproject.toml') }}

    - id: judge
      name: Measure and judge
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MODE: ${{ inputs.mode }}
        ARGUMENTS: ${{ inputs.arguments }}
        RESULTS_BRANCH: ${{ inputs.results-branch }}
        MACHINE: ${{ inputs.machine }}
      run: |
        "$RUNNER_TEMP/simcore/bin/python" "$GITHUB_ACTION_PATH/scripts/action.py" judge

    - name: Comment, or keep the results
      if: ${{ !cancelled() && steps.locate.outcome == 'success' && (inputs.mode == 'history' || inputs.comment == 'true') }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MODE: ${{ inputs.mode }}
        RESULTS_BRANCH: ${{ inputs.results-branch }}
        TOKEN: ${{ inputs.token }}
      run: |
        "$RUNNER_TEMP/simcore/bin/python" "$GITHUB_ACTION_PATH/scripts/action.py" share

    - if: inputs.mode == 'history' && inputs.pages == 'true'
      uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
      with:
        path: ${{ steps.locate.outputs.folder }}

    - name: Pass or fail
      shell: bash
      env:
        STATUS: ${{ steps.judge.outputs.status }}
      run: exit "$STATUS"
