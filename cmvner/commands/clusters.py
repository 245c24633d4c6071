"""Make word2vec classes for --word2vec_clusters, from text or from word vectors.

Each line of the result is a word and its class number, as `word2vec -classes` writes them.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

from cmvner.corpus.languages import DEFAULT_LANGUAGE
from cmvner.corpus.lines import open_lines, source_name
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.reading import require_corpus_files, stream_sentences
from cmvner.corpus.text import sentences_of_lines
from cmvner.errors import InputError, import_extra
from cmvner.taggers.perceptron.lexicons import BLANKS
from cmvner.taggers.vector_files import FORMS, read_vector_file
from cmvner.util.console import notice
from cmvner.util.files import atomic_file, require_file, require_writable_folder
from cmvner.util.flags import POSITIVE, SEED, flag, parse_flags

_learning = partial(flag, group="learning vectors, with --text or --corpus")


@dataclass(frozen=True, kw_only=True)
class ClustersFlags:
    text: Sequence[str] = flag((), "FILE", "plain text, split as predict does", one_of="source")
    corpus: Sequence[str] = flag((), "FILE", "a corpus, whose tags are ignored", one_of="source")
    vectors: str = flag("", "FILE", "word2vec, GloVe or fastText; - is a pipe", one_of="source")
    output_file: str | None = flag(None, "FILE", "write there instead of to standard output")
    seed: int = flag(1, SEED, "decides all chance")
    classes: int = flag(200, POSITIVE, "how many classes to make")
    max_words: int = flag(200_000, POSITIVE, "keep the commonest words, or the first of --vectors")
    dimensions: int = _learning(50, POSITIVE, "the width of a vector")
    epochs: int = _learning(10, POSITIVE, "passes over the text")
    min_count: int = _learning(3, POSITIVE, "leave out rarer words")
    do_lower_case: bool = _learning(False, None, "put the words in lower case first")
    reading: ReadOptions = field(default_factory=ReadOptions)


def main(arguments: list[str]) -> None:
    flags = parse_flags(ClustersFlags, arguments, "ner.py clusters", __doc__)
    _check(flags)
    from cmvner.taggers.perceptron import word2vec

    if flags.vectors:
        cure = f"--vectors takes {FORMS}, and --text takes plain text"
        file = read_vector_file(flags.vectors, cure, flags.max_words, flags.reading.encoding)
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


def _check(flags: ClustersFlags) -> None:
    """Find now what would otherwise fail after hours of learning."""
    if not (flags.text or flags.corpus or flags.vectors):
        raise InputError("there is nothing to cluster; give --text, --corpus or --vectors")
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

    def __init__(self, flags: ClustersFlags) -> None:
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

            yield from stream_sentences(path, flags.reading, describe)
            return
        with open_lines(path, flags.reading.encoding) as lines:
            self.encodings[path] = lines.encoding
            language = flags.reading.language or DEFAULT_LANGUAGE
            yield from (list(s.words) for s in sentences_of_lines(lines, path, language))
