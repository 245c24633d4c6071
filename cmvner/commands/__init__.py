"""The subcommands of ner.py: one module each, with a `main(arguments)`."""
