# Copy to .github/workflows/, replace OWNER, and set the secret KUBECONFIG.
name: helmdrift
on: pull_request
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: helmdrift-${{ github.event.number }}
  cancel-in-progress: true
jobs:
  plan:
    runs-on: ubuntu-24.04
    env:
      KUBECONFIG: ${{ github.workspace }}/../kubeconfig
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: umask 077 && printf '%s' "$CONTENT" > "$KUBECONFIG"
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
      - uses: OWNER/helmdrift@v0.1.0
        with:
          args: upgrade shop ./chart --install -n prod -f prod.yaml --fail-on reject,destroy,rollout
