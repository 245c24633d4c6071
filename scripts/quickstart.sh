#!/usr/bin/env bash
# Installs cmv-ner into .venv, fine-tunes a small BERT on the bundled example, and prints its
# scores. Further flags are passed on to ner.py.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scripts/make-venv.sh .venv --editable ".[serve]"
source scripts/defaults.sh
default --bert_model google/bert_uncased_L-2_H-128_A-2
default --train_data examples/corpus/train.tsv
default --test_data examples/corpus/test.tsv
.venv/bin/python ner.py "${defaults[@]}" \
    --documentwise --batch_size 16 --learning_rate 1e-3 --num_train_epochs 3 --seed 1 \
    --ner_model_dir ner-models/quickstart --output_file quickstart "$@"
