"""Tags: their spellings and schemes, the entities that they mark, and the way to IOB2."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from cmvner.corpus.lines import (
    MAX_LINE_CHARACTERS,
    MAX_ROW_CHARACTERS,
    LineError,
    open_lines,
    shown,
    take_lines,
)
from cmvner.corpus.read_options import ReadOptions
from cmvner.errors import InputError

# The type given to the plain B and I of a corpus with only one kind of entity.
UNNAMED_TYPE = "ENTITY"

# A type may go on after a space, as in "B-Work of art", but not with a second tag.
_TYPE = r'\w[^\s,;"]{0,99}(?: [^\W\d]\w+){0,5}'
_PREFIX_FIRST = re.compile(rf"(?P<prefix>[BIESLUMbieslu])[-_](?P<type>{_TYPE})")
_PREFIX_LAST = re.compile(rf"(?P<type>{_TYPE})[-_](?P<prefix>[BIESLUM])")
_BARE_TYPE = re.compile(r"[^\W\d_][\w./-]{1,99}")


class Span(NamedTuple):
    """An entity that covers the words `start` to `stop - 1`."""

    type: str
    start: int
    stop: int


def spans_of(tags: Sequence[str]) -> list[Span]:
    """The entities in IOB1, IOB2, IOBES or BILOU tags. A stray I- begins an entity."""
    spans: list[Span] = []
    open_type = None
    for index, tag in enumerate(tags):
        if tag == "O":
            open_type = None
            continue
        prefix, kind = tag.split("-", 1) if tag[1:2] == "-" else ("I", tag)
        if kind == open_type and prefix not in "BSU":
            spans[-1] = spans[-1]._replace(stop=index + 1)
        else:
            spans.append(Span(kind, index, index + 1))
        open_type = None if prefix in "ELSU" else kind
    return spans


def tags_of(spans: Sequence[Span], length: int) -> list[str]:
    """The valid IOB2 tags of a sentence of `length` words with these entities."""
    tags = ["O"] * length
    for kind, start, stop in spans:
        tags[start:stop] = [f"B-{kind}"] + [f"I-{kind}"] * (stop - start - 1)
    return tags


def without_end_marks(tags: list[str]) -> list[str]:
    """IOBES or BILOU tags as IOB2, with the same entities. Other tags stay as they are."""
    has_marks = any(tag.startswith(("E-", "S-", "L-", "U-")) for tag in tags)
    return tags_of(spans_of(tags), len(tags)) if has_marks else tags


@lru_cache(maxsize=4096)
def standard_tag(text: str) -> str | None:
    """The tag as O or PREFIX-TYPE, or None if the text is no such tag."""
    text = text.strip()
    if text in ("O", "o"):
        return "O"
    if text in ("B", "I", "E", "S"):
        return f"{text}-{UNNAMED_TYPE}"
    if match := _PREFIX_FIRST.fullmatch(text) or _PREFIX_LAST.fullmatch(text):
        # BMES has M, for middle, where the other schemes have I.
        return f"{match['prefix'].upper().replace('M', 'I')}-{match['type']}"
    return None


def is_bare_type(text: str) -> bool:
    """Whether this could be a tag of the IO scheme, such as PERSON."""
    return bool(_BARE_TYPE.fullmatch(text))


def writable_type(name: str) -> str:
    """An annotation tool's label, with _ for whatever a file of columns could not hold."""
    name = "".join(c if c.isprintable() else "_" for c in " ".join(name.split()))
    return name if re.fullmatch(_TYPE, name) else re.sub(r'[ ,;"]+|^(?!\w)', "_", name)[:100]


class Scheme(NamedTuple):
    name: str
    # How many entities begin with I-.
    begun_inside: int


def scheme_of(sentences: Sequence[Sequence[str]]) -> Scheme:
    """The scheme that tags with prefixes are evidently in."""
    pairs = Counter(pairwise(chain.from_iterable(("O", *tags) for tags in sentences)))
    prefixes = {tag[0] for _, tag in pairs}
    # IOB1 and IOB2 agree on an entity that directly follows another of its type.
    begun: Counter[str] = Counter()
    for (previous, tag), count in pairs.items():
        if tag[1:] != previous[1:]:
            begun[tag[0]] += count
    for name, own_prefixes in (("bmes", "M"), ("bilou", "LU"), ("iobes", "ES")):
        if prefixes.intersection(own_prefixes):
            return Scheme(name, begun["I"])
    # Files of either scheme have slips. The entities are the same whichever way this falls.
    return Scheme("iob1" if begun["I"] > 10 * begun["B"] else "iob2", begun["I"])


class TagReader:
    """Checks one file's tags, each distinct spelling once, and at the end converts them."""

    def __init__(self, options: ReadOptions) -> None:
        self._known: dict[str, str] = {}
        self._scheme = options.tag_scheme
        self._labels = _read_label_list(options.label_list) if options.label_list else None
        self._first_places: dict[str, str] = {}
        self._bare: set[str] = set()
        self._untyped_orphans = 0
        self._continues_types = False
        # Whether --tag_column could name another column, and so be a cure.
        self.has_other_columns = False

    def use_labels(self, labels: list[str]) -> None:
        """The file's own names for its numeric tags. --label_list goes before them."""
        self._labels = self._labels or labels or None

    def read(self, text: str, place: str) -> str:
        if text not in self._known:
            label = self._label_for(text.strip())
            tag = standard_tag(label)
            if tag is None:
                if not is_bare_type(label):
                    raise LineError(_why_not_a_tag(label, self._cure()))
                self._bare.add(text)
                tag = f"I-{label}"
            self._known[text] = tag
            self._first_places[text] = place
        return self._known[text]

    def to_iob2(self, tags: list[list[str]]) -> tuple[list[list[str]], str]:
        """All the file's tags in IOB2, and a note on the scheme that they were in."""
        tags = self._with_types_continued(tags)
        evident = scheme_of(tags)
        scheme = self._scheme or ("io" if self._has_bare_types_only(tags) else evident.name)
        self._check_fit(scheme)
        note = scheme.upper()
        if scheme != "iob2":
            tags = [tags_of(spans_of(sentence), len(sentence)) for sentence in tags]
            note += " converted to IOB2"
        elif evident.begun_inside:
            note += f" with {evident.begun_inside:,} stray I- kept"
        return tags, ", ".join([note, *self._remarks()])

    def _with_types_continued(self, tags: list[list[str]]) -> list[list[str]]:
        """Some corpora give the type only where an entity begins, as in B_PER I I."""
        untyped = {tag for text, tag in self._known.items() if text.strip() in ("I", "E")}
        if not untyped or all(tag[2:] in ("", UNNAMED_TYPE) for tag in self._known.values()):
            return tags

        def continued(previous: str, tag: str) -> str:
            if tag not in untyped:
                return tag
            self._untyped_orphans += previous == "O"
            return "O" if previous == "O" else tag[0] + previous[1:]

        self._known = {text: tag for text, tag in self._known.items() if tag not in untyped}
        self._continues_types = True
        return [list(accumulate(sentence, continued, initial="O"))[1:] for sentence in tags]

    def _cure(self) -> str:
        elsewhere = ", or give --tag_column if the tags are elsewhere"
        return "write O, B-TYPE or I-TYPE" + elsewhere * self.has_other_columns

    def _label_for(self, text: str) -> str:
        # A spreadsheet or a data frame may have turned 3 into 3.0.
        number = text.removesuffix(".0")
        if self._labels is None or not re.fullmatch("-?[0-9]{1,9}", number):
            return text
        if not 0 <= int(number) < len(self._labels):
            raise LineError(
                f"the tag {number} is not among the {len(self._labels)} labels, which count "
                "from 0; correct it, or give all the labels with --label_list"
            )
        return self._labels[int(number)]

    def _has_bare_types_only(self, tags: list[list[str]]) -> bool:
        others = {tag for text, tag in self._known.items() if text not in self._bare}
        return bool(self._bare) and others == {"O"} and not self._may_begin_with_header(tags)

    def _may_begin_with_header(self, tags: list[list[str]]) -> bool:
        """An unfamiliar column name would pass for a type that occurs only on the first row."""
        first = tags[0][0]
        return not first.isupper() and sum(sentence.count(first) for sentence in tags) == 1

    def _check_fit(self, scheme: str) -> None:
        has_prefixes = any(t != "O" for text, t in self._known.items() if text not in self._bare)
        as_io = "" if has_prefixes else ", or give --tag_scheme io if they are types alone"
        for text, tag in self._known.items():
            place = f"{self._first_places[text]}: {shown(text)}"
            if text in self._bare and scheme != "io":
                raise InputError(f"{place} is not a tag; {self._cure()}{as_io}")
            if tag[0] not in "OBI" and scheme in ("iob1", "iob2", "io"):
                raise InputError(f"{place} is not a tag of {scheme.upper()}; check --tag_scheme")

    def _remarks(self) -> list[str]:
        remarks = [
            f"tags such as {shown(text)} read as {tag}"
            for text, tag in self._known.items()
            if text.strip() != tag and text not in self._bare
        ][:1]
        if self._continues_types:
            remarks.append("a bare I continues its entity")
        if self._untyped_orphans:
            remarks.append(f"bare I outside an entity read as O: {self._untyped_orphans:,}")
        spellings: dict[str, str] = {}
        for kind in sorted({tag[2:] for tag in self._known.values()}):
            if (other := spellings.setdefault(kind.lower(), kind)) != kind:
                remarks.append(f"{other} and {kind} kept as two types")
        return remarks


def _why_not_a_tag(text: str, cure: str) -> str:
    if not text:
        return "the word has no tag; give it one, such as O"
    if text.startswith(("['", '["', "[[", "[(", "[{")):
        return f"{shown(text)} is a list, not a tag; export JSON Lines, which keeps lists as lists"
    numbers = "for numeric tags, give their labels in order, as in --label_list O,B-PER,I-PER"
    if text == "0":
        return f'"0" is not a tag; did you mean the letter O? Or, {numbers}'
    if text.removesuffix(".0").isdecimal():
        return f"{shown(text)} is a number, not a tag; {numbers}"
    return f"{shown(text)} is not a tag; {cure}"


def _read_label_list(value: str) -> list[str]:
    """The labels in a file, or in the flag's own value; either may be a printed list."""
    text = value
    if "," not in value:
        if not os.access(value, os.R_OK):
            raise InputError(f"--label_list {value} is neither a file nor a list with commas")
        with open_lines(value) as lines:
            text = "".join(take_lines(iter(lines), MAX_ROW_CHARACTERS, MAX_LINE_CHARACTERS))
    labels = [label.strip(" \t\r\n'\"") for label in re.split(r",\s*|\n", text.strip("[], \r\n"))]
    for label in labels:
        if not (standard_tag(label) or is_bare_type(label)):
            raise InputError(
                f"--label_list: {shown(label)} is not a tag; write O, B-TYPE or I-TYPE"
            )
    return labels
