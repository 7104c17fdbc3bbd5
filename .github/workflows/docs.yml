name: Publish the guide
on: workflow_dispatch

permissions:
  contents: read
  id-token: write
  pages: write

jobs:
  publish:
    runs-on: ubuntu-latest
    environment: github-pages
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install -y doxygen
      - run: ./ladder docs
      - uses: actions/upload-pages-artifact@v3
        with:
          path: build/docs
      - uses: actions/deploy-pages@v4
