"""Parquet, as Hugging Face's data sets have it: a row has a sentence's words and tags as lists."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice
from pathlib import Path
from typing import IO, Any

from cmvner.corpus.json_values import Record
from cmvner.corpus.lines import PARQUET_MAGIC, LineError, located, shown
from cmvner.corpus.sentences import Reading, TaggedWords, check_sentence_length
from cmvner.corpus.word_lists import keys_among, read_word_lists
from cmvner.errors import InputError, import_extra
from cmvner.util.files import StrPath

# Parquet is unpacked by groups of rows. Hugging Face's have a thousand rows, or at most 100 MB.
MAX_ROW_GROUP_WORDS = 10_000_000
MAX_ROW_GROUP_BYTES = 200_000_000
_BATCH_ROWS = 4096


def is_parquet(path: StrPath) -> bool:
    with suppress(OSError):  # The reader of lines reports it.
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return file.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC
    return False


def read_parquet(path: StrPath, reading: Reading) -> Iterator[TaggedWords]:
    """In messages, the number after the file's name is the row's."""
    parquet = import_extra("pyarrow.parquet", "parquet")
    reading.findings.append("Parquet")
    with _reported(reading.name), Path(path).open("rb") as file:
        metadata = parquet.read_metadata(file)
        schema = metadata.schema.to_arrow_schema()
        lists = [field.name for field in schema if _is_flat_list(field.type)]
        plain = [field.name for field in schema if not field.type.num_fields]
        keys = keys_among(lists, plain, reading)
        for key in filter(None, (keys.word, keys.tag)):
            if key not in lists:
                choices = ", ".join(map(shown, lists)) or "none"
                raise LineError(f"{shown(key)} is no column of lists; those are {choices}")
        if reading.tags:
            reading.tags.use_labels(_label_names(metadata, keys.tag))
        records = _records(file, metadata, [*filter(None, dict.fromkeys(keys))], reading.name)
        yield from read_word_lists(records, reading, keys)


def _is_flat_list(kind: Any) -> bool:
    return kind.num_fields == 1 and hasattr(kind, "value_type") and not kind.value_type.num_fields


def _label_names(metadata: Any, key: str | None) -> list[str]:
    """Those of the column's ClassLabel, which `datasets` wraps in a List, a Sequence or a list."""
    with suppress(KeyError, IndexError, TypeError, ValueError):
        feature = json.loads(metadata.metadata[b"huggingface"])["info"]["features"][key]
        label = feature[0] if isinstance(feature, list) else feature["feature"]
        return list(map(str, label["names"]))
    return []


def _records(file: IO[bytes], metadata: Any, keys: list[str], name: str) -> Iterator[Record]:
    parquet = import_extra("pyarrow.parquet", "parquet")
    paths = [metadata.schema.column(place).path for place in range(metadata.num_columns)]
    leaves = [place for place, path in enumerate(paths) if path.partition(".")[0] in keys]
    # As a dictionary, a word takes its memory once, however often the file repeats it.
    table = parquet.ParquetFile(file, read_dictionary=[paths[place] for place in leaves])
    rows = count(1)
    for group in range(metadata.num_row_groups):
        _check_size(metadata.row_group(group), leaves, group)
        for batch in table.iter_batches(_BATCH_ROWS, [group], keys, use_threads=False):
            columns = [_cells(batch.column(key)) for key in keys]
            for row in islice(rows, batch.num_rows):
                with located(place := f"{name}:{row}"):
                    yield Record(dict(zip(keys, map(next, columns), strict=True)), place)


def _check_size(group: Any, leaves: list[int], number: int) -> None:
    """pyarrow unpacks a row whole, so only the sizes that the file states can be checked first."""
    for column in map(group.column, leaves):
        if (
            column.num_values > MAX_ROW_GROUP_WORDS
            or column.total_uncompressed_size > MAX_ROW_GROUP_BYTES
        ):
            raise LineError(
                f"row group {number + 1} is over the limit of {MAX_ROW_GROUP_WORDS:,} words or "
                f"{MAX_ROW_GROUP_BYTES:,} bytes in a column; write the file with fewer or shorter "
                "rows in a group (row_group_size)"
            )


def _cells(column: Any) -> Iterator[Any]:
    """Each row's value. The items of a list come as strings, as the reader of JSON has them."""
    if not _is_flat_list(column.type):
        yield from (cell.as_py() for cell in column)
        return
    values = column.values
    spellings = values.dictionary.to_pylist() if hasattr(values, "dictionary") else None
    for cell in column:
        if not cell.is_valid:
            yield None
            continue
        check_sentence_length(len(cell))
        if spellings is None:
            yield [item if item is None else str(item) for item in cell.values.to_pylist()]
        else:
            yield [i if i is None else spellings[i] for i in cell.values.indices.to_pylist()]


@contextmanager
def _reported(name: str) -> Iterator[None]:
    pyarrow = import_extra("pyarrow", "parquet")
    try:
        with located(name):
            yield
    except (pyarrow.ArrowException, OSError, UnicodeError, IndexError) as error:
        cause = shown(str(error))
        raise InputError(f"{name}: unreadable Parquet ({cause}); fetch the file again") from error
