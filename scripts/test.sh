#!/usr/bin/env bash
# usage: scripts/test.sh [--all | --gpu] [--addons] [PYTEST_ARGUMENTS...]
# Installs what the tests need, and runs the quick ones, or with --all the slow ones too.
# --gpu runs the numerical tests on this machine's GPU, and --addons uses the Addons stack.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

venv=.venv extras=test selection="not slow" cuda=() device=()
while true; do
    case ${1:-} in
        --all) selection="" ;;
        --gpu)
            selection=numerical device=(--gpu)
            cuda=(--constraint constraints-v100.txt "tensorflow[and-cuda]")
            ;;
        --addons) venv=.venv-addons extras=test,addons ;;
        *) break ;;
    esac
    shift
done
# The Addons stack pins CUDA libraries of its own, which suit a V100.
if [ "$venv" = .venv-addons ]; then cuda=("${cuda[@]:2}"); fi
venv+=${device:+-gpu}
scripts/make-venv.sh "$venv" --editable ".[$extras]" "${cuda[@]}"

# PyTorch, which some slow tests compare us with, gets an environment of its own because its CUDA
# libraries would replace TensorFlow's. Set the variable to nothing to skip those tests.
if [ -z "$selection" ] && [ -z "${NER_TORCH_PYTHON+set}" ]; then
    scripts/make-venv.sh .venv-torch --requirement benchmarks/peers/pytorch.txt
    export NER_TORCH_PYTHON=$PWD/.venv-torch/bin/python
fi
# Each process loads TensorFlow, so a login node's many cores must not each get one.
exec "$venv/bin/python" -m pytest --numprocesses logical --maxprocesses 4 -m "$selection" \
    "${device[@]}" "$@"
