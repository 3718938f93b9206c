name: cronctl
description: Validate and plan a pull request, apply a merge, or check for drift.

inputs:
  command:
    description: plan (validate, then compare with the base), apply, or drift.
    default: plan
  directory:
    description: The folder that holds cronctl.yaml.
    default: .
  env:
    description: An environment from cronctl.yaml.
    default: ""
  base:
    description: The revision that plan compares with. The default is the base of a pull request's merge commit.
    default: HEAD^1
  strict:
    description: true makes lint warnings fail plan.
    default: "false"
  github-token:
    description: For the pull request's comment. Empty means no comment.
    default: ${{ github.token }}

outputs:
  changes:
    description: true when plan or drift found something to change.
    value: ${{ steps.cronctl.outputs.changes }}

runs:
  using: composite
  steps:
    - name: Install cronctl
      shell: bash
      # From the action's own checkout: the name on PyPI is not this project's.
      run: |
        python3 -I -m venv "$RUNNER_TEMP/cronctl"
        "$RUNNER_TEMP/cronctl/bin/pip" install --quiet "$(cd "$GITHUB_ACTION_PATH/../../.." && pwd)[temporal]"
    - name: Run cronctl
      id: cronctl
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_DIRECTORY: ${{ inputs.directory }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_TOKEN: ${{ inputs.github-token }}
      run: '"$RUNNER_TEMP/cronctl/bin/python" -I "$GITHUB_ACTION_PATH/main.py"'
