#!/bin/bash
# BERT Large at batch 16 on two nodes with two V100s each:
#
#   scripts/slurm-run.sh --nodes=2 --gres=gpu:v100:2 examples/multi-node.sh [FLAGS]
#
# This script runs once on each node, and ner.py finds the other workers from Slurm's variables.
# The batch is shared among all GPUs, and the checkpoint's folder must be visible to every node.
set -euo pipefail

python ner.py --recipe english-cmv --batch_size 16 \
    --num_gpus "$SLURM_GPUS_ON_NODE" \
    --output_file "multi-node-$SLURM_JOB_ID" \
    --checkpoint_dir "checkpoints/$SLURM_JOB_ID" \
    "$@"
