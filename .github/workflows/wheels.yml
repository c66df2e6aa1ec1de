# Builds and tests the release's wheels and its sdist, and keeps them as artifacts. It publishes
# nothing. The settings are in pyproject.toml, under tool.cibuildwheel.
name: wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: python -m pip install "cibuildwheel>=4.4,<5"
      - run: python -m cibuildwheel --output-dir dist
      - name: Take the digest
        run: |
          python -m pip install dist/*-abi3-*.whl ml_dtypes
          python tests/package/digest.py > "dist/digest-${{ matrix.runner }}.txt"
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.runner }}
          path: dist

  # The runner has no GPU, so this tests only the wheel's CPU operators.
  cuda:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: ./dev wheels linux-x86_64-cuda
      - run: |
          python -m pip install dist/cuda/*.whl ml_dtypes
          python tools/installed_package_job.py cuda
          python tests/package/digest.py > dist/digest-cuda.txt
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-cuda
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v6
        with:
          name: sdist
          path: dist

  same-bits:
    needs: [wheels, cuda]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v6
        with:
          pattern: wheels-*
          merge-multiple: true
      - run: diff --from-file=digest-ubuntu-24.04.txt digest-*.txt
