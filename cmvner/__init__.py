"""The machinery behind ner.py. Nothing in this package imports a top-level module."""

from cmvner import released

__version__ = "0.1.0"

released.install()
