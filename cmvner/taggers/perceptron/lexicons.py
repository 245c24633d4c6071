"""What the tagger knows about words beyond its training data: clusters and gazetteers."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase, ascii_uppercase

from cmvner.corpus.lines import open_lines
from cmvner.errors import InputError
from cmvner.taggers.tagger import Text
from cmvner.taggers.vector_files import report_coverage
from cmvner.util.console import notice
from cmvner.util.files import StrPath, require_file

# The clustering tools split at ASCII white space alone, so a word may hold a no-break space.
BLANKS = " \t\r\n"
# A longer line of a gazetteer is a list or running text, and would slow down every search.
MAX_NAME_WORDS = 100
# A line of each kind of file, from the most exacting pattern to the least.
_WORD = r"(?P<word>[^ \t]+)"
CLUSTER_LINES = {
    "brown": re.compile(rf"(?P<cluster>[01]+)[ \t]+{_WORD}[ \t]+[0-9]+"),
    "word2vec": re.compile(rf"{_WORD}[ \t]+(?P<cluster>[0-9]+)"),
    "clark": re.compile(rf"{_WORD}[ \t]+(?P<cluster>[0-9]+)([ \t]+([-+.eE0-9]+|-?nan))?"),
}
# Clark's tool lists the end of a sentence as an empty word, with its class and probability.
_EMPTY_WORD = re.compile(r"[ \t]+[0-9]+[ \t]+[-+.eE0-9]+|[0-9]+[ \t]+[0-9]+[.e][-+eE0-9]+")
_LAYOUTS = {
    "brown": "a path of 0s and 1s, a word and its count",
    "word2vec": "a word and its class number",
    "clark": "a word, its class number and its probability",
}


@dataclass(frozen=True)
class Clusters:
    """One clustering. `kind` is a key of CLUSTER_LINES."""

    kind: str
    by_word: Mapping[str, str]

    def cluster_of(self, word: str) -> str | None:
        # Clusters are often made from lower-cased text, and a file does not say whether it was.
        return self.by_word.get(word) or self.by_word.get(word.lower())

    def covers(self, word: str) -> bool:
        return self.cluster_of(word) is not None


@dataclass(frozen=True)
class Gazetteer:
    """The types of known names. A name is in lower case, with one space between its words."""

    types_by_name: Mapping[str, Sequence[str]]

    def marks(self, words: Sequence[str]) -> list[list[str]]:
        """For each word, B-TYPE or I-TYPE for every type of the leftmost longest name over it."""
        lowered = [_name_key(word) for word in words]
        marks: list[list[str]] = []
        while len(marks) < len(words):
            start = len(marks)
            length, types = self._longest_name(lowered[start : start + self._most_words])
            marks += [[f"{'I' if i else 'B'}-{kind}" for kind in types] for i in range(length)]
        return marks

    def _longest_name(self, words: Sequence[str]) -> tuple[int, Sequence[str]]:
        for length in range(len(words), 0, -1):
            if types := self.types_by_name.get(" ".join(words[:length])):
                return length, types
        return 1, ()

    @cached_property
    def _most_words(self) -> int:
        return max((name.count(" ") + 1 for name in self.types_by_name), default=0)


@dataclass(frozen=True)
class Lexicons:
    clusters: Sequence[Clusters] = ()
    gazetteers: Sequence[Gazetteer] = ()


def load_lexicons(
    brown: Sequence[StrPath] = (),
    clark: Sequence[StrPath] = (),
    word2vec: Sequence[StrPath] = (),
    gazetteers: Sequence[StrPath] = (),
    training_words: Text = (),
) -> Lexicons:
    """Read any number of files of each kind. Every file gives features of its own."""
    clusters = []
    for kind, paths in {"brown": brown, "clark": clark, "word2vec": word2vec}.items():
        for path in paths:
            clusters.append(read_clusters(path, kind))
            report_coverage(str(path), training_words, clusters[-1].covers)
    return Lexicons(tuple(clusters), tuple(map(read_gazetteer, gazetteers)))


def read_clusters(path: StrPath, kind: str) -> Clusters:
    flag, pattern = f"--{kind}_clusters", CLUSTER_LINES[kind]
    by_word: dict[str, str] = {}
    for number, line in _filled_lines(path, flag):
        if kind == "clark" and _EMPTY_WORD.fullmatch(line.rstrip(BLANKS)):
            continue
        if not (fields := pattern.fullmatch(line.strip(BLANKS))):
            raise InputError(
                f"{path}:{number}: {flag} expects {_LAYOUTS[kind]} on each line, "
                f"not {line[:60]!r}; {_cure_for(line.strip(BLANKS))}"
            )
        by_word.setdefault(fields["word"], fields["cluster"])
    if _is_in_capitals(by_word):
        by_word = {word.lower(): cluster for word, cluster in reversed(by_word.items())}
    return Clusters(kind, by_word)


def read_gazetteer(path: StrPath) -> Gazetteer:
    """Read lines of `name<TAB>type`, or of a name alone."""
    types_by_name: dict[str, set[str]] = {}
    for number, line in _filled_lines(path, "--gazetteers"):
        name, _, kind = line.rstrip(BLANKS).partition("\t")
        if not _name_key(name) or "\t" in kind:
            raise InputError(
                f"{path}:{number}: --gazetteers expects a name, or a name, a tab and its type, "
                f"not {line[:60]!r}; separate the words of a name by spaces"
            )
        if len(name.split()) > MAX_NAME_WORDS:
            raise InputError(
                f"{path}:{number}: a name of more than {MAX_NAME_WORDS} words; "
                "give each name a line of its own"
            )
        types_by_name.setdefault(_name_key(name), set()).add(kind.strip() or "name")
    return Gazetteer({name: sorted(types) for name, types in types_by_name.items()})


def _is_in_capitals(words: Iterable[str]) -> bool:
    """As Clark's tool writes them. It may raise only the ASCII letters, as in "MáLAGA"."""
    text = "".join(words)
    return 100 * sum(map(text.count, ascii_lowercase)) < sum(map(text.count, ascii_uppercase))


def _name_key(name: str) -> str:
    return " ".join(name.lower().split())


def _cure_for(line: str) -> str:
    for kind, pattern in CLUSTER_LINES.items():
        if pattern.fullmatch(line):
            return f"if all its lines are like this one, pass it to --{kind}_clusters"
    if re.fullmatch(r"[^ \t]+([ \t]+[-+.eE0-9]+){2,}", line):
        return "if these are word vectors, make classes of them with `ner.py clusters --vectors`"
    return "mend or remove the line"


def _filled_lines(path: StrPath, flag: str) -> Iterator[tuple[int, str]]:
    require_file(path, flag, or_pipe=True)
    empty = True
    with open_lines(path) as lines:
        # --encoding is for the corpus, which seldom comes from the same place.
        notice(f"{lines.name}: {lines.note(cure='save it as UTF-8')}")
        for number, line in enumerate(lines, 1):
            if line.strip():
                empty = False
                yield number, line.rstrip("\r\n")
    if empty:
        raise InputError(f"{path}: the file is empty; check {flag}")
