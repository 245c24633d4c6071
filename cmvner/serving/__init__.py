"""A trained model in use: what `predict` prints, and the web service with its page."""
