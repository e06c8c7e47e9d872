#!/usr/bin/env bash
# Generate the protobuf modules from the .proto files, or with --check fail if the committed ones are stale.
# This generator's code loads on every protobuf runtime from 4.21 on. It pins an old runtime, so it gets its own
# environment.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${GENERATOR_ENV:-build/generator}
if [ ! -e "$tools/ready" ]; then
    "${PYTHON:-python3}" -m venv "$tools"
    "$tools/bin/pip" install --quiet grpcio-tools==1.62.3 'setuptools<80'
    touch "$tools/ready"
fi
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
protos=$(find schema adapters -name '*.proto' | sort)
# shellcheck disable=SC2086
"$tools/bin/python" -m grpc_tools.protoc -Iunitrace/schema=schema -Iunitrace/adapters=adapters \
    --python_out="$out" --pyi_out="$out" $protos
for file in $(cd "$out/unitrace" && find . -type f); do
    if [ "${1:-}" != --check ]; then
        cp "$out/unitrace/$file" "$file"
    elif ! cmp -s "$out/unitrace/$file" "$file"; then
        echo "$file is stale: run scripts/generate.sh" >&2
        exit 1
    fi
done
