name: Gatewright diff
description: Review what a change to Verilog does to behaviour, module by module.
branding:
  icon: cpu
  color: blue

inputs:
  revision:
    description: What to compare, as for `gatewright diff`. By default a pull request's base, or the commit before a push.
    default: ${{ github.event.pull_request.base.sha || github.event.before }}
  working-directory:
    description: A folder in the repository. Its harness.md is used, if it has one.
    default: .
  defines:
    description: Macros, as NAME or NAME=VALUE, one a line.
    default: ""
  timeout:
    description: Seconds for each comparison.
    default: "20"
  fail-on:
    description: "`never`, `different`, or `undecided`, which fails on anything that is not proved equivalent."
    default: never

outputs:
  verdict:
    description: "`equivalent`, `different` or `unknown`."
    value: ${{ steps.diff.outputs.verdict }}
  reports:
    description: The folder that holds diff.md, diff.html and diff.xml.
    value: ${{ steps.diff.outputs.reports }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.11"
        update-environment: false
    - name: Install Gatewright
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/gatewright"
        "$RUNNER_TEMP/gatewright/bin/pip" install -q -c "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    # Inputs reach the script only as variables, so that no branch name or other text is ever run.
    - id: diff
      name: Compare
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        REVISION: ${{ inputs.revision }}
        DEFINES: ${{ inputs.defines }}
        TIMEOUT: ${{ inputs.timeout }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: |
        case "$FAIL_ON" in
          never | different | undecided) ;;
          *) echo "fail-on must be never, different or undecided." >&2; exit 2 ;;
        esac
        if [[ $REVISION == -* ]]; then echo "revision must not start with a dash." >&2; exit 2; fi
        # A new branch has no commit before its push, and some events name none.
        if [ -z "${REVISION//0/}" ]; then REVISION=HEAD~1; fi
        reports=$(mktemp -d "$RUNNER_TEMP/gatewright-diff.XXXXXX")
        options=("--timeout=$TIMEOUT" "--out=$reports/diff.md" "--out=$reports/diff.html" "--out=$reports/diff.xml")
        while IFS= read -r macro; do
          if [ -n "$macro" ]; then options+=("--define=$macro"); fi
        done <<<"$DEFINES"
        # The runner must not take a line of the design's own text for a command.
        pause=$(basename "$reports")$RANDOM
        echo "::stop-commands::$pause"
        status=0
        "$RUNNER_TEMP/gatewright/bin/gatewright" diff "${options[@]}" "$REVISION" 2>&1 || status=$?
        echo "::$pause::"
        if [ ! -f "$reports/diff.xml" ]; then exit "$((status ? status : 3))"; fi
        cat "$reports/diff.md" >>"$GITHUB_STEP_SUMMARY"
        verdicts=([0]=equivalent [1]=different [3]=unknown)
        printf 'verdict=%s\nreports=%s\n' "${verdicts[status]}" "$reports" >>"$GITHUB_OUTPUT"
        case "$FAIL_ON:$status" in
          different:1 | undecided:1 | undecided:3) exit "$status" ;;
        esac
