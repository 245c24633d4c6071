"""BRAT: a text in NAME.txt, and lines such as `T1<TAB>PER 0 3<TAB>Ada` in NAME.ann."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from cmvner.corpus.annotations.offsets import BOM
from cmvner.corpus.annotations.tagging import read_annotated
from cmvner.corpus.annotations.texts import AnnotatedText, Mention
from cmvner.corpus.lines import MAX_LINE_CHARACTERS, open_lines, shown
from cmvner.corpus.sentences import Reading, TaggedWords
from cmvner.errors import InputError
from cmvner.util.files import StrPath

_SPAN = "[0-9]{1,12} [0-9]{1,12}"
TEXT_BOUND = re.compile(
    rf"(?P<id>T\S+)\s+(?P<type>[^\t]+?) (?P<spans>{_SPAN}(?:; ?{_SPAN})*)(?:\s(?P<quote>.*))?"
)
_EVENT = re.compile(r"E\S+\s+(?P<type>[^\s:]+):(?P<trigger>T\S+)")
# Relations, events, attributes (A or M), normalizations, notes and equivalences.
_OTHER = re.compile(r"[REAMN][0-9]|[#*]")
# BRAT parts an entity at the LF of a CRLF, so the CR stays in the quote, before a space.
_LINE_END = re.compile(r"\r?\n|\r(?! )")


def annotation_files(path: StrPath) -> list[Path]:
    """Those in and below a folder, or the file itself if it is BRAT's. Otherwise none."""
    path = Path(path)
    if path.is_dir():
        return _visible_files(path, "*.ann")
    is_pair = path.suffix == ".ann" and path.is_file() and path.with_suffix(".txt").is_file()
    return [path] if is_pair else []


def read_brat(path: StrPath, reading: Reading) -> Iterator[TaggedWords]:
    files = annotation_files(path)
    folders = len({file.parent for file in files})
    form = f"BRAT, texts: {len(files):,}" + (f" in {folders} folders" if folders > 1 else "")
    texts = _visible_files(Path(path), "*.txt") if Path(path).is_dir() else []
    unpaired = sum(not text.with_suffix(".ann").exists() for text in texts)
    reading.findings.append(form)
    reading.counts["texts without an .ann file left out"] += unpaired
    return read_annotated((_document(file, reading) for file in files), reading)


def text_file(annotations: Path) -> Path:
    if not (text := annotations.with_suffix(".txt")).is_file():
        raise InputError(f"{annotations}: its text is missing; put {text.name} beside it")
    return text


def _document(file: Path, reading: Reading) -> AnnotatedText:
    source, encoding = text_file(file), reading.options.encoding
    text = "".join(_lines(source, encoding))
    with source.open("rb") as raw:  # BRAT counts the mark as a character.
        text = BOM * (raw.read(3) == codecs.BOM_UTF8) + text
    bound, triggers = [], set()
    lines = list(map(str.strip, _LINE_END.split("".join(_lines(file, encoding)))))
    for number, line in enumerate(lines, 1):
        if fields := TEXT_BOUND.fullmatch(line):
            bound.append((fields, f"{file}:{number}"))
        elif _OTHER.match(line):
            reading.counts["relations, notes and other lines left out"] += 1
            if event := _EVENT.match(line):
                triggers.add((event["type"], event["trigger"]))
        elif line:
            raise InputError(
                f"{file}:{number}: {shown(line)} is not an annotation, as "
                "T1<TAB>PER 0 3<TAB>Ada is; mend or remove the line"
            )
    mentions = []
    for fields, place in bound:
        if (fields["type"], fields["id"]) in triggers:
            reading.counts["triggers of events left out"] += 1
            continue
        start, *inner, end = map(int, re.findall("[0-9]+", fields["spans"]))
        mentions.append(Mention(start, end, fields["type"], fields["quote"], tuple(inner), place))
    return AnnotatedText(text, mentions, str(source), is_finished=any(lines))


def _lines(file: Path, encoding: str | None) -> Iterator[str]:
    characters = 0
    with open_lines(file, encoding) as lines:
        for number, line in enumerate(lines, 1):
            if (characters := characters + len(line)) > MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{file}:{number}: the file is longer than the limit of "
                    f"{MAX_LINE_CHARACTERS:,} characters; divide the document into several"
                )
            yield line


def _visible_files(folder: Path, pattern: str) -> list[Path]:
    """Editors and macOS leave hidden copies beside the files."""
    return sorted(
        file
        for file in folder.rglob(pattern)
        if file.is_file() and not any(p.startswith(".") for p in file.relative_to(folder).parts)
    )
