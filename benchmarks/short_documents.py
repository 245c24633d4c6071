"""What --repeat does to F1 and to CPU time, on a corpus that is cut into short documents.

    python benchmarks/short_documents.py --ner_model_dir MODEL --dev_data esp.testa

Documents are runs of sentences, spread evenly over the corpus, or with --lengths 0 the corpus's
own. The interval is a paired bootstrap over those documents.
"""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import common
from cmvner.commands.model_flags import ModelFlags
from cmvner.corpus.documents import document_ranges, starts_document
from cmvner.corpus.tags import spans_of
from cmvner.taggers.tagger import Predictions, Text
from cmvner.util.flags import POSITIVE, REQUIRED, WHOLE, flag, parse_flags


@dataclass(frozen=True, kw_only=True)
class Flags(ModelFlags):
    dev_data: str = flag(REQUIRED, "FILE", "labelled sentences in their natural order")
    sentences: int = flag(240, POSITIVE, "how many of them to use")
    lengths: Sequence[int] = flag((), WHOLE, "sentences in a document (default: 1 3)")


def counts_of(gold: Text, predictions: Predictions) -> tuple[int, int]:
    """The numerator and the denominator of one document's F1."""
    right = total = 0
    for tags, predicted in zip(gold, predictions, strict=True):
        wanted, found = set(spans_of(tags)), set(spans_of([word.tag for word in predicted]))
        right, total = right + 2 * len(wanted & found), total + len(wanted) + len(found)
    return right, total


def f1(counts: np.ndarray) -> np.ndarray:
    """`counts` is [..., documents, 2]."""
    sums = counts.sum(axis=-2)
    return 100 * sums[..., 0] / sums[..., 1]


def main(arguments: Sequence[str]) -> None:
    flags = parse_flags(Flags, arguments, "short_documents.py", __doc__)
    words, tags = common.read_conll(flags.dev_data)
    tagger = flags.load()
    tagger.tag_document(words[:1])  # Compiling is not timed.

    for length in flags.lengths or (1, 3):
        if length:
            starts = np.linspace(0, len(words) - length, flags.sentences // length).astype(int)
            parts = [range(start, start + length) for start in starts]
        else:
            parts = document_ranges(words)
        # Raw text has no markers.
        kept = [[number for number in part if not starts_document(words[number])] for part in parts]
        documents, gold = (
            [[of[number] for number in part] for part in kept] for of in (words, tags)
        )
        print(f"{len(documents)} documents of {length or 'their own length'}")
        counts = []
        for name, no_repeat in (("repeated", False), ("one pass", True)):
            tagger.no_repeat = no_repeat
            began = time.process_time()
            predictions = tagger.tag_documents(documents, flags.method)
            seconds = time.process_time() - began
            counts.append(np.array(list(map(counts_of, gold, predictions))))
            print(f"  {name}: F1 {f1(counts[-1]):.2f}, {seconds:.1f} CPU seconds", flush=True)
        draws = np.random.default_rng(0).integers(len(documents), size=(2000, len(documents)))
        low, high = np.percentile(f1(counts[1][draws]) - f1(counts[0][draws]), [2.5, 97.5])
        difference = f1(counts[1]) - f1(counts[0])
        print(f"  difference {difference:+.2f}, 95% interval {low:+.2f} to {high:+.2f}")


if __name__ == "__main__":
    main(sys.argv[1:])
