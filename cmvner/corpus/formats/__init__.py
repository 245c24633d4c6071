"""A reader for each form of corpus."""
