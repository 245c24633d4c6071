#!/bin/bash
# BERT Large at batch 16 on the four V100s of one node, as in the thesis's search:
#
#   scripts/slurm-run.sh --gres=gpu:v100:4 --cpus-per-task=16 examples/multi-gpu.sh [FLAGS]
set -euo pipefail

python ner.py --recipe english-cmv --batch_size 16 \
    --num_gpus "$SLURM_GPUS_ON_NODE" \
    --output_file "multi-gpu-$SLURM_JOB_ID" \
    "$@"
