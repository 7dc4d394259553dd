#!/usr/bin/env bash
# Runs the tests with every dependency at the lowest version that pyproject.toml allows.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export LOOKALIKE_CACHE="$work/cache"

python3 -m venv "$work/venv"
source "$work/venv/bin/activate"
sed -n '/^dependencies/,/^dev =/p' pyproject.toml | grep -oE '[a-z0-9-]+>=[0-9.]+' | sed 's/>=/==/' >"$work/lowest"
pip install --quiet --constraint "$work/lowest" ".[dev]"
pytest "$@"
