"""The queue of requests for the model, with their progress and their cancellation."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from werkzeug.exceptions import ClientDisconnected, ServiceUnavailable

from cmvner.corpus.sentences import Sentence
from cmvner.taggers.tagger import TaggedSentence, Tagger
from cmvner.util.progress import progress_callback

# Working jobs take turns at the model batch by batch, so a short text overtakes a long one.
MAX_WORKING, MAX_WAITING = 8, 24
_RETRY_SECONDS = 5
# Nothing wakes a waiting job when its client leaves, so it checks this often.
_POLL_SECONDS = 0.2

Item = TypeVar("Item")


class Job:
    """One request's work, which ends with ClientDisconnected once `client_left()` is true."""

    def __init__(self, name: str | None, client_left: Callable[[], bool]) -> None:
        self.name, self._client_left = name, client_left
        self.done = 0.0  # from 0 to 1

    def require_client(self) -> None:
        if self._client_left():
            raise ClientDisconnected

    def while_wanted(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            self.require_client()
            yield item

    def tag(
        self, tagger: Tagger, documents: Sequence[Sequence[Sentence]], method: str
    ) -> list[list[TaggedSentence]]:
        """Tag as `tagger.tag_each` does, while keeping `done` up to date."""
        # Words are counted as they came in, since the tagger may split them finer.
        sizes = [len(sentence.words) for document in documents for sentence in document]
        total = sum(sizes)
        taken = returned = 0  # words

        def stream() -> Iterator[Sentence]:
            nonlocal taken
            for document in documents:
                for number, sentence in enumerate(document, 1):
                    taken += len(sentence.words)
                    yield sentence._replace(is_last=number == len(document))

        def advance(share: float) -> None:
            """The share is of the words that the tagger has taken and not yet returned."""
            self.require_client()
            words = returned + share * (taken - returned)
            self.done = max(self.done, words / total)

        tagged: list[TaggedSentence] = []
        with progress_callback(advance):
            for each in tagger.tag_sentences(stream(), method):
                returned += sizes[len(tagged)]
                tagged.append(each)
                advance(0)
        in_order = iter(tagged)
        return [list(islice(in_order, len(document))) for document in documents]


class JobQueue:
    """First come, first served. The jobs at its head are working."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._changed = threading.Condition()

    @contextmanager
    def turn(self, job: Job) -> Iterator[Job]:
        with self._changed:
            if len(self._jobs) >= MAX_WORKING + MAX_WAITING:
                raise ServiceUnavailable(
                    f"the server is busy with {len(self._jobs)} requests, which is its limit; "
                    "try again in a moment",
                    retry_after=_RETRY_SECONDS,
                )
            self._jobs.append(job)
        try:
            with self._changed:
                while self._jobs.index(job) >= MAX_WORKING:
                    self._changed.wait(_POLL_SECONDS)
                    job.require_client()
            yield job
        finally:
            with self._changed:
                self._jobs.remove(job)
                self._changed.notify_all()

    def load(self) -> dict[str, int]:
        held = len(self._jobs)
        return {"working": min(held, MAX_WORKING), "waiting": max(0, held - MAX_WORKING)}

    def progress_of(self, name: str) -> dict[str, bool | float] | None:
        with self._changed:
            for place, job in enumerate(self._jobs):
                if job.name == name:
                    return {"waiting": place >= MAX_WORKING, "done": round(job.done, 4)}
        return None
