name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: rustup default stable
      - run: .ci/run
  alerts:
    runs-on: ubuntu-24.04
    # conda-forge's Prometheus lacks promtool.
    container: debian:12-slim
    steps:
      - uses: actions/checkout@v5
      - run: apt-get update && apt-get install --yes --no-install-recommends prometheus
      - run: promtool test rules charts/alerts-test.yaml
