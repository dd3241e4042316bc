name: Oldest and newest versions
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        versions: [oldest, newest]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        if: matrix.versions == 'newest'
        with:
          go-version: stable
          cache: false
      - run: rustup default stable
      - run: scripts/test --${{ matrix.versions }} --no-fail-fast
