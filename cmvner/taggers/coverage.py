"""How much of the training text a file of vectors or clusters knows."""

from collections import Counter
from collections.abc import Callable
from itertools import chain

from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.taggers.tagger import Text
from cmvner.util.console import notice, warn

# A language's commonest few thousand words already make up more of its running text than this.
LOW_COVERAGE = 0.5


def report_coverage(name: str, words: Text, covers: Callable[[str], bool]) -> None:
    """Only words with a letter count, since a file of any language has digits and punctuation."""
    counts = Counter(chain.from_iterable(words))
    distinct = [word for word in counts if word != DOCUMENT_MARKER and any(map(str.isalpha, word))]
    if not distinct:
        return
    covered = list(filter(covers, distinct))
    share = sum(counts[word] for word in covered) / sum(counts[word] for word in distinct)
    message = (
        f"{name}: covers {share:.1%} of the training words "
        f"({len(covered):,} of {len(distinct):,} distinct ones)"
    )
    if share < LOW_COVERAGE:
        warn(f"{message}; check that it is of the same language, and its words split alike")
    else:
        notice(message)
