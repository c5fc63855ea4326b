name: Gate

on:
  pull_request:
    # An edit to the description can change what is skipped.
    types: [opened, synchronize, reopened, edited]

permissions: {}

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    name: Gate
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write # For the comment.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - id: gate
        uses: ./ # zizmor: ignore[self-repository] actionlint does not know `$/`.
      - if: ${{ !cancelled() && steps.gate.outputs.folder }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: gate
          path: ${{ steps.gate.outputs.folder }}
