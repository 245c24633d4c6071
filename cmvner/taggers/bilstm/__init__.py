"""The BiLSTM-CRF of the slides, on any stack of embeddings."""
