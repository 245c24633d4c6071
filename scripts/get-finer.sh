#!/bin/bash
# Fetch FiNER into data/finer-news/ and data/finer-wiki/, where the original keeps it.
exec python "$(dirname "$0")/../ner.py" fetch data finer "$@"
