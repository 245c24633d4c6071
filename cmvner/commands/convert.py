"""Print a corpus as word<TAB>tag lines in IOB2, the form that the original program reads."""

import sys
from dataclasses import dataclass, field

from cmvner.corpus.cuts import CutWords
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.reading import read_corpus
from cmvner.util.console import notice
from cmvner.util.flags import (
    REQUIRED,
    flag,
    parse_flags,
)


@dataclass(frozen=True, kw_only=True)
class ConvertFlags:
    file: str = flag(
        REQUIRED,
        "FILE",
        "columns, CSV, JSON, Parquet, or BRAT's .ann file or folder; - is standard input",
        positional=True,
    )
    reading: ReadOptions = field(default_factory=ReadOptions)


def main(arguments: list[str]) -> None:
    flags = parse_flags(ConvertFlags, arguments, "ner.py convert", __doc__)
    corpus = read_corpus(flags.file, flags.reading)
    notice(corpus.description)
    if any(isinstance(words, CutWords) and words.joined for words in corpus.words):
        notice(
            "some words were cut at entities' edges, which predict cannot do; train and test on "
            "the export itself, because this output would score too high"
        )
    corpus.write(sys.stdout)
