#!/bin/bash
# BERT Large at batch 16 on two nodes with two V100s each:
#
#   scripts/slurm-run.sh --nodes=2 --gres=gpu:v100:2 examples/multi-node.sh --trust_network [FLAGS]
#
# This script runs once on each node, and ner.py finds the other workers from Slurm's variables.
# The batch is shared among all GPUs, and the output folder must be visible to every node.
#
# Each worker opens a port through which anyone who can reach it can run code as you. Only you can
# tell whether your cluster's network allows that, so --trust_network is left for you to give.
set -euo pipefail

python ner.py --recipe english-cmv --batch_size 16 \
    --num_gpus "$SLURM_GPUS_ON_NODE" \
    --output_file "multi-node-$SLURM_JOB_ID" \
    "$@"
