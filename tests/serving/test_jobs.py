"""The service under load: its queue, its progress, and clients that leave."""

import json
import socket
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from rule_tagger import RuleTagger, SlowTagger, serving
from support import REFERENCE, TEST
from werkzeug.exceptions import ClientDisconnected

import ner
from cmvner.corpus.reading import read_corpus
from cmvner.corpus.sentences import BATCH_PASSAGES, MAX_PASSAGE_WORDS, sentences_of_words
from cmvner.serving import server
from cmvner.serving.app import create_app, parse_tag_request
from cmvner.serving.jobs import MAX_WAITING, MAX_WORKING, Job
from cmvner.serving.server import MAX_CONNECTIONS
from cmvner.util.progress import Progress


@pytest.fixture
def tagger():
    return SlowTagger()


@pytest.fixture
def send(tagger):
    """Sends a request on a connection of its own, and returns that without reading from it."""
    with serving(tagger) as url, ExitStack() as connections:

        def send(path, documents=None, job=""):
            connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
            body = documents and json.dumps({"documents": documents})
            connection.request("POST" if body else "GET", path, body, {"X-Job": job})
            return connections.enter_context(closing(connection))

        yield send


def answer_on(connection):
    with closing(connection):
        return json.load(connection.getresponse())


def await_load(send, working, waiting):
    deadline = time.monotonic() + 60
    while True:
        health = answer_on(send("/health"))
        if (health["working"], health["waiting"]) == (working, waiting):
            return
        assert time.monotonic() < deadline, health
        time.sleep(0.02)


def test_health_answers_and_work_stops_when_eight_clients_leave(send, tagger):
    clients = [send("/tag", ["slow"] * 3000) for _ in range(8)]
    for _ in clients:
        tagger.started.get(timeout=60)
    await_load(send, 8, 0)
    for client in clients:
        client.close()
    await_load(send, 0, 0)
    assert (tagger.stopped.qsize(), tagger.document_sizes) == (8, [])


def test_past_the_queue_both_routes_get_503_and_the_rest_are_answered(send, tagger):
    clients = [send("/tag", ["slow Oslo"]) for _ in range(MAX_WORKING + MAX_WAITING)]
    await_load(send, MAX_WORKING, MAX_WAITING)
    for refused in (send("/tag", ["Oslo"]), send("/?text=Oslo")):
        response = refused.getresponse()
        assert (response.status, response.headers["Retry-After"]) == (503, "5")
        assert b"busy with 32 requests" in response.read()
    assert [send(path).getresponse().status for path in ("/", "/page/script.js")] == [200, 200]
    tagger.go.set()
    for client in clients:
        assert answer_on(client)["documents"][0]["entities"][0]["text"] == "Oslo"


def test_a_client_that_leaves_the_queue_costs_no_tagging(send, tagger):
    for _ in range(MAX_WORKING):
        send("/?text=slow")
    await_load(send, MAX_WORKING, 0)
    waiting = send("/tag", ["Oslo"], job="mine")
    await_load(send, MAX_WORKING, 1)
    assert answer_on(send("/progress/mine")) == {"waiting": True, "done": 0}
    waiting.close()
    await_load(send, MAX_WORKING, 0)
    assert send("/progress/mine").getresponse().status == 204
    assert tagger.document_sizes == []


@pytest.mark.parametrize(
    ("path", "documents", "status"),
    [
        *((path, None, 200) for path in ("/", "/?text=Oslo", "/health", "/page/script.js")),
        ("/progress/none", None, 204),
        ("/tag", ["Oslo. " * 2000], 200),
        ("/tag", ["Oslo. " * 2000, 5], 400),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_client_that_half_closes_gets_its_answer(send, path, documents, status):
    client = send(path, documents)
    client.sock.shutdown(socket.SHUT_WR)
    response = client.getresponse()
    response.read()
    assert response.status == status
    assert client.sock is None or client.sock.recv(1) == b""


def test_a_half_closed_client_is_answered_however_long_it_waits(send, tagger, monkeypatch):
    monkeypatch.setattr(server, "_FIRST_PAUSE_SECONDS", 0)
    client = send("/?text=slow")
    client.sock.shutdown(socket.SHUT_WR)
    with client.sock.makefile("rb") as answer:
        assert answer.read(7) == b"HTTP/1."
        tagger.go.set()
        rest = answer.read()
    assert rest.startswith(b"1 200 OK\r\n")
    assert rest.endswith(b"\r\n\r\nslow\tO\n")


def test_work_stops_for_a_client_that_half_closes_and_later_leaves(send, tagger):
    client = send("/tag", ["slow"])
    tagger.started.get(timeout=60)
    client.sock.shutdown(socket.SHUT_WR)
    assert client.sock.recv(1) == b"H"
    client.close()
    assert tagger.stopped.get(timeout=60) == "CMV"


@pytest.mark.parametrize("text", ["Ada left. " * 5000, "\n" * 5000], ids=["one line", "no words"])
def test_splitting_stops_within_a_document(text):
    client_left = iter([False] * 5 + [True])
    body = json.dumps({"documents": [text]}).encode()
    with pytest.raises(ClientDisconnected):
        parse_tag_request(body, "en", Job(None, lambda: next(client_left)))


def test_idle_connections_neither_block_health_nor_displace_a_working_one(send, tagger):
    working = send("/tag", ["slow"])
    tagger.started.get(timeout=60)
    for _ in range(MAX_CONNECTIONS + 10):
        assert json.load(send("/health").getresponse())["status"] == "ok"
    tagger.go.set()
    assert answer_on(working)["documents"] == [{"entities": []}]


def test_progress_runs_on_through_the_passages_of_a_long_document():
    job, seen = Job(None, lambda: False), []

    class Halving(RuleTagger):
        def tag_document(self, sentences, method=None):
            Progress("predicting", 2, "windows", shown=False).advance()
            seen.append(job.done)
            return super().tag_document(sentences, method)

    document = list(sentences_of_words([["word"] * 100] * (2 * MAX_PASSAGE_WORDS // 100)))
    job.tag(Halving(), [document], "CMV")
    assert [*seen, job.done] == pytest.approx([0.25, 0.75, 1], abs=0.01)


def test_a_requests_documents_share_batches():
    batches = []

    class Batching(RuleTagger):
        def tag_documents(self, documents, method=None):
            batches.append(len(documents))
            return super().tag_documents(documents, method)

    client = create_app(Batching()).test_client()
    answer = client.post("/tag", json={"documents": ["Oslo"] * (BATCH_PASSAGES + 5)})
    assert (len(answer.json["documents"]), batches) == (BATCH_PASSAGES + 5, [BATCH_PASSAGES, 5])


def test_a_tagger_that_reports_no_progress_stops_between_batches():
    tagger = RuleTagger()
    job = Job(None, lambda: bool(tagger.document_sizes))
    with pytest.raises(ClientDisconnected):
        job.tag(tagger, [list(sentences_of_words([["Oslo"]]))] * 3000, "CMV")
    assert len(tagger.document_sizes) == BATCH_PASSAGES


def test_bert_stops_within_one_document_and_then_tags_as_before(monkeypatch):
    bert = ner.load(REFERENCE / "ner-model")
    words = [sentence for sentence in read_corpus(TEST).words if sentence != ["-DOCSTART-"]]
    document = list(sentences_of_words(words))
    job = Job(None, lambda: job.done > 0)
    with pytest.raises(ClientDisconnected):
        job.tag(bert, [document], "CMV")
    assert job.done < 0.05
    [tagged] = Job(None, lambda: False).tag(bert, [document], "CMV")
    assert [each.predictions for each in tagged] == bert.tag_document(words, "CMV")

    # A client that left while its job waited for the device gets not even one batch.
    monkeypatch.setattr(bert.classifier, "_compute", lambda _: pytest.fail("a batch was computed"))
    with pytest.raises(ClientDisconnected):
        Job(None, lambda: True).tag(bert, [document], "CMV")
