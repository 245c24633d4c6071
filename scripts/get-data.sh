#!/bin/bash
# Fetch the open corpora of the thesis into data/, and build the Finnish one.
# Run it on a login node; --help lists the options.
exec python "$(dirname "$0")/../ner.py" fetch data "$@"
