"""The kinds of tagger: `kinds` is their table, and each has a folder."""
