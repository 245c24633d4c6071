"""Made-up results for the report's tests. Scores are given in percent, as the tables print them."""

import csv
import json
from dataclasses import dataclass, field
from pathlib import Path

DUTCH = {
    "bert_model": "GroNLP/bert-base-dutch-cased",
    "train_data": "data/conll2002/ned.train",
    "dev_data": "data/conll2002/ned.testa",
    "test_data": "data/conll2002/ned.testb",
}
DUTCH_ENTITIES = {"dev": 2616, "test": 3941}


def fractions(score):
    """Precision, recall and F1, from those three percentages or from one for all."""
    return [value / 100 for value in (score if isinstance(score, tuple) else [score] * 3)]


@dataclass
class Results:
    folder: Path
    written: list = field(default_factory=list)

    def _path(self, under, suffix):
        path = self.folder / under / f"results-run{len(self.written)}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        self.written.append(path)
        return path

    def record(self, test, dev=None, under="", seed=None, hashes=(), gold=DUTCH_ENTITIES, **given):
        path = self._path(under, ".json")
        seed = len(self.written) if seed is None else seed
        settings = {
            "bert_model": "models/tiny",
            "train_data": "news/train.tsv",
            "dev_data": "news/dev.tsv" if dev else None,
            "test_data": "news/test.tsv",
            "max_seq_length": 512,
            "num_train_epochs": 2,
            "batch_size": 2,
            "learning_rate": 3e-5,
            "tagger": "bert",
            "crf": False,
            "votes": 0,
            "seed": seed,
            "output_file": path.stem,
        } | given
        scores = {
            split: {
                method: dict(zip(("precision", "recall", "f1"), fractions(score), strict=True))
                | {"gold": gold[split]}
                for method, score in methods.items()
            }
            for split, methods in (("test", test), ("dev", dev))
            if methods
        }
        record = {"format_version": 1, "name": path.stem, "seed": seed, "settings": settings}
        path.write_text(json.dumps(record | {"hashes": dict(hashes), "scores": scores}))
        return path

    def csv(self, rows, under="", **given):
        """A file in the original's form, from (method, score) pairs."""
        path = self._path(under, ".csv")
        settings = {
            "name": path.stem,
            "length": 512,
            "config": "models/tiny/bert_config.json",
            "epochs": 2,
            "rate": 3e-5,
            "batch": 2,
            "position": 0,
            "train": "news/train.tsv",
            "test": "news/test.tsv",
        } | given
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([*settings.values(), m, *fractions(s)] for m, s in rows)
        return path
