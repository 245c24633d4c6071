"""Several files, folders and pipes as one stream of sentences."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from cmvner.base.console import notice
from cmvner.corpus.collection.paths import files_of, is_file, is_folder, require_path
from cmvner.corpus.collection.reader import InputOptions, InputReader
from cmvner.corpus.lines import open_lines, source_name
from cmvner.corpus.passages import Origin, Sentence
from cmvner.errors import InputError


class Inputs:
    def __init__(self, paths: Sequence[str], options: InputOptions) -> None:
        self._files, self._options = files_of(paths), options
        self._is_collection = len(paths) > 1 or is_folder(paths[0])
        self.has_pipe = not all(map(is_file, self._files))

    def check(self) -> int:
        """Read all that can be read twice, say what form it has, and count its sentences."""
        told: dict[str, list[str]] = {}
        count = 0
        for file in self._files:
            if is_file(file):
                notes: list[str] = []
                try:
                    count += sum(1 for _ in self._read(file, notes.append))
                except InputError as error:
                    if len(self._files) == 1 or " --" not in str(error):
                        raise
                    raise InputError(
                        f"{error}. A flag holds for all files, so if the others differ, tag this "
                        "one by itself"
                    ) from None
                for note in notes:
                    told.setdefault(note, []).append(file)
            elif file != "-":
                require_path(file)
        for note, (first, *others) in told.items():
            notice(f"{first}{f' and {len(others):,} more' if others else ''}: {note}")
        return count

    def sentences(self, before_waiting: Callable[[], None]) -> Iterator[Sentence]:
        """`before_waiting` is called whenever a pipe may keep us waiting for its next line."""
        first_document = 0
        for file in self._files:
            if is_file(file):
                sentences = self._read(file, lambda note: None)
            else:
                before_waiting()
                sentences = self._read(file, partial(_tell_now, file), before_waiting)
            document = first_document - 1
            for sentence in sentences:
                document = first_document + sentence.document
                yield sentence._replace(document=document)
            first_document = document + 1

    def _read(
        self,
        file: str,
        tell: Callable[[str], None],
        before_waiting: Callable[[], None] | None = None,
    ) -> Iterator[Sentence]:
        def watched() -> Iterator[str]:
            for line in opened.announced(tell):
                yield line
                if may_wait() and before_waiting:
                    before_waiting()

        def may_wait() -> bool:
            return before_waiting is not None and opened.may_wait

        name, is_new = None if file == "-" else file, self._is_collection
        with open_lines(file, self._options.reading.encoding) as opened:
            if opened.is_json_array and "records" in self._options.forms:
                opened.cut_long_lines()
            reader = InputReader(opened.name, self._options, tell)
            for sentence in reader.sentences(watched(), may_wait):
                origin = sentence.origin._replace(file=name)
                yield sentence._replace(origin=origin._replace(is_first=origin.is_first or is_new))
                is_new = False
        if is_new:  # An empty file is in the output too.
            yield Sentence(0, "", 0, [], [], origin=Origin(name, is_first=True))


def _tell_now(file: str, note: str) -> None:
    notice(f"{source_name(file)}: {note}")
