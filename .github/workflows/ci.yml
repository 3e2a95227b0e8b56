name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: "Lint, wheel and tests", python: "3.11", command: bash .ci/run }
          - { name: Oldest versions, python: "3.11", command: make test-oldest }
          - { name: Python 3.14, python: "3.14", command: make test }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2 # with which .ci/run installs an S3 server
      - run: ${{ matrix.command }}

  other-systems:
    name: ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120 # each worker is spawned there, and imports torch again
    continue-on-error: true # until these jobs have passed once
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    env:
      OMP_NUM_THREADS: "1"
      PYTHONUTF8: "1" # the tests read and write text in the default encoding
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install ".[test]"
      - run: pytest -q -n 2 --dist worksteal
