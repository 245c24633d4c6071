"""What a request may hold, and the messages for one that holds something else."""

import io
import json
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from cmvner.corpus.languages import language_code
from cmvner.corpus.sentences import Sentence, sentences_in_one_text
from cmvner.corpus.text import require_words, sentences_of_lines
from cmvner.errors import InputError
from cmvner.serving.jobs import Job

# About 150,000 words of English: far more than anyone would wait for.
MAX_REQUEST_BYTES = 1_000_000
TOO_LARGE = (
    f"the request is larger than the limit of {MAX_REQUEST_BYTES:,} bytes; "
    "send the text in parts, or use `ner.py predict`"
)

_EXAMPLE = '{"documents": ["Ada Lovelace lived in London."]}'
_OPTIONS = {"method": str, "language": str, "words": bool}


class TagRequest(NamedTuple):
    documents: list[list[Sentence]]
    method: str | None
    wants_words: bool


def parse_query(query: bytes) -> dict[str, str]:
    """Flask's own parser would pass on a wrongly encoded name in a mangled form."""
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError as error:
        raise InputError("the query is not UTF-8; percent-encode the text's UTF-8 bytes") from error
    if sum(key == "text" for key, _ in pairs) > 1:
        raise InputError("the query has more than one text; POST several documents to /tag")
    return dict(pairs)


def parse_tag_request(body: bytes, default_language: str, job: Job) -> TagRequest:
    """Check and split every document, for as long as the job's client waits."""
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not valid JSON ({error}); send {_EXAMPLE}") from error
    if not isinstance(fields, dict) or not isinstance(fields.get("documents"), list):
        raise InputError(f'the body needs a list of "documents", as in {_EXAMPLE}')
    documents = fields.pop("documents")
    for key, value in fields.items():
        _check_option(key, value)
    language = language_code(fields.get("language") or default_language)
    split = [
        list(job.while_wanted(_sentences(document, f"documents[{index}]", language, job)))
        for index, document in enumerate(job.while_wanted(documents))
    ]
    return TagRequest(split, fields.get("method"), bool(fields.get("words")))


def _check_option(key: str, value: Any) -> None:
    if key not in _OPTIONS:
        raise InputError(f'"{key}" is not a field; there are documents, {", ".join(_OPTIONS)}')
    if value is not None and not isinstance(value, _OPTIONS[key]):
        expected = "a string" if _OPTIONS[key] is str else "true or false"
        raise InputError(f'"{key}" must be {expected}')
    if isinstance(value, str):
        require_words(value, key)


def _sentences(document: Any, name: str, language: str, job: Job) -> Iterator[Sentence]:
    if isinstance(document, str):
        # Blank lines take time too, and give no sentence at which to stop.
        lines = job.while_wanted(io.StringIO(document, newline=""))
        return sentences_of_lines(lines, name, language)
    if not isinstance(document, list) or not all(map(_is_sentence, document)):
        raise InputError(
            f"{name} must be a string, or a list of sentences that are lists of words, "
            'none empty, as in [["Ada", "left", "."]]'
        )
    for index, words in enumerate(document):
        require_words(" ".join(words), f"{name}[{index}]")
    return sentences_in_one_text(document)


def _is_sentence(words: Any) -> bool:
    return isinstance(words, list) and bool(words) and all(isinstance(w, str) and w for w in words)
