# scripts/package fills in the placeholders, and writes the result to dist/helmdrift.yaml.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: helmdrift
spec:
  version: v${VERSION}
  shortDescription: Preview a Helm upgrade, and find drift
  description: |
    Asks the API server, by dry runs, what a Helm upgrade will really do to the
    live objects, or whether it will fail. Says which fields were changed in the
    cluster, by which tool, and whether the upgrade undoes that. Never writes.
  platforms:
    - selector:
        matchLabels: {os: linux, arch: amd64}
      uri: ${BASE_URL}/helmdrift-${VERSION}-linux-amd64.tar.gz
      sha256: ${SHA256}
      bin: kubectl-helmdrift
    - selector:
        matchLabels: {os: linux, arch: arm64}
      uri: ${BASE_URL}/helmdrift-${VERSION}-linux-arm64.tar.gz
      sha256: ${SHA256}
      bin: kubectl-helmdrift
    - selector:
        matchLabels: {os: darwin, arch: amd64}
      uri: ${BASE_URL}/helmdrift-${VERSION}-darwin-amd64.tar.gz
      sha256: ${SHA256}
      bin: kubectl-helmdrift
    - selector:
        matchLabels: {os: darwin, arch: arm64}
      uri: ${BASE_URL}/helmdrift-${VERSION}-darwin-arm64.tar.gz
      sha256: ${SHA256}
      bin: kubectl-helmdrift
    - selector:
        matchLabels: {os: windows, arch: amd64}
      uri: ${BASE_URL}/helmdrift-${VERSION}-windows-amd64.tar.gz
      sha256: ${SHA256}
      bin: kubectl-helmdrift.exe
