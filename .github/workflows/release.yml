name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      # Each runner is of its target's kind, so it can run what it builds. The container's glibc is
      # older than the runner's, so the binary starts on more systems.
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, container: "rust:1.95-bookworm" }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm" }
          - { target: x86_64-apple-darwin, runner: macos-15-intel, container: "" }
          - { target: aarch64-apple-darwin, runner: macos-15, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 45
    permissions:
      contents: read
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - name: Check that the tag names this version
        run: |
          package=$(cargo pkgid --package casebook)
          version=${package##*[#@]}
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but Cargo.toml has version $version"
            exit 1
          fi
      - run: cargo build --profile dist --locked --package casebook --target "$TARGET"
      - run: cargo xtask smoke "target/$TARGET/dist/casebook"
      - name: Archive
        run: |
          name="casebook-$GITHUB_REF_NAME-$TARGET"
          mkdir -p "dist/$name"
          cp "target/$TARGET/dist/casebook" README.md LICENSE-APACHE LICENSE-MIT "dist/$name"
          COPYFILE_DISABLE=1 tar -czf "dist/$name.tar.gz" -C dist "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*.tar.gz
          if-no-files-found: error

  packages:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - uses: actions/download-artifact@v4
        with:
          path: binaries
          merge-multiple: true
      - run: for archive in binaries/*.tar.gz; do tar -xzf "$archive" -C binaries; done
      - run: cargo xtask dist-check --binary binaries/*-x86_64-unknown-linux-gnu/casebook
      - run: cargo xtask dist --out dist --repository "$GITHUB_REPOSITORY" binaries/*/casebook
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist/*
          if-no-files-found: error

  # The only job that may write, and it runs none of the repository's code.
  publish:
    needs: [build, packages]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sums=$(sha256sum -- *) && echo "$sums" > SHA256SUMS
      - name: Attach the archives and the packages to the release
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          if gh release view "$GITHUB_REF_NAME" > /dev/null 2>&1; then
            gh release upload "$GITHUB_REF_NAME" --clobber ./*
          else
            options=(--verify-tag --generate-notes)
            if [[ "$GITHUB_REF_NAME" == *-* ]]; then options+=(--prerelease); fi
            gh release create "$GITHUB_REF_NAME" "${options[@]}" ./*
          fi
