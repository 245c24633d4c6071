"""Make word2vec classes for --word2vec_clusters, from text or from word vectors.

Each line of the result is a word and its class number, as `word2vec -classes` writes them.
"""

import argparse
import math
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

from cmvner.corpus.languages import DEFAULT_LANGUAGE, known_language
from cmvner.corpus.lines import open_lines, source_name
from cmvner.corpus.read_options import add_read_flags, read_options
from cmvner.corpus.reading import stream_sentences
from cmvner.corpus.sources import require_corpus_files
from cmvner.corpus.text import sentences_of_lines
from cmvner.errors import InputError, import_extra
from cmvner.taggers.perceptron.lexicons import BLANKS
from cmvner.taggers.vector_files import FORMS, read_vector_file
from cmvner.util.console import Parser, flag_adder, notice, number_parser
from cmvner.util.files import atomic_file, require_file, require_writable_folder

_count = number_parser(int, 1, math.inf, "a whole number above 0")
_seed = number_parser(int, 0, 2**32 - 1, f"a seed from 0 to {2**32 - 1}")


def main(arguments: list[str]) -> None:
    flags = _parser().parse_args(arguments)
    _check(flags)
    from cmvner.taggers.perceptron import word2vec

    if flags.vectors:
        cure = f"--vectors takes {FORMS}, and --text takes plain text"
        file = read_vector_file(flags.vectors, cure, flags.max_words, flags.encoding)
        vectors = dict(zip(file.words, file.vectors, strict=True))
        encodings = {source_name(flags.vectors): file.encoding}
    else:
        text = _LearningText(flags)
        learned = word2vec.learn_vectors(
            text, flags.dimensions, flags.epochs, flags.min_count, flags.seed
        )
        vectors, encodings = dict(islice(learned.items(), flags.max_words)), text.encodings
    classes = word2vec.classes_of(vectors, flags.classes, flags.seed)
    # The format has no way to write a word with a space in it, which a corpus may have.
    lines = [
        f"{word} {number}\n" for word, number in classes.items() if set(word).isdisjoint(BLANKS)
    ]
    with atomic_file(flags.output_file) if flags.output_file else nullcontext(sys.stdout) as out:
        out.writelines(lines)
    sources = ", ".join(f"{name} ({encoding})" for name, encoding in encodings.items())
    notice(f"{len(lines):,} words in {len(set(classes.values())):,} classes, from {sources}")


def _parser() -> Parser:
    parser = Parser(prog="ner.py clusters", description=__doc__)
    add = flag_adder(parser.add_mutually_exclusive_group(required=True))
    add("--text FILE", "plain text, split into words as predict does", nargs="+")
    add("--corpus FILE", "a corpus in any form; its tags are ignored", nargs="+")
    add("--vectors FILE", "word2vec, GloVe or fastText; - is text on standard input")
    add = flag_adder(parser)
    add("--output_file FILE", "write there instead of to standard output")
    add("--seed N", "decides all chance", 1, type=_seed)
    add("--classes N", "how many", 200, type=_count)
    add(
        "--max_words N", "keep the commonest words, or the first of --vectors", 200_000, type=_count
    )
    add = flag_adder(parser.add_argument_group("learning vectors, with --text or --corpus"))
    add("--dimensions N", "of a vector", 50, type=_count)
    add("--epochs N", "passes", 10, type=_count)
    add("--min_count N", "leave out rarer words", 3, type=_count)
    add("--do_lower_case", "put the words in lower case first", action="store_true")
    add("--language CODE", "whose rules split --text", DEFAULT_LANGUAGE, type=known_language)
    add_read_flags(parser)
    return parser


def _check(flags: argparse.Namespace) -> None:
    """Find now what would otherwise fail after hours of learning."""
    if flags.vectors and flags.do_lower_case:
        raise InputError("--do_lower_case is for learning vectors, not for --vectors; drop it")
    for path in flags.text or flags.corpus or ():
        if path == "-":
            raise InputError("standard input cannot be read once for each epoch; name a file")
        require_file(path, "--text") if flags.text else require_corpus_files(path, "--corpus")
    if flags.output_file:
        if Path(flags.output_file).is_dir():
            raise InputError(f"{flags.output_file}: is a folder; give --output_file a file's name")
        inputs = flags.text or flags.corpus or [flags.vectors]
        if Path(flags.output_file).resolve() in [Path(path).resolve() for path in inputs]:
            raise InputError(f"{flags.output_file}: is an input too; choose another --output_file")
        require_writable_folder(Path(flags.output_file).parent, "--output_file")
    import_extra("sklearn", "clusters")


class _LearningText:
    """The words of all the files, read anew for each epoch, so that they need not fit in memory."""

    def __init__(self, flags: argparse.Namespace) -> None:
        self._flags = flags
        self.encodings: dict[str, str] = {}  # of each file that has been read

    def __iter__(self) -> Iterator[list[str]]:
        for path in self._flags.text or self._flags.corpus:
            for words in self._sentences(path):
                yield [word.lower() for word in words] if self._flags.do_lower_case else words

    def _sentences(self, path: str) -> Iterator[list[str]]:
        flags = self._flags
        if flags.corpus:

            def describe(notes: list[str]) -> None:
                self.encodings.setdefault(path, ", ".join(notes))

            yield from stream_sentences(path, read_options(flags), describe)
            return
        with open_lines(path, flags.encoding) as lines:
            self.encodings[path] = lines.encoding
            yield from (list(s.words) for s in sentences_of_lines(lines, path, flags.language))
