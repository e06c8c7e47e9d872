#!/usr/bin/env bash
# Run ruff on all code, and mypy and import-linter on the source.
set -euo pipefail
cd "$(dirname "$0")/.."
bin=$PWD/.venv/bin
if [ "${1:-}" != --types ]; then
    "$bin/ruff" check .
    "$bin/ruff" format --check .
fi

# mypy and import-linter cannot follow setuptools' mapping of folders, so give them the package as it is installed.
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
cp -R app "$tree/unitrace"
cp -R adapters conformance core schema "$tree/unitrace/"
cp pyproject.toml "$tree/"
cache=$PWD/.mypy_cache
cd "$tree"
"$bin/mypy" --cache-dir "$cache" -p unitrace
PYTHONPATH=$tree "$bin/lint-imports" --no-cache --no-logo
