"""The machinery behind ner.py. Nothing in this package imports a top-level module."""
