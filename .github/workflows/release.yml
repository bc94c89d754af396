# Builds and tries the wheel and the npm package of each platform, and gathers them in one artifact.
# It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    steps:
      - name: Keep the link to the built-in scripts a link, on Windows too
        run: git config --global core.symlinks true
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - name: Install Rust
        run: rustup toolchain install 1.95 --profile minimal --component llvm-tools && rustup default 1.95
      - name: Build in two stages, since each runner can run its own binary
        run: python packages/build dist --target ${{ matrix.target }}
      - name: Try the wheel
        run: |
          python -m pip install dist/*.whl anthropic pytest
          mockvisor run
          python -m pytest examples/pytest
      - name: Try the tarballs
        run: |
          npm install --no-save ./dist/*.tgz @anthropic-ai/sdk
          npx mockvisor --version
          node --test examples/node-test/agent.test.mjs
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.target }}
          path: dist/*.whl
          if-no-files-found: error

  gather:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/download-artifact@v4
        with: { pattern: wheel-*, path: dist, merge-multiple: true }
      - name: Make the tarballs, with a main package that names every platform
        run: packages/build dist --from-wheels
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist
          if-no-files-found: error
