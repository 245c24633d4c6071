"""The thesis as data: its figures, its recipes, and where its models and corpora are."""
