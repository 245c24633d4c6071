"""One run of the main command: its flags, the checks before it, its corpora and its results."""
