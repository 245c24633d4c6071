"""The lines of a column file that are no words: markers, section lines and comments."""

import re

from cmvner.corpus.lines import MAX_ROW_CHARACTERS

# A spreadsheet takes the leading hyphen for a formula, and puts = or ' before it.
_MARKER = re.compile(r"[\ufeff\"'= ]*(?:(?i:-+DOC[-_]?START)|DOCSTART\b)")
# Begins a document without being a word, as "# newdoc" does.
DOCUMENT_HEADING = re.compile(
    r"#+ *(?:new ?doc(?:ument)?\b|begin document\b|(?:\w+:)?doc(?:ument)?(?:[ _]?id\b| *[=:]))"
    r"|<doc(?:ument)?(?: [^>]*)?>|###MEDLINE:",
    re.IGNORECASE,
)
# A closed list, because a word such as <url> that has lost its tag must not vanish.
_SECTION = re.compile(
    r"</?(?:headline|ingress|body|title|text|doc|document|p|s|sentence)(?: [^>]*)?>|-DOCEND-",
    re.IGNORECASE,
)
_FINER_SECTIONS = ("<HEADLINE>", "<INGRESS>", "<BODY>")
# A "# key = value" comment, whose value may happen to end like a tag.
METADATA = re.compile(r"#+ ?[^\W\d][\w.: -]{0,60} = ")
# Korean corpora give a sentence's text after ";", and again with its entities after "$".
SENTENCE_TEXT = re.compile(r"[;$][^\t]{2,}")
_REMARK = re.compile(r"#+ [^\t]*?(?:[a-z]{2}|=)|#(?:begin|end) document|#[\w.]+ *=|#[-=#]{4}")


def is_marker(text: str) -> bool:
    """Whether a word, or the line that it begins, is -DOCSTART- in any of its spellings."""
    return bool(_MARKER.match(text))


def is_section_line(text: str, width: int) -> bool:
    """In a file of one column a tag of HTML may be a word, so there only FiNER's lines count."""
    return bool(_SECTION.fullmatch(text)) if width > 1 else text in _FINER_SECTIONS


def is_comment(line: str, width: int, is_mid_sentence: bool = False) -> bool:
    """Whether a line without a tag is a comment, and not the word # with a faulty row."""
    if not line.startswith("#"):
        return False
    words = len(line.split())
    could_be_row = words == 1 if width == 1 else is_mid_sentence and words <= width
    return words > width + 1 or (bool(_REMARK.match(line)) and not could_be_row)


def is_remark(line: str) -> bool:
    """Whether it is a comment in free text, as a heading of Markdown would be."""
    is_metadata = "=" in line or DOCUMENT_HEADING.match(line) or line.startswith("#end ")
    return is_comment(line, width=1) and not is_metadata


def may_be_row(line: str) -> bool:
    """A rough test, for leaving other lines out of a sample while the columns are unknown."""
    text = line.strip(' \t\r\n,;"')
    is_markup = is_marker(text) or is_section_line(text, width=3) or is_comment(text, width=3)
    is_markup = is_markup or text.startswith("###MEDLINE:")
    return bool(line.strip()) and len(line) <= MAX_ROW_CHARACTERS and not is_markup
