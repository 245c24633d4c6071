"""Several files, folders and pipes as one stream of sentences."""

from collections.abc import Callable, Iterator, Sequence

from cmvner.corpus.collection.paths import files_of, is_file, is_folder
from cmvner.corpus.collection.reader import InputOptions, InputReader
from cmvner.corpus.lines import open_lines, source_name
from cmvner.corpus.sentences import Origin, Sentence
from cmvner.errors import InputError
from cmvner.util.console import notice


class Inputs:
    def __init__(self, paths: Sequence[str], options: InputOptions) -> None:
        self._files, self._options = files_of(paths), options
        self._is_collection = len(paths) > 1 or is_folder(paths[0])
        self.has_pipe = not all(map(is_file, self._files))
        # What ended the sentences early. The caller raises it once it has answered them.
        self.fault: InputError | None = None

    def check(self) -> int:
        """Read all that can be read twice, say what form it has, and count its sentences."""
        told: dict[str, list[str]] = {}
        count = 0

        def tell(file: str, note: str) -> None:
            told.setdefault(note, []).append(file)

        for file in filter(is_file, self._files):
            count += sum(1 for _ in self._read(file, tell, lambda: None))
            if self.fault and len(self._files) > 1 and " --" in str(self.fault):
                cure = "A flag holds for all files, so if the others differ, tag this one by itself"
                raise InputError(f"{self.fault}. {cure}")
            if self.fault:
                raise self.fault
        for note, (first, *others) in told.items():
            notice(f"{first}{f' and {len(others):,} more' if others else ''}: {note}")
        return count

    def sentences(self, before_waiting: Callable[[], None]) -> Iterator[Sentence]:
        """`before_waiting` is called whenever a pipe may keep us waiting for its next line."""

        def tell(file: str, note: str) -> None:
            if not is_file(file):
                notice(f"{source_name(file)}: {note}")

        document = -1
        for file in self._files:
            if not is_file(file):
                before_waiting()
            first_document = document + 1
            for sentence in self._read(file, tell, before_waiting):
                document = first_document + sentence.document
                yield sentence._replace(document=document)
            if self.fault:
                return

    def _read(
        self, file: str, tell: Callable[[str, str], None], before_waiting: Callable[[], None]
    ) -> Iterator[Sentence]:
        def lines() -> Iterator[str]:
            """A bad line is the end, so that the readers give up the lines that they hold."""
            try:
                for line in opened:
                    yield line
                    if opened.may_wait:
                        before_waiting()
            except InputError as error:
                self.fault = error

        name, is_new = None if file == "-" else file, self._is_collection
        try:
            with open_lines(file, self._options.reading.encoding, live=True) as opened:
                opened.cuts_long_lines = opened.is_json_array and "records" in self._options.forms
                tell(file, opened.note())
                reader = InputReader(opened.name, self._options, lambda note: tell(file, note))
                for sentence in reader.sentences(lines(), lambda: opened.may_wait):
                    is_first, is_new = sentence.origin.is_first or is_new, False
                    origin = sentence.origin._replace(file=name, is_first=is_first)
                    yield sentence._replace(origin=origin)
        except InputError as error:
            self.fault = self.fault or error
        if is_new and not self.fault:  # An empty file is in the output too.
            yield Sentence(0, "", 0, [], [], origin=Origin(name, is_first=True))
