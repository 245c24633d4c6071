#!/usr/bin/env bash
# usage: scripts/test.sh [--all] [--addons] [PYTEST_ARGUMENTS...]
# Installs what the tests need, and runs the quick ones, or with --all the slow ones too.
# --addons runs them on the Addons stack.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

venv=.venv extras=test selection="not slow"
while true; do
    case ${1:-} in
        --all) selection="" ;;
        --addons) venv=.venv-addons extras=test,addons ;;
        *) break ;;
    esac
    shift
done
scripts/make-venv.sh "$venv" --editable ".[$extras]"

# PyTorch, which some slow tests compare us with, gets an environment of its own because its CUDA
# libraries would replace TensorFlow's. Set the variable to nothing to skip those tests.
if [ -z "$selection" ] && [ -z "${NER_TORCH_PYTHON+set}" ]; then
    scripts/make-venv.sh .venv-torch --requirement benchmarks/peers/pytorch.txt
    export NER_TORCH_PYTHON=$PWD/.venv-torch/bin/python
fi
# Each process loads TensorFlow, so a login node's many cores must not each get one.
exec "$venv/bin/python" -m pytest --numprocesses logical --maxprocesses 4 -m "$selection" "$@"
