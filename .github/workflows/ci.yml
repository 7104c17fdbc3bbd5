name: CI
on:
  push:
    branches: [main]
  pull_request:

jobs:
  test:
    runs-on: ubuntu-latest
    container: nvidia/cuda:13.0.0-devel-ubuntu24.04 # for nvcc; no GPU is needed
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
