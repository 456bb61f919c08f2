---
name: Test

"on":
  pull_request:
  push:
    branches: [main]
  # The newest ansible-core and the distributions' packages change without a commit here.
  schedule:
    - cron: "17 4 * * 1"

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
        with:
          fetch-depth: 0  # The tests of an upgrade run the last release.
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.target != 'test'
      # As root, so that the test hosts get their own systemd and cgroups.
      # The captured machines are not in this repository, and the run says that it leaves them out.
      - run: sudo env "PATH=$PATH" CI=true GPUFLEET_MACHINES=none make ${{ matrix.target }}

  public-image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {base: "docker.io/rockylinux/rockylinux:9", like: el9}
          - {base: "docker.io/library/ubuntu:22.04", like: debian12}
          - {base: "docker.io/library/ubuntu:24.04", like: debian12}
    steps:
      - uses: actions/checkout@v4
      - run: sudo env "PATH=$PATH" make test-image BASE=${{ matrix.base }} LIKE=${{ matrix.like }}

  real-spack:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: sudo env "PATH=$PATH" make setup
      - run: sudo env "PATH=$PWD/.venv/bin:$PATH" pytest tests/online/test_real_spack.py
