"""A tagger whose answers can be worked out by hand, and a server to put it behind."""

import queue
import threading
from contextlib import contextmanager
from unittest import mock

from cmvner.commands.model_flags import ModelFlags
from cmvner.serving.app import create_app
from cmvner.serving.server import create_server, listen, url_of
from cmvner.taggers.tagger import Prediction, Tagger
from cmvner.util.progress import Progress

TAGS = {
    "Ada": "B-PER",
    "Lovelace": "I-PER",
    "Tomás": "B-PER",
    "Oslo": "B-LOC",
    "Jordan": "B-LOC",
    # Wrong on purpose: a real model can do this too.
    "-DOCSTART-": "B-LOC",
}


class RuleTagger(Tagger):
    """Tags by TAGS. Under CMV, "Jordan" is a person in any document that has "Ada"."""

    labels = ("O", "I-PER", "B-PER", "B-LOC")
    methods = ("CMV", "CMVP", "First", "Single")

    def __init__(self):
        self.document_sizes = []

    def tag_document(self, sentences, method=None):
        self.document_sizes.append(sum(map(len, sentences)))
        in_context = method == "CMV" and any("Ada" in words for words in sentences)
        return [[self.predict(word, in_context) for word in words] for words in sentences]

    def predict(self, word, in_context):
        if word == "Jordan" and in_context:
            return Prediction("B-PER", 0.6, {"B-LOC": 1, "B-PER": 3})
        if word == "Lovelace":
            return Prediction("I-PER", 0.5, {"I-PER": 4, "O": 1})
        tag = TAGS.get(word, "O")
        return Prediction(tag, 0.9, {tag: 1})

    def save(self, folder):
        raise AssertionError("using a model must not write it")


class SlowTagger(RuleTagger):
    """A document with the word "slow" stays half done by the `held` methods, until `go` is set."""

    def __init__(self, held=RuleTagger.methods):
        super().__init__()
        self.held, self.go = held, threading.Event()
        self.started, self.stopped = queue.Queue(), queue.Queue()  # of methods

    def tag_document(self, sentences, method=None):
        if method in self.held and any("slow" in words for words in sentences):
            self.started.put(method)
            try:
                while not self.go.wait(0.02):
                    Progress("predicting", 2, "windows", shown=False).advance()
            except Exception:
                self.stopped.put(method)
                raise
        return super().tag_document(sentences, method)


def run_with(load, command, arguments):
    """Run `predict` or `serve` with the tagger that `load()` gives."""
    with mock.patch.object(ModelFlags, "load", lambda flags: load()):
        return command.main(arguments)


@contextmanager
def serving(tagger, port=0, name=None):
    """Serve on a loopback port, as `ner.py serve` does, and yield the address."""
    with listen("127.0.0.1", port) as listener:
        server = create_server(create_app(tagger, name=name), listener)
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            yield url_of(listener)
        finally:
            # waitress's loop ends when its own thread has closed all of its connections.
            for channel in list(server.active_channels.values()):
                channel.connected = False
            server.task_dispatcher.shutdown()
            server.trigger.pull_trigger(lambda: server.asyncore.close_all(server._map))
            thread.join()
