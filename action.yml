name: helmdrift
description: Preview a Helm deploy against the live cluster, and post the report on the pull request
branding:
  icon: anchor
  color: blue
inputs:
  args:
    description: >-
      The arguments of `kubectl helmdrift`, such as `upgrade shop ./chart -n prod --fail-on reject,destroy`.
      Quotes work as in a shell. Variables and wildcards are not expanded.
    required: true
  working-directory:
    description: The folder to run in
    default: .
  token:
    description: A token that may comment on the pull request. If it is empty, only the job summary is written
    default: ${{ github.token }}
  comment-id:
    description: Runs with the same ID share one comment. Set it if one job uses this action more than once
    default: ${{ github.workflow }} ${{ github.job }} ${{ strategy.job-index }}
outputs:
  status:
    description: "The exit status: 0 nothing to report, 1 changes or drift, 2 could not check, 3 Helm would fail"
    value: ${{ steps.helmdrift.outputs.status }}
runs:
  using: composite
  steps:
    - id: helmdrift
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        HELMDRIFT_REPOSITORY: ${{ github.action_repository || github.repository }}
        HELMDRIFT_ARGS: ${{ inputs.args }}
        HELMDRIFT_TOKEN: ${{ inputs.token }}
        HELMDRIFT_COMMENT_ID: ${{ inputs.comment-id }}
      run: '"$GITHUB_ACTION_PATH/scripts/action"'
