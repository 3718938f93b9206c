# The examples' target is a store in examples/, which lives in the cache between runs.
name: examples apply

on:
  push:
    branches: [main]
  workflow_dispatch:

concurrency:
  group: examples-apply
  cancel-in-progress: false

permissions:
  contents: read

jobs:
  apply:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          ref: main
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: examples/.cronctl
          key: examples-store-${{ github.run_id }}
          restore-keys: examples-store-
      - uses: ./.github/actions/cronctl
        with:
          command: apply
          directory: examples
