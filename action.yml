name: wiregate
description: Check a client or server against the security rules that its peers rely on.
branding:
  icon: shield
  color: green

# An input that is left empty is decided by wiregate.toml.
inputs:
  adapter:
    description: The adapter's command.
  filter:
    description: The command of a canonicalizer that reads standard input.
  url:
    description: The URL of a server on loopback.
  token-file:
    description: A file that holds the server's token.
  profiles:
    description: Profiles to run, separated by spaces, commas or line breaks.
  suites:
    description: Suites to run, separated in the same way.
  baseline:
    description: A file of waived cases.
  strict:
    description: '"true" to fail on a broken SHOULD too.'
  seed:
    description: The seed for generated cases.
  effort:
    description: How many times the usual number of inputs to generate.
  config:
    description: A file in place of wiregate.toml.
  working-directory:
    description: Where to run. Paths and commands are relative to it.
    default: .

outputs:
  status:
    description: 0 if it conforms, 1 if it does not, 2 if the check could not run.
    value: ${{ steps.gate.outputs.status }}
  reports:
    description: A folder with report.json, junit.xml, report.html and the replay files.
    value: ${{ steps.gate.outputs.reports }}

# Inputs reach the scripts only as variables, so that none is ever read as shell code.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.13"
        update-environment: false # The adapter keeps the job's own Python.

    - id: install
      name: Install wiregate from this action's own files
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        venv="$RUNNER_TEMP/wiregate-venv"
        "$PYTHON" -m venv "$venv"
        scripts=bin
        if [ "$RUNNER_OS" = Windows ]; then scripts=Scripts; fi
        "$venv/$scripts/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
        echo "command=$venv/$scripts/wiregate" >> "$GITHUB_OUTPUT"

    - id: gate
      name: Run wiregate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        WIREGATE_COMMAND: ${{ steps.install.outputs.command }}
        WIREGATE_ADAPTER: ${{ inputs.adapter }}
        WIREGATE_FILTER: ${{ inputs.filter }}
        WIREGATE_URL: ${{ inputs.url }}
        WIREGATE_TOKEN_FILE: ${{ inputs.token-file }}
        WIREGATE_PROFILES: ${{ inputs.profiles }}
        WIREGATE_SUITES: ${{ inputs.suites }}
        WIREGATE_BASELINE: ${{ inputs.baseline }}
        WIREGATE_STRICT: ${{ inputs.strict }}
        WIREGATE_SEED: ${{ inputs.seed }}
        WIREGATE_EFFORT: ${{ inputs.effort }}
        WIREGATE_CONFIG: ${{ inputs.config }}
      run: |
        reports=$(mktemp -d "$RUNNER_TEMP/wiregate-XXXXXX")
        echo "reports=$reports" >> "$GITHUB_OUTPUT"
        options=("--json=$reports/report.json" "--junit=$reports/junit.xml")
        options+=("--html=$reports/report.html" "--replays=$reports/replays")
        add() { if [ -n "$2" ]; then options+=("$1=$2"); fi; }
        add --adapter "$WIREGATE_ADAPTER"
        add --filter "$WIREGATE_FILTER"
        add --url "$WIREGATE_URL"
        add --token-file "$WIREGATE_TOKEN_FILE"
        add --baseline "$WIREGATE_BASELINE"
        add --seed "$WIREGATE_SEED"
        add --effort "$WIREGATE_EFFORT"
        add --config "$WIREGATE_CONFIG"
        set -f
        for name in ${WIREGATE_PROFILES//,/ }; do add --profile "$name"; done
        for name in ${WIREGATE_SUITES//,/ }; do add --suite "$name"; done
        case "$WIREGATE_STRICT" in
          true | True | TRUE) options+=(--strict) ;;
          false | False | FALSE | "") ;;
          *) echo "::error::wiregate: strict must be true or false"; exit 2 ;;
        esac

        # The log quotes the implementation, which must not be able to issue workflow commands.
        resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$resume"
        status=0
        "$WIREGATE_COMMAND" run "${options[@]}" 2>&1 || status=$?
        echo "::$resume::"

        echo "status=$status" >> "$GITHUB_OUTPUT"
        if [ -f "$reports/report.json" ]; then
          "$WIREGATE_COMMAND" report "$reports/report.json" --markdown >> "$GITHUB_STEP_SUMMARY"
          "$WIREGATE_COMMAND" report "$reports/report.json" --annotations
        else
          echo "::error::wiregate could not run; the log says why"
        fi
        exit "$status"
