name: pairtrial
description: Run the tasks of the skills that changed, before and after, and fail if the agent got worse
branding:
  icon: git-pull-request
  color: blue

inputs:
  anthropic-api-key:
    description: Pays for the batch
  claude-code-oauth-token:
    description: Pays for it with a subscription instead
  base:
    description: A branch, tag or commit. The base is where HEAD left it. By default it comes from the event
  gate:
    description: The rules that decide the step, with spaces between them. If empty, those of pairtrial.toml
    default: no-regression
  samples:
    description: The most rounds. By default, those of pairtrial.toml or of each task
  max-total-usd:
    description: Dollars for the batch. By default, that of pairtrial.toml, or 50
  args:
    description: More flags of `pairtrial run`. Quotes group words, and nothing is expanded
  working-directory:
    description: A folder of the checkout to test
    default: .
  claude-code-version:
    description: By default, the one that this version of pairtrial is tested with
  install:
    description: With false, nothing is installed, and pairtrial and the agent must be on PATH
    default: "true"

outputs:
  result:
    description: passed, failed, undecided, incomplete, unchanged, skipped or error
    value: ${{ steps.run.outputs.result || steps.plan.outputs.result || steps.prepare.outputs.result || 'error' }}
  verdict:
    description: better, worse, inconclusive or incomplete, if there is a batch
    value: ${{ steps.run.outputs.verdict }}
  base:
    description: The commit that HEAD was compared with
    value: ${{ steps.prepare.outputs.base }}
  report:
    description: The path of report.html, if there is a batch
    value: ${{ steps.run.outputs.report }}
  summary:
    description: The path of the summary, which fits in a pull-request comment
    value: ${{ steps.run.outputs.summary }}
  batch:
    description: The batch's folder, for other commands of pairtrial
    value: ${{ steps.plan.outputs.batch }}

# No expression is ever part of a script: each reaches it as a variable.
# A cancelled job signals only a step's own process, hence `exec`.
runs:
  using: composite
  steps:
    - id: prepare
      name: Find the login and the base
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action" prepare
      env:
        INPUT_API_KEY: ${{ inputs.anthropic-api-key }}
        INPUT_OAUTH_TOKEN: ${{ inputs.claude-code-oauth-token }}
        INPUT_BASE: ${{ inputs.base }}

    # Before any other action is used, as these two contexts can then name that one.
    - id: source
      name: Name this version of pairtrial
      if: steps.prepare.outputs.base != '' && inputs.install != 'false'
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/scripts/action-install" name
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}

    - id: binary
      name: Restore pairtrial
      if: steps.source.outputs.key != ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/pairtrial/bin/pairtrial
        key: ${{ steps.source.outputs.key }}

    - name: Install pairtrial and its sandbox
      if: steps.source.outputs.key != ''
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/scripts/action-install" pairtrial
      env:
        RELEASE: ${{ steps.source.outputs.release }}

    - name: Save pairtrial
      if: steps.source.outputs.key != '' && steps.binary.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/pairtrial/bin/pairtrial
        key: ${{ steps.source.outputs.key }}

    - id: plan
      name: Find what changed
      if: steps.prepare.outputs.base != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action" plan
      env:
        BASE: ${{ steps.prepare.outputs.base }}
        INPUT_GATE: ${{ inputs.gate }}
        INPUT_SAMPLES: ${{ inputs.samples }}
        INPUT_MAX_TOTAL_USD: ${{ inputs.max-total-usd }}
        INPUT_ARGS: ${{ inputs.args }}

    - name: Install Claude Code
      if: steps.plan.outputs.batch != '' && inputs.install != 'false'
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/scripts/action-install" claude
      env:
        INPUT_CLAUDE_CODE_VERSION: ${{ inputs.claude-code-version }}

    - name: Restore the batch
      if: steps.plan.outputs.batch != ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/pairtrial/batch.tar
        key: ${{ steps.plan.outputs.cache-key }}
        restore-keys: ${{ steps.plan.outputs.cache-prefix }}

    - id: run
      name: Run the batch
      if: steps.plan.outputs.batch != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action" run
      env:
        BATCH: ${{ steps.plan.outputs.batch }}
        BASE: ${{ steps.prepare.outputs.base }}
        INPUT_API_KEY: ${{ inputs.anthropic-api-key }}
        INPUT_OAUTH_TOKEN: ${{ inputs.claude-code-oauth-token }}
        INPUT_GATE: ${{ inputs.gate }}
        INPUT_SAMPLES: ${{ inputs.samples }}
        INPUT_MAX_TOTAL_USD: ${{ inputs.max-total-usd }}
        INPUT_ARGS: ${{ inputs.args }}

    # A failed gate is saved too, or a rerun would be a second throw of the dice.
    - id: pack
      name: Pack the batch
      if: always() && steps.plan.outputs.batch != ''
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/scripts/action" pack
      env:
        BATCH: ${{ steps.plan.outputs.batch }}
        INPUT_API_KEY: ${{ inputs.anthropic-api-key }}
        INPUT_OAUTH_TOKEN: ${{ inputs.claude-code-oauth-token }}

    - name: Save the batch
      if: always() && steps.pack.outputs.packed == 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/pairtrial/batch.tar
        key: ${{ steps.plan.outputs.cache-key }}
