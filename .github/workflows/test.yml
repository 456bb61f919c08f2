---
name: Test

"on":
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        target: [test, test-slow]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.target == 'test-slow'
      # As root, so that the test hosts get their own systemd and cgroups.
      - run: sudo env "PATH=$PATH" make ${{ matrix.target }}
