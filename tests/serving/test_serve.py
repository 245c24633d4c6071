import json
import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import pytest
from rule_tagger import RuleTagger, run_with, serving
from support import REFERENCE, ROOT, TEST

import ner
from cmvner.commands import serve
from cmvner.corpus.reading import read_corpus
from cmvner.errors import InputError
from cmvner.serving import server
from cmvner.serving.app import MAX_REQUEST_BYTES, create_app


@pytest.fixture(scope="module")
def url():
    with serving(RuleTagger()) as url:
        yield url


def ask(url, path, body=None, headers=None):
    """The status, headers and text of the answer to a GET, or with a body to a POST."""
    connection = HTTPConnection(urlsplit(url).netloc, timeout=120)
    try:
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, data, headers or {})
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()
    finally:
        connection.close()


def tag(url, *documents, **options):
    status, _, text = ask(url, "/tag", {"documents": documents, **options})
    assert status == 200, text
    return json.loads(text)["documents"]


def test_the_demo_route_answers_with_plain_columns(url):
    status, headers, text = ask(url, "/?text=" + quote("Tomás's <b>Oslo. Go"))
    assert (status, headers["Content-Type"]) == (200, "text/plain; charset=utf-8")
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert headers["Cache-Control"] == "no-store"
    assert text == "Tomás\tB-PER\n'\tO\ns\tO\n<\tO\nb\tO\n>\tO\nOslo\tB-LOC\n.\tO\nGo\tO\n"


def test_a_query_may_hold_unencoded_utf8_as_curl_sends_it(url):
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as connection:
        connection.sendall("GET /?text=Tomás%20left HTTP/1.0\r\n\r\n".encode())
        with connection.makefile(encoding="utf-8") as answer:
            assert answer.read().endswith("\n\nTomás\tB-PER\nleft\tO\n")


def test_an_empty_text_has_no_lines(url):
    assert ask(url, "/?text=")[::2] == (200, "")


def test_documents_give_each_other_no_context(url):
    together, _, alone = tag(url, "😀 Ada left. Jordan came.", "", "Jordan came.")
    assert together["entities"][1] == {
        "type": "PER",
        "text": "Jordan",
        "start": 12,
        "end": 18,
        "confidence": 0.6,
        "vote_share": 0.75,
    }
    assert [entity["type"] for entity in alone["entities"]] == ["LOC"]


def test_a_marker_divides_a_document_and_shifts_no_answer(url):
    answers = tag(url, "Ada left.\n-DOCSTART-\nJordan came.", "", "Ada", "Jordan")
    types = [[entity["type"] for entity in answer["entities"]] for answer in answers]
    assert types == [["PER", "LOC"], [], ["PER"], ["LOC"]]


def test_a_document_may_come_split_and_its_words_show_their_votes(url):
    (document,) = tag(url, [["Ada", "left"], ["Jordan"]], words=True)
    assert document["words"][2] == {
        "text": "Jordan",
        "start": len("Ada left "),
        "end": len("Ada left Jordan"),
        "tag": "B-PER",
        "confidence": 0.6,
        "votes": {"B-LOC": 1, "B-PER": 3},
    }


def test_a_request_may_override_the_servers_method():
    client = create_app(RuleTagger(), "single").test_client()
    assert client.get("/?text=Ada+Jordan").text.endswith("B-LOC\n")
    assert client.get("/?text=Ada+Jordan&method=CMV").text.endswith("B-PER\n")
    assert client.post("/tag", json={"documents": []}).json["method"] == "Single"
    assert client.post("/tag", json={"documents": [], "method": "First"}).json["method"] == "First"


def test_the_language_is_the_requests_or_the_servers_or_the_models():
    class French(RuleTagger):
        language = "fr"

    def words(of_server=None, **fields):
        client = create_app(French(), language=of_server).test_client()
        answer = client.post("/tag", json={"documents": ["l'Irlande"], "words": True, **fields})
        return [word["text"] for word in answer.json["documents"][0]["words"]]

    assert (words(), words("en")) == (["l'", "Irlande"], ["l'Irlande"])
    assert words("fr", language="en") == ["l'Irlande"]


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:8080", "[::1]:80", "ner.localhost", "my-laptop")),
        *((host, 403) for host in ("example.org:8080", "127.0.0.1.example.org", "0.0.0.0")),
    ],
)
def test_on_loopback_only_local_names_are_answered(url, host, status):
    assert ask(url, "/health", headers={"Host": host})[0] == status


def test_another_site_may_link_to_the_page_but_send_no_text(url):
    headers = {"Sec-Fetch-Site": "cross-site"}
    assert ask(url, "/", headers=headers)[0] == 200
    assert ask(url, "/?text=Ada", headers=headers)[0] == 403
    assert ask(url, "/tag", {"documents": ["Ada"]}, headers)[0] == 403


def test_health_describes_the_model(url):
    status, _, text = ask(url, "/health")
    health = json.loads(text)
    assert (status, health["status"], health["labels"]) == (200, "ok", list(RuleTagger.labels))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"documents": ["\xe1"]}', "not valid JSON"),
        (b"[" * 200_000, "not valid JSON"),
        (b'["Ada"]', 'needs a list of "documents"'),
        ({"text": "Ada"}, 'needs a list of "documents"'),
        ({"documents": "Ada"}, 'needs a list of "documents"'),
        ({"documents": ["Ada", 5]}, "documents[1] must be a string"),
        ({"documents": [["Ada", "left"]]}, "documents[0] must be"),
        ({"documents": [[["Ada", ""]]]}, "none empty"),
        ({"documents": ["a" * 20_000]}, "documents[0]:1: a word is longer"),
        ({"documents": [[["\ud83d"]]]}, "documents[0][0]: U+D83D"),
        ({"documents": ["Ada"], "language": "\ud83d"}, "language: U+D83D"),
        ({"documents": ["Ada"], "language": "french"}, "french"),
        ({"documents": [[["Ada"]]], "language": "french"}, "french"),
        ({"documents": [], "method": "best"}, "choose from CMV"),
        ({"documents": [], "method": 1}, '"method" must be a string'),
        ({"documents": [], "word": True}, '"word" is not a field'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_gets_400_and_the_reason(url, body, message):
    status, _, text = ask(url, "/tag", body)
    assert status == 400
    assert message in json.loads(text)["error"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("text=Tom%E1s", "not UTF-8"),
        ("text=a&text=b", "more than one"),
        ("text=&method=<b>", "<b>"),
    ],
)
def test_a_bad_query_gets_400_as_plain_text(url, query, message):
    status, headers, text = ask(url, f"/?{query}")
    assert (status, headers.get_content_type()) == (400, "text/plain")
    assert message in text


def test_wrong_routes_and_verbs_are_explained_in_json(url):
    status, headers, _ = ask(url, "/tag")
    assert (status, headers.get_content_type()) == (405, "application/json")
    assert "POST" in headers["Allow"]
    assert ask(url, "/nowhere")[0] == 404


@pytest.mark.parametrize(
    "file", ["__init__.py", "index.html", "__pycache__/", "../app.py", "%2e%2e/app.py", "other.js"]
)
def test_only_the_pages_own_assets_are_served(url, file):
    assert ask(url, f"/page/{file}")[0] == 404


@pytest.mark.parametrize(("excess", "status"), [(0, 200), (1, 413), (5 * MAX_REQUEST_BYTES, 413)])
def test_the_size_limit_holds_for_bodies_and_queries(url, excess, status):
    size = MAX_REQUEST_BYTES + excess
    body = b'{"documents": []}'.ljust(size)
    assert ask(url, "/tag", body)[0] == status
    assert ask(url, "/tag", iter([body]))[0] == status  # In chunks, with no stated length.
    assert ask(url, "/?" + "text=".ljust(size, "+"))[0] == status


def test_a_query_too_long_even_to_read_gets_413(monkeypatch):
    monkeypatch.setattr(server, "_MAX_READ_BYTES", 1000)
    with serving(RuleTagger()) as url:
        status, _, text = ask(url, "/?text=" + "a+" * 1000)
    assert status == 413
    assert "larger than the limit" in text


def test_requests_that_overlap_do_not_affect_each_other():
    cases = [("Ada Jordan", "CMV"), ("Ada Jordan", "Single"), ("Jordan", "CMV"), ("Oslo", "First")]
    all_inside = threading.Barrier(len(cases), timeout=60)

    class Overlapping(RuleTagger):
        def tag_document(self, sentences, method=None):
            all_inside.wait()
            return super().tag_document(sentences, method)

    with serving(Overlapping()) as url, ThreadPoolExecutor(len(cases)) as pool:
        answers = list(pool.map(lambda case: tag(url, case[0], method=case[1])[0], cases))
    assert [answer["entities"] for answer in answers] == [
        [entity._asdict() for entity in RuleTagger().tag(*case)] for case in cases
    ]


def test_bert_answers_the_same_under_load_as_alone():
    sentences = read_corpus(TEST).words
    documents = [sentences[start : start + 6] for start in range(0, 48, 6)]
    with serving(ner.load(REFERENCE / "ner-model")) as url, ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda document: tag(url, document, words=True), documents))
        alone = [tag(url, document, words=True) for document in documents]
    assert any(answer[0]["entities"] for answer in alone)
    assert together == alone


def refuse_to_load():
    pytest.fail("the model was loaded first")


def test_a_busy_port_is_reported_before_the_model_loads(url):
    port = urlsplit(url).port
    with pytest.raises(InputError, match=f"port {port} of 127.0.0.1 is already in use"):
        run_with(refuse_to_load, serve, ["--ner_model_dir", "model", "--port", str(port)])


def test_an_impossible_port_is_refused():
    with pytest.raises(InputError, match="ports go up to 65535"):
        run_with(refuse_to_load, serve, ["--ner_model_dir", "model", "--port", "70000"])


def test_without_the_extra_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "cmvner.serving.app")
    monkeypatch.setitem(sys.modules, "flask", None)
    with pytest.raises(InputError, match=r"needs flask.*\.\[serve\]"):
        run_with(refuse_to_load, serve, ["--ner_model_dir", "model", "--port", "0"])


@pytest.mark.parametrize(("model", "name"), [("our/rules", "our/rules"), ("tests/data/", "data")])
def test_the_command_serves_on_loopback_and_names_its_model(model, name):
    program = (
        "import sys; sys.path.append('tests'); from rule_tagger import RuleTagger, run_with;"
        "from cmvner.commands import serve;"
        f"run_with(RuleTagger, serve, ['--ner_model_dir', '{model}', '--port', '0'])"
    )
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        try:
            first_line = process.stderr.readline()
            address = re.search(r"http://127\.0\.0\.1:\d+/", first_line)
            assert address, first_line
            assert ask(address[0], "/?text=Oslo")[2] == "Oslo\tB-LOC\n"
            assert json.loads(ask(address[0], "/health")[2])["model"] == name
        finally:
            process.terminate()
