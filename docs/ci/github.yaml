# Copy to .github/workflows/. Set the secret KUBECONFIG, and the variable HELMDRIFT_URL to the address of a Linux archive.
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
    steps:
      - uses: actions/checkout@v5
      - name: Install helmdrift
        env:
          URL: ${{ vars.HELMDRIFT_URL }}
        run: curl --fail --silent --show-error --location "$URL" | sudo tar -xz -C /usr/local/bin kubectl-helmdrift
      - name: Plan the upgrade
        env:
          CONFIG: ${{ secrets.KUBECONFIG }}
        run: |
          printf '%s\n' '<!-- helmdrift -->' '### Could not check the upgrade. The job log says why.' > comment.md
          (umask 077 && printf '%s' "$CONFIG" > "$RUNNER_TEMP/kubeconfig")
          kubectl-helmdrift upgrade shop ./chart --install -n prod -f prod.yaml --kubeconfig "$RUNNER_TEMP/kubeconfig" \
            --fail-on reject,destroy -o markdown=comment.md
      - name: Keep one comment up to date
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.number }}
        run: |
          ours='.[] | select(.user.type == "Bot" and (.body | startswith("<!-- helmdrift -->"))) | .id'
          id=$(gh api --paginate "$ISSUES/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$ISSUES/comments/$id" --field body=@comment.md
          else
            gh api --silent "$ISSUES/$NUMBER/comments" --field body=@comment.md
          fi
