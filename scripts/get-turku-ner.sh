#!/bin/bash
# Fetch the Turku NER corpus into data/turku-ner/, where the original keeps it.
exec python "$(dirname "$0")/../ner.py" fetch data turku-ner "$@"
