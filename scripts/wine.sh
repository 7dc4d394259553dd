#!/usr/bin/env bash
# Runs Windows Python under Wine, from a virtual environment, in the repository's root.
#
#   scripts/wine.sh FOLDER scripts/try_platform.py
#
# The first run fills FOLDER. It needs micromamba, and Debian's wine64 and gcc-mingw-w64-x86-64.
set -euo pipefail
home=$(realpath -m "$1")
shift
cd "$(dirname "$0")/.."

export WINEPREFIX="$home/wine" WINEDEBUG=-all WINEPATH="$home/python;$home/python/Library/bin"
export WINEDLLOVERRIDES="ucrtbase,msvcp140,vcruntime140,vcruntime140_1,vcomp140=n,b"
export HF_HUB_DISABLE_SYMLINKS=1  # Wine only pretends to make them.
# Tests that Wine defeats. Dask's scheduler stalls, 40,000 files take many minutes, and with no
# screen onnxruntime adds a line to stderr. The check of the collection would miss Dask's tests.
export PYTEST_ADDOPTS="-k 'not (test_cluster or forty_thousand or unreachable_hub or is_collected)'"

# Under Wine, Python cannot start with a file as a standard stream.
piped() { : | wine "$@" 2>&1 | cat; }

if [ ! -e "$home/ready" ]; then
  mkdir -p "$home"
  micromamba create -q -y -p "$home/python" --platform win-64 -c conda-forge python=3.11 vcomp14
  winecfg -v win10

  # Wine 8 lacks the library from which wheels written in Rust take random numbers.
  x86_64-w64-mingw32-gcc -shared -x c - -ladvapi32 \
    -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" <<'C'
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE to, SIZE_T n) { return SystemFunction036(to, n); }
C

  piped "$home/python/python.exe" -m venv --without-pip "$home/venv"
  packages="$home/venv/Lib/site-packages"
  pip install --quiet --no-compile --platform win_amd64 --python-version 3.11 --only-binary=:all: \
    --target "$packages" --constraint requirements.lock ".[dev]" colorama
  rm -r "$packages"/{lookalike,indexer,search}
  winepath -w "$PWD" >"$packages/lookalike.pth"
  touch "$home/ready"
fi

piped "$home/venv/Scripts/python.exe" "$@"
