# A GitHub Actions workflow for a repository that holds a steady-gke project, with one Pulumi.<stack>.yaml for each
# cluster. Save it as .github/workflows/fleet.yml. It has not been run on GitHub.
name: fleet

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  push:
    branches: [main]
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:
    inputs:
      disruptive:
        description: Allow changes that delete, replace, roll or evict what exists
        type: boolean
        default: false

permissions:
  contents: read
  id-token: write
  pull-requests: write

# A rollout is never cancelled for a newer one: that would leave its locks behind.
concurrency:
  group: fleet-${{ github.event_name == 'schedule' && 'drift' || github.ref }}
  cancel-in-progress: false

env:
  PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
  PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
  ALLOW: ${{ inputs.disruptive && '--allow-disruptive' || '' }}
  GATE: ${{ !contains(github.event.pull_request.labels.*.name, 'disruptive') && '--fail-on=disruptive' || '' }}

jobs:
  fleet:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: pulumi/actions@v6
      - name: Install
        run: |
          python -m venv .venv
          .venv/bin/pip install -r requirements.txt
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"

      - name: Check every stack's config
        run: steady-gke validate --all

      - uses: google-github-actions/auth@v2
        with:
          workload_identity_provider: ${{ vars.GOOGLE_IDENTITY_PROVIDER }}
          service_account: ${{ vars.GOOGLE_SERVICE_ACCOUNT }}

      - name: Plan, and refuse a disruptive change unless the pull request has the label `disruptive`
        if: github.event_name == 'pull_request'
        run: steady-gke plan --all --markdown $GATE > plan.md

      # A comment holds 65,536 characters. The job's summary has the whole plan.
      - name: Post the plan, also if it was refused
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: |
          [ -s plan.md ] || exit 0
          cat plan.md >> "$GITHUB_STEP_SUMMARY"
          [ "$(wc -c < plan.md)" -le 65000 ] || echo "The plan is too long for a comment. See the job's summary." > plan.md
          gh pr comment "$PULL_REQUEST" --body-file plan.md

      # Each wave must stay healthy for ten minutes, and its Deployments must then be available. Put your own test here.
      - name: Roll out, the canary first
        if: github.event_name == 'push' || github.event_name == 'workflow_dispatch'
        run: >-
          steady-gke rollout --wave canary --all --wave-size 5 --concurrency 5 $ALLOW --soak 10m
          --check 'kubectl wait deployment --all --all-namespaces --for condition=Available --timeout 5m'

      - name: Look for drift
        if: github.event_name == 'schedule'
        run: |
          code=0
          for stack in $(steady-gke validate --all --json | jq -r '.stacks[].stack'); do
            steady-gke drift --stack "$stack" || code=$?
          done
          exit $code
