# Builds the app for each platform and tries it there. The tests are in .ci/run, which needs Debian and root.
# This workflow has never been run.
name: Desktop builds

on:
  workflow_dispatch:
  push:
    tags: ["v*"]
  pull_request:
    paths: ["packaging/**", "pyproject.toml", ".github/workflows/desktop.yml"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # Qt's licence must go with every build, and only Linux has its text at hand.
  licence-texts:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/upload-artifact@v7
        with:
          name: licence-texts
          path: /usr/share/common-licenses/*GPL-[23]*

  build:
    needs: licence-texts
    strategy:
      fail-fast: false
      matrix:
        # Hosted macOS and Windows machines cannot run Linux containers, so no isolated level is tried there.
        include:
          - os: ubuntu-24.04
            programs: /usr/bin
            levels: jail docker --window
          - os: macos-latest
            programs: dist/Helse Desktop.app/Contents/MacOS
            levels: host
          - os: windows-latest
            programs: dist/helse-desktop
            levels: ""
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    env:
      PROGRAMS: ${{ matrix.programs }}
      LEVELS: ${{ matrix.levels }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v8
        with:
          name: licence-texts
          path: build/licence-texts

      - name: Install Qt's libraries, a jail and an X server
        if: runner.os == 'Linux'
        run: |
          sudo .ci/install bubblewrap xvfb xauth xdotool fonts-dejavu-core libegl1 libgl1 libwayland-cursor0 \
            libxcb-{cursor0,icccm4,image0,keysyms1,randr0,render-util0,shape0,xkb1} libxkbcommon-x11-0 \
            libnss3 libgbm1 libxkbfile1 libx{composite1,damage1,fixes3,randr2,tst6} libasound2t64
          echo "DOCKER_HOST=unix:///var/run/docker.sock" >>"$GITHUB_ENV"
          echo "ON_A_SCREEN=xvfb-run --auto-servernum" >>"$GITHUB_ENV"

      - name: Build
        run: python packaging/build --licence-texts build/licence-texts

      - name: Install the package, whose AppArmor profile lets the jail start
        if: runner.os == 'Linux'
        run: sudo apt-get install --yes ./dist/*.deb

      - name: Use the command line
        run: |
          # shellcheck disable=SC2086
          $ON_A_SCREEN python packaging/check "$PROGRAMS" $LEVELS

      - name: See that the window starts
        if: runner.os != 'Linux'
        run: python packaging/check "$PROGRAMS" --start-window

      - uses: actions/upload-artifact@v7
        with:
          name: helse-desktop-${{ runner.os }}
          path: dist/helse-desktop?*.*
          if-no-files-found: error
