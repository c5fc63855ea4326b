name: Benchmark history

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions: {}

# Runs append to one branch, so they take turns.
concurrency: history

jobs:
  record:
    name: Record
    runs-on: ubuntu-latest
    timeout-minutes: 300
    permissions:
      contents: write # For the results branch.
    outputs:
      status: ${{ steps.history.outputs.status }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - id: history
        uses: ./ # zizmor: ignore[self-repository] actionlint does not know `$/`.
        env:
          # Quick enough for every commit, and without torch.
          SIMCORE_PROFILE: ci
        with:
          mode: history

  publish:
    name: Publish
    needs: record
    # A regression fails the job above, and is when the report is wanted most.
    if: ${{ !cancelled() && needs.record.outputs.status != '' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write # To deploy.
      id-token: write # To show Pages where the deployment comes from.
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
