"""BERT: its files, its network, and the batches that it takes."""
