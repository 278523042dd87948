name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [setup.py, pyproject.toml, .ci/wheels/**, .github/workflows/wheels.yml]
  workflow_dispatch:

permissions:
  contents: read

env:
  LLVM_MINGW: "20250613" # Clang 20, as in .ci/wheels/build
  MACOSX_DEPLOYMENT_TARGET: "12.0"

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, windows-latest, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Put Clang for MinGW-w64 on PATH
        if: runner.os == 'Windows'
        working-directory: ${{ runner.temp }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          name=llvm-mingw-$LLVM_MINGW-ucrt-x86_64
          gh release download "$LLVM_MINGW" --repo mstorsjo/llvm-mingw --pattern "$name.zip"
          python -m zipfile --extract "$name.zip" .
          cygpath --windows "$PWD/$name/bin" >>"$GITHUB_PATH"

      - name: Fetch the source of libomp
        if: runner.os == 'macOS'
        uses: actions/checkout@v6
        with:
          repository: llvm/llvm-project
          ref: llvmorg-20.1.8
          path: build/llvm
          persist-credentials: false
          sparse-checkout: |
            cmake
            openmp

      - name: Build libomp
        if: runner.os == 'macOS'
        run: .ci/wheels/build-libomp build/llvm "$RUNNER_TEMP/libomp"

      - name: Build and test the wheels
        run: |
          python -m pip install "cibuildwheel~=4.4"
          python -m cibuildwheel --output-dir wheelhouse

      - uses: actions/upload-artifact@v7
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl
