"""A whole kind of tagger, which gives each word the tag that it last had in training."""

from pathlib import Path

from cmvner.base.files import atomic_folder, read_json, write_json
from cmvner.taggers.kind import Kind, Plan
from cmvner.taggers.tagger import Prediction, Tagger


class Memory(Tagger):
    methods = ("MEM",)

    def __init__(self, tags):
        self.tags, self.labels = tags, sorted({"O", *tags.values()})

    def tag_document(self, sentences, method=None):
        tags = ([self.tags.get(word, "O") for word in words] for words in sentences)
        return [[Prediction(tag, 1.0, {tag: 1}) for tag in sentence] for sentence in tags]

    def save(self, folder):
        with atomic_folder(folder) as draft:
            write_json(draft / "config.json", {"tagger": "toy"})
            write_json(draft / "memory.json", self.tags)


class ToyKind(Kind):
    name, title = "toy", "the toy"
    methods = {"MEM": "Memory"}  # noqa: RUF012
    model_files = ("config.json", "memory.json")

    def prepare(self, settings, words, tags, seed):
        pairs = [pair for row in zip(words, tags, strict=True) for pair in zip(*row, strict=True)]
        return Plan(sorted({tag for _, tag in pairs}), pairs)

    def train(self, plan, settings, session):
        return Memory(dict(plan.inputs))

    def load(self, folder, votes=0):
        return Memory(read_json(Path(folder, "memory.json")))
