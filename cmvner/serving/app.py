"""The web service's routes, and what their requests may hold. No request leaves any state."""

import io
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from flask import Flask, Response, jsonify, render_template, request, send_from_directory
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge

from cmvner.corpus.languages import language_code
from cmvner.corpus.sentences import Sentence, sentences_in_one_text, sentences_of_words
from cmvner.corpus.text import require_words, sentences_of_lines, split_at_punctuation
from cmvner.errors import InputError
from cmvner.serving.formats import FORMAT_VERSION, as_columns, entity_records, word_records
from cmvner.serving.jobs import Job, JobQueue
from cmvner.taggers.tagger import TaggedSentence, Tagger

# About 150,000 words of English: far more than anyone would wait for.
MAX_REQUEST_BYTES = 1_000_000
TOO_LARGE = (
    f"the request is larger than the limit of {MAX_REQUEST_BYTES:,} bytes; "
    "send the text in parts, or use `ner.py predict`"
)

_EXAMPLE = '{"documents": ["Ada Lovelace lived in London."]}'
_OPTIONS = {"method": str, "language": str, "words": bool}
# The page offers these methods, in order from the least context to the most.
_PAGE_METHODS = ("Single", "First", "CMV", "CMVV")
_ASSETS = ("style.css", "script.js", "draft.js", "service.js", "result.js")
_SAFETY_HEADERS = {
    # The answer to GET /?text= holds the user's words, which no browser or proxy should keep.
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


class TagRequest(NamedTuple):
    documents: list[list[Sentence]]
    method: str | None
    wants_words: bool


def create_app(
    tagger: Tagger,
    method: str | None = None,
    language: str | None = None,
    name: str | None = None,
) -> Flask:
    """A WSGI application. `method` and `language` apply where a request names none.

    Both default to the tagger's own. `name` is what the page and /health call the model.
    """
    model, jobs = name or type(tagger).__name__, JobQueue()
    default_method = tagger.choose_method(method)
    default_language = language_code(language or tagger.language)
    app = Flask(__name__, static_folder=None, template_folder="page")
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.json.sort_keys = False  # type: ignore[attr-defined]

    def turn() -> AbstractContextManager[Job]:
        # Only waitress tells us when a client has left.
        client_left = request.environ.get("waitress.client_disconnected", lambda: False)
        return jobs.turn(Job(request.headers.get("X-Job"), client_left))

    @app.get("/")
    def demo() -> Response | str:
        query = _parse_query(request.query_string)
        if "text" not in query:
            offered = [method for method in _PAGE_METHODS if method in tagger.methods]
            methods = list(dict.fromkeys([*offered, default_method]))
            return render_template(
                "index.html",
                model=model,
                methods=methods,
                chosen=default_method,
                max_bytes=MAX_REQUEST_BYTES,
            )
        words = split_at_punctuation(query["text"])
        require_words(" ".join(words), "text")
        with turn() as job:
            # The original takes the whole text as one sentence.
            whole = sentences_of_words([words])
            sentences = [each._replace(composed=each.words) for each in whole]  # It is raw text.
            [tagged] = job.tag(tagger, [sentences], query.get("method") or default_method)
        return Response("".join(map(as_columns, tagged)), mimetype="text/plain")

    @app.get(f"/page/<any{_ASSETS}:file>")
    def asset(file: str) -> Response:
        return send_from_directory("page", file)

    @app.post("/tag")
    def tag() -> Response:
        with turn() as job:
            asked = parse_tag_request(request.get_data(), default_language, job)
            method = tagger.choose_method(asked.method or default_method)
            tagged = job.tag(tagger, asked.documents, method)
            answers = [_answer(document, asked.wants_words) for document in tagged]
            return jsonify(format_version=FORMAT_VERSION, method=method, documents=answers)

    @app.get("/progress/<job>")
    def progress(job: str) -> Response:
        found = jobs.progress_of(job)
        return jsonify(found) if found else Response(status=204)

    @app.get("/health")
    def health() -> Response:
        return jsonify(
            status="ok",
            method=default_method,
            methods=list(tagger.methods),
            labels=list(tagger.labels),
            max_request_bytes=MAX_REQUEST_BYTES,
            model=model,
            **jobs.load(),
        )

    @app.before_request
    def refuse_oversized() -> None:
        if max(len(request.query_string), request.content_length or 0) > MAX_REQUEST_BYTES:
            raise RequestEntityTooLarge(TOO_LARGE)

    @app.after_request
    def add_safety_headers(response: Response) -> Response:
        response.headers.update(_SAFETY_HEADERS)
        return response

    app.register_error_handler(HTTPException, _explain)
    app.register_error_handler(InputError, lambda error: _explain(BadRequest(str(error))))
    return app


def _parse_query(query: bytes) -> dict[str, str]:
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


def _answer(document: list[TaggedSentence], wants_words: bool) -> dict[str, Any]:
    answer = {"entities": [record for each in document for record in entity_records(each)]}
    if wants_words:
        answer["words"] = [record for each in document for record in word_records(each)]
    return answer


def _explain(error: HTTPException) -> Any:
    """Answer in the form that the route's clients read: text at /, and JSON elsewhere."""
    if request.path == "/":
        response = Response(f"error: {error.description}\n", mimetype="text/plain")
    else:
        response = jsonify(error=error.description)
    headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
    return response, error.code, headers
