"""Make word2vec classes for --word2vec_clusters, from text or from word vectors.

Each line of the result is a word and its class number, as `word2vec -classes` writes them.
"""

import argparse
import math
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from cmvner.base.console import Parser, notice, number_parser
from cmvner.base.files import atomic_file, require_file, require_writable_folder
from cmvner.corpus.lines import open_lines
from cmvner.corpus.reading import add_read_flags, read_options, sentences_from_lines
from cmvner.corpus.text import DEFAULT_LANGUAGE, sentences_of_lines
from cmvner.errors import InputError, import_extra
from cmvner.taggers.perceptron.lexicons import BLANKS

_positive = number_parser(int, 1, math.inf, "a whole number above 0")
_seed = number_parser(int, 0, 2**32 - 1, f"a seed from 0 to {2**32 - 1}")


def main(arguments: list[str]) -> None:
    flags = _parser().parse_args(arguments)
    _check(flags)
    from cmvner.taggers.perceptron import word2vec

    encodings: dict[str, str] = {}
    if flags.vectors:
        with open_lines(flags.vectors, flags.encoding) as source:
            vectors = word2vec.read_vectors(source, source.name, flags.max_words)
        encodings[source.name] = source.encoding
    else:
        vectors = word2vec.learn_vectors(
            word2vec.Passes(lambda: _sentences(flags, encodings)),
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
    sources = ", ".join(f"{name} ({encoding})" for name, encoding in encodings.items())
    notice(f"{len(lines):,} words in {len(set(classes.values())):,} classes, from {sources}")


def _parser() -> Parser:
    parser = Parser(prog="ner.py clusters", description=__doc__)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--text", nargs="+", metavar="FILE", help="plain text, split into words as predict does")
    add("--corpus", nargs="+", metavar="FILE", help="columns, CSV or JSON Lines; tags are ignored")
    add("--vectors", metavar="FILE", help="a .vec file; - is standard input")
    add = parser.add_argument
    add("--output_file", metavar="FILE", help="write there instead of to standard output")
    add("--seed", type=_seed, default=1, metavar="N", help="decides all chance (%(default)s)")
    learning = parser.add_argument_group("learning vectors, with --text or --corpus")
    for group, flag, default, meaning in (
        (parser, "--classes", 200, "how many"),
        (parser, "--max_words", 200_000, "keep the commonest words, or a .vec file's first"),
        (learning, "--dimensions", 50, "of a vector"),
        (learning, "--epochs", 10, "passes"),
        (learning, "--min_count", 3, "leave out rarer words"),
    ):
        described = f"{meaning} ({default})"
        group.add_argument(flag, type=_positive, default=default, metavar="N", help=described)
    add = learning.add_argument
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


def _sentences(flags: argparse.Namespace, encodings: dict[str, str]) -> Iterator[list[str]]:
    """The words of all the files. Each file that has been read leaves its encoding behind."""
    for path in flags.text or flags.corpus:
        with open_lines(path, flags.encoding) as lines:
            sentences = (
                (list(each.words) for each in sentences_of_lines(lines, path, flags.language))
                if flags.text
                else sentences_from_lines(lines, path, read_options(flags))
            )
            for words in sentences:
                yield [word.lower() for word in words] if flags.do_lower_case else words
        encodings[path] = lines.encoding
