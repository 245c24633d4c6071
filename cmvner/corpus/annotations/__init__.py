"""Entities as offsets in a text, the thesis's stand-off form (2.1.2), as annotation tools write it.

Each tool's reader yields `AnnotatedText`s. `offsets` places their entities, and `tagging` turns
them into words and tags.
"""
