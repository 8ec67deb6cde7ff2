name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      # Pinned, so that a new Clippy lint cannot fail an unrelated change.
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
        with:
          # The programs of earlier releases are compiled from the history.
          fetch-depth: 0
      # The tracer works in two ways, and each of these compiles statements differently.
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.9
            3.13
            3.11
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: cargo xtask ci

  # The whole suite needs Debian's tools. This runs what depends most on the system.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy
      - run: cargo clippy --workspace --all-features --all-targets --locked -- -D warnings
      - run: cargo test --locked -p process-tree -p dap-client
      - run: cargo build --locked
      - run: cargo xtask smoke "$PWD/target/debug/casebook"
      - run: cargo test --workspace --all-features --locked --test e2e -- keeper
