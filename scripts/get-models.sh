#!/bin/bash
# Fetch the six pretrained models of the thesis into models/.
# Run it on a login node; --help lists the options.
exec python "$(dirname "$0")/../ner.py" fetch models "$@"
