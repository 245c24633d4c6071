#!/usr/bin/env bash
# usage: scripts/test.sh [--addons] [PYTEST_ARGUMENTS...]
# Installs all that the tests need, and runs them on the current stack or the addons stack.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

venv=.venv extras=test
if [ "${1:-}" = --addons ]; then
    venv=.venv-addons extras=test,addons
    shift
fi
scripts/make-venv.sh "$venv" --editable ".[$extras]"

# PyTorch, which some tests compare us with, gets an environment of its own because its CUDA
# libraries would replace TensorFlow's. Set the variable to nothing to skip those tests.
if [ -z "${NER_TORCH_PYTHON+set}" ]; then
    scripts/make-venv.sh .venv-torch --requirement benchmarks/peers/pytorch.txt
    export NER_TORCH_PYTHON=$PWD/.venv-torch/bin/python
fi
exec "$venv/bin/python" -m pytest "$@"
