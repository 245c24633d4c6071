"""The lines of a column file that are no words: markers, section lines and comments."""

import re

# A spreadsheet takes the leading hyphen for a formula, and puts = or ' before it.
_MARKER = re.compile(r"[\ufeff\"'= ]*(?:(?i:-+DOC[-_]?START)|DOCSTART\b)")
_DOCUMENT_HEADING = re.compile(
    r"#+ *(?:new ?doc(?:ument)?\b|begin document\b|(?:\w+:)?doc(?:ument)?(?:[ _]?id\b| *[=:]))"
    r"|<doc(?:ument)?(?: [^>]*)?>",
    re.IGNORECASE,
)
# A closed list, because a word such as <url> that has lost its tag must not vanish.
_SECTION = re.compile(
    r"</?(?:headline|ingress|body|title|text|doc|document|p|s|sentence)(?: [^>]*)?>|-DOCEND-",
    re.IGNORECASE,
)
_METADATA = re.compile(r"#+ ?[^\W\d][\w.: -]{0,60} = ")
_REMARK = re.compile(r"#+ +[^\t]*?(?:[a-z]{2}|=)|#(?:begin|end) document|#[\w.]+ *=|#[-=#]{4}")


def is_marker(text: str) -> bool:
    """Whether a word, or the line that it begins, is -DOCSTART- in any of its spellings."""
    return bool(_MARKER.match(text))


def is_document_heading(line: str) -> bool:
    """Whether the line begins a document without being a word, as "# newdoc" does."""
    return bool(_DOCUMENT_HEADING.match(line))


def is_section_line(text: str) -> bool:
    return bool(_SECTION.fullmatch(text))


def is_metadata(line: str) -> bool:
    """Whether this is a "# key = value" comment, whose value may happen to end like a tag."""
    return bool(_METADATA.match(line))


def is_comment(line: str, width: int) -> bool:
    """Whether a line without a tag is a comment, and not a hashtag that has lost its tag."""
    return line.startswith("#") and (bool(_REMARK.match(line)) or len(line.split()) > width + 1)


def is_markup(line: str) -> bool:
    """A rough test, for leaving such lines out while the columns are still unknown."""
    text = line.strip(' \t\r\n,;"')
    return is_marker(text) or is_section_line(text) or is_comment(text, width=3)
