"""Make word2vec classes for --word2vec_clusters, from text or from word vectors.

Each line of the result is a word and its class number, as `word2vec -classes` writes them.
"""

import argparse
import math
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from cmvner.console import Parser, notice, number_parser
from cmvner.corpus.lines import open_lines
from cmvner.corpus.reading import add_read_flags, read_options, stream_sentences
from cmvner.corpus.text import DEFAULT_LANGUAGE, sentences_of_lines
from cmvner.errors import InputError, import_extra
from cmvner.files import atomic_file, require_file, require_writable_folder
from cmvner.perceptron.lexicons import BLANKS

_positive = number_parser(int, 1, math.inf, "a whole number above 0")

LARGEST_SEED = 2**32 - 1


def main(arguments: list[str]) -> None:
    flags = _parser().parse_args(arguments)
    _check(flags)
    from cmvner.perceptron import word2vec

    if flags.vectors:
        vectors = word2vec.read_vectors(flags.vectors, flags.max_words, flags.encoding)
    else:
        vectors = word2vec.learn_vectors(
            word2vec.Passes(lambda: _sentences(flags)),
            dimensions=flags.dimensions,
            epochs=flags.epochs,
            min_count=flags.min_count,
            max_words=flags.max_words,
            seed=flags.seed,
        )
    classes = word2vec.classes_of(vectors, flags.classes, flags.seed)
    # The format has no way to write a word with a space in it, which a corpus may have.
    lines = [
        f"{word} {number}\n" for word, number in classes.items() if set(word).isdisjoint(BLANKS)
    ]
    with atomic_file(flags.output_file) if flags.output_file else nullcontext(sys.stdout) as file:
        file.writelines(lines)
    notice(f"{len(lines):,} words in {len(set(classes.values())):,} classes")


def _parser() -> Parser:
    parser = Parser(prog="ner.py clusters", description=__doc__)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--text", nargs="+", metavar="FILE", help="plain text, split into words as predict does")
    add("--corpus", nargs="+", metavar="FILE", help="columns, CSV or JSON Lines; tags are ignored")
    add("--vectors", metavar="FILE", help="a .vec file; - is standard input")
    add = parser.add_argument
    add("--output_file", metavar="FILE", help="write there instead of to standard output")
    add("--classes", type=_positive, default=200, metavar="N", help="how many (%(default)s)")
    add(
        "--max_words",
        type=_positive,
        default=200_000,
        metavar="N",
        help="keep the commonest words, or a .vec file's first (%(default)s)",
    )
    add("--seed", type=int, default=1, metavar="N", help="decides all chance (%(default)s)")
    add = parser.add_argument_group("learning vectors, with --text or --corpus").add_argument
    add("--dimensions", type=_positive, default=50, metavar="N", help="of a vector (%(default)s)")
    add("--epochs", type=_positive, default=10, metavar="N", help="passes (%(default)s)")
    add(
        "--min_count",
        type=_positive,
        default=3,
        metavar="N",
        help="leave out rarer words (%(default)s)",
    )
    add("--do_lower_case", action="store_true", help="put the words in lower case first")
    add(
        "--language",
        default=DEFAULT_LANGUAGE,
        metavar="CODE",
        help="whose rules split --text into sentences (%(default)s)",
    )
    add_read_flags(parser)
    return parser


def _check(flags: argparse.Namespace) -> None:
    """Find now what would otherwise fail after hours of learning."""
    if not 0 <= flags.seed <= LARGEST_SEED:
        raise InputError(f"--seed is {flags.seed}; give a number from 0 to {LARGEST_SEED}")
    if flags.vectors and flags.do_lower_case:
        raise InputError("--do_lower_case is for learning vectors, not for --vectors; drop it")
    for path in flags.text or flags.corpus or ():
        if path == "-":
            raise InputError("standard input cannot be read once for each epoch; name a file")
        require_file(path, "--text" if flags.text else "--corpus")
    if flags.output_file:
        if Path(flags.output_file).is_dir():
            raise InputError(f"{flags.output_file}: is a folder; give --output_file a file's name")
        require_writable_folder(Path(flags.output_file).parent, "--output_file")
    import_extra("sklearn", "clusters")


def _sentences(flags: argparse.Namespace) -> Iterator[list[str]]:
    for path in flags.text or flags.corpus:
        read = (
            _split_text(path, flags) if flags.text else stream_sentences(path, read_options(flags))
        )
        for words in read:
            yield [word.lower() for word in words] if flags.do_lower_case else words


def _split_text(path: str, flags: argparse.Namespace) -> Iterator[list[str]]:
    with open_lines(path, flags.encoding) as lines:
        for sentence in sentences_of_lines(lines, path, flags.language):
            yield list(sentence.words)
