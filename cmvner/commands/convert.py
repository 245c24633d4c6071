"""Print a corpus as word<TAB>tag lines in IOB2, the form that the original program reads."""

import sys

from cmvner.corpus.cuts import CutWords
from cmvner.corpus.read_options import add_read_flags, read_options
from cmvner.corpus.reading import read_corpus
from cmvner.util.console import Parser, flag_adder, notice


def main(arguments: list[str]) -> None:
    parser = Parser(prog="ner.py convert", description=__doc__)
    forms = "columns, CSV, JSON, Parquet, or BRAT's .ann file or folder; - is standard input"
    flag_adder(parser)("file FILE", forms)
    add_read_flags(parser, language=True)
    flags = parser.parse_args(arguments)

    corpus = read_corpus(flags.file, read_options(flags))
    notice(corpus.description)
    if any(isinstance(words, CutWords) and words.joined for words in corpus.words):
        notice(
            "some words were cut at entities' edges, which predict cannot do; train and test on "
            "the export itself, because this output would score too high"
        )
    corpus.write(sys.stdout)
