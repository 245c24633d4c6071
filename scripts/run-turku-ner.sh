#!/bin/bash
# The original's quickstart: one epoch of FinBERT on the Turku NER corpus, scored on its development set.
# Further flags are passed on to ner.py, and override these.
data=data/turku-ner model=models/bert-base-finnish-cased-v1
if [[ ! -d $data || ! -d $model ]]; then
    echo "error: $data or $model is missing; run scripts/get-turku-ner.sh and scripts/get-models.sh" >&2
    exit 2
fi
# shellcheck source=scripts/defaults.sh
source "$(dirname "$0")/defaults.sh"
default --bert_model "$model"
default --train_data "$data/train.tsv"
default --test_data "$data/dev.tsv"
exec python "$(dirname "$0")/../ner.py" "${defaults[@]}" \
    --num_train_epochs 1 --max_seq_length 128 --batch_size 16 --learning_rate 5e-5 \
    --ner_model_dir ner-models/turku-ner-model --output_file turku-ner "$@"
