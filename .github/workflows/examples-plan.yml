name: examples plan

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: examples-plan-${{ github.ref }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: ./.github/actions/cronctl
        with:
          directory: examples
          strict: true
