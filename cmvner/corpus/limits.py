"""Sizes past which input is refused. Each is far above real use."""

# Raw text may hold a whole book on one line; a long novel has 3 million characters.
# It is also the limit of a JSON record, and of a file of BRAT's.
MAX_LINE_CHARACTERS = 10_000_000
# A line of a column file: one word and its columns, or a comment.
MAX_ROW_CHARACTERS = 100_000
# The longest words of web text are addresses of a few hundred characters.
MAX_WORD_CHARACTERS = 10_000
# Reached only by a file without sentence breaks, which could not be streamed.
MAX_SENTENCE_WORDS = 100_000
MAX_COLUMNS = 100
# Parquet is unpacked by groups of rows. Hugging Face's have a thousand rows, or at most 100 MB.
MAX_ROW_GROUP_WORDS = 10_000_000
MAX_ROW_GROUP_BYTES = 200_000_000
