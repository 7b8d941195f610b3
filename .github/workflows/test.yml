# The tests on all three systems. Those that need a program which a runner lacks skip themselves, and say so.
name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-latest
            programs: sudo apt-get update && sudo apt-get install -y git-crypt git-lfs
          - os: macos-latest
            programs: brew install git-crypt git-lfs
          - os: windows-latest
            # Connection scripts don't run on Windows, and strict sync's tests stop a server by its process group.
            options: --ignore tests/connections --ignore tests/sync/test_strict.py
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      PYTHONUTF8: "1" # for the tests' own reading of files
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: matrix.programs
        run: ${{ matrix.programs }}
      - run: python -m pip install -e ".[test]"
      - run: python -m pytest -n auto ${{ matrix.options }}
