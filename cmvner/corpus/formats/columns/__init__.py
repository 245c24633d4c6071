"""Files with a word on each line: CoNLL columns, TSV and CSV."""
