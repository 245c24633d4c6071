"""The machinery behind ner.py: its layout is in docs/development.md, its API in docs/api.md."""

__version__ = "0.1.0"
