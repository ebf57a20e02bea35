name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/assay
            ~/.cache/ccache
          key: build-${{ hashFiles('environment.yml') }}-${{ github.sha }}
          restore-keys: build-${{ hashFiles('environment.yml') }}-
      - run: make test
