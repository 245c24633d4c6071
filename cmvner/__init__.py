"""The machinery behind ner.py. docs/development.md has its layout, and docs/api.md what is public."""

__version__ = "0.1.0"
