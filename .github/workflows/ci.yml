name: CI
on:
  push:
    branches: [main]
  pull_request:

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:bookworm # Ubuntu has Chromium only as a snap
    timeout-minutes: 90
    steps:
      - name: Install nvcc, which needs no GPU
        run: |
          apt-get update && apt-get install -y ca-certificates curl git
          curl -fsSLO https://developer.download.nvidia.com/compute/cuda/repos/debian12/x86_64/cuda-keyring_1.1-1_all.deb
          dpkg -i cuda-keyring_1.1-1_all.deb && apt-get update
          apt-get install -y cuda-nvcc-13-0 cuda-libraries-dev-13-0
          echo /usr/local/cuda-13.0/bin >> "$GITHUB_PATH"
      - uses: actions/checkout@v4
      - run: .ci/run
