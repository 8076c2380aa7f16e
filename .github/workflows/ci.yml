name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  # The linters, the tests on every device, and an install from the packages with the minimum Rust.
  checks:
    runs-on: ubuntu-24.04
    # A fixed version, so that a new lint fails no one's unrelated change.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Install what .ci/run assumes
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          rustup component add clippy rustfmt
          apt-get update -q
          apt-get install -qy --no-install-recommends python3-venv
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: .ci/run

  latest-rust:
    runs-on: ubuntu-24.04
    container: rust:bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - name: Install the cross tools
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          rustup component add clippy
          rustup target add aarch64-unknown-linux-gnu
          apt-get update -q
          apt-get install -qy --no-install-recommends gcc-aarch64-linux-gnu jq libc6-dev-arm64-cross qemu-user
      - run: .ci/install git
      - run: .ci/aarch64

  debian-rust:
    runs-on: ubuntu-24.04
    container: debian:bookworm
    timeout-minutes: 30
    steps:
      # Without git, the next step would unpack an archive and leave no repository.
      - name: Install Debian's Rust
        run: |
          apt-get update -q
          apt-get install -qy --no-install-recommends ca-certificates cargo-web git jq rust-web-clippy rustc-web
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
      - run: .ci/install path
