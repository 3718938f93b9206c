# The examples' target is a store in examples/, which lives in the cache between runs.
name: examples drift

on:
  schedule:
    - cron: "17 6 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  drift:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          ref: main
          persist-credentials: false
      - uses: actions/cache/restore@v4
        with:
          path: examples/.cronctl
          key: examples-store-${{ github.run_id }}
          restore-keys: examples-store-
      - uses: ./.github/actions/cronctl
        with:
          command: drift
          directory: examples
