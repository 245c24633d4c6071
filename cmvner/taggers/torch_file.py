"""Reading what `torch.save` wrote, without PyTorch and without running anything from the file.

Such a file is a pickle, and the storages that its tensors are views of. Python's own unpickler
can be held to a few names, but a few bytes still make it allocate gigabytes or hash for ever.
So `pickletools` parses the opcodes, and those that saved models need are carried out here.
"""

import io
import math
import mmap
import pickletools
import struct
import zipfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cmvner.errors import InputError
from cmvner.util.files import StrPath, require_file

STORAGE_TYPES = {
    "torch.FloatStorage": "float32",
    "torch.HalfStorage": "float16",
    "torch.BFloat16Storage": "bfloat16",
    "torch.LongStorage": "int64",
}
LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
# A large BERT takes about 20,000, and Flair's dictionary a dozen for each character.
MOST_OPCODES = 1_000_000
# Tied weights share a storage, so the tensors may add up to a few times the file's size.
MOST_GROWTH = 4

LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINBYTES", "SHORT_BINBYTES"),
}
CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
# How many values an opcode takes from the stack. Others that take some take all since the mark.
OPERANDS = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2}

Opcodes = list[tuple[str, Any]]
# The bytes of the storage with this key, or None while its place is unknown.
FindStorage = Callable[[str, np.dtype], memoryview | None]


class FlairDictionary:
    """The attributes of a `flair.data.Dictionary`, unchecked, and none of its methods."""

    idx2item: list[bytes]


class Storage(NamedTuple):
    content: memoryview | None
    dtype: np.dtype


def read_torch_file(path: StrPath) -> Any:
    """The saved object. Its tensors are read-only NumPy arrays, which map the file."""
    require_file(path, "a PyTorch file")
    try:
        with Path(path).open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if mapped[:2] == b"PK":
                return _read_zip(zipfile.ZipFile(file), mapped)
            return _read_legacy(mapped)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # Damage shows as almost any error of zipfile or of an opcode.
        raise InputError(
            f"{path}: damaged, incomplete or not written by torch.save ({error!s:.100}); "
            "fetch or copy it again"
        ) from error


def dtype_named(name: str) -> np.dtype:
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401 (it teaches NumPy that name, and takes half a second)
    return np.dtype(name)


def _read_zip(archive: zipfile.ZipFile, mapped: mmap.mmap) -> Any:
    """PyTorch 1.6 and later: ROOT/data.pkl, and each storage as ROOT/data/KEY."""
    root = archive.namelist()[0].partition("/")[0]

    def member(name: str) -> memoryview:
        entry = archive.getinfo(f"{root}/{name}")
        if entry.compress_type != zipfile.ZIP_STORED:
            raise InputError("is a compressed archive; give the file as torch.save wrote it")
        # An entry's header has 30 bytes, and ends with the lengths of two fields that follow it.
        fields = struct.unpack_from("<HH", mapped, entry.header_offset + 26)
        return _part(mapped, entry.header_offset + 30 + sum(fields), entry.file_size)

    if f"{root}/byteorder" in archive.namelist() and member("byteorder") != b"little":
        raise ValueError("its numbers are not little-endian")
    opcodes = _parse(io.BytesIO(member("data.pkl")))
    return Unpickler(len(mapped), lambda key, _: member(f"data/{key}")).run(opcodes)


def _read_legacy(mapped: mmap.mmap) -> Any:
    """Five pickles in a row, and then each storage after its number of elements."""
    dtypes: dict[str, np.dtype] = {}

    def survey(opcodes: Opcodes) -> Any:
        return Unpickler(len(mapped), dtypes.__setitem__).run(opcodes)

    if survey(_parse(mapped)) != LEGACY_MAGIC:
        raise ValueError("it is another kind of pickle")
    _version, _system, saved, keys = (_parse(mapped) for _ in range(4))
    survey(saved)  # Only the object tells how wide each storage's elements are.
    contents, start = {}, mapped.tell()
    for key in map(_as_key, survey(keys)):
        size = struct.unpack_from("<Q", mapped, start)[0] * dtypes[key].itemsize
        contents[key] = _part(mapped, start + 8, size)
        start += 8 + size
    return Unpickler(len(mapped), lambda key, _: contents[key]).run(saved)


def _part(mapped: mmap.mmap, start: int, size: int) -> memoryview:
    if not 0 <= start <= len(mapped) - size:
        raise ValueError("a storage ends after the file does")
    return memoryview(mapped)[start : start + size]


def _parse(stream: Any) -> Opcodes:
    parsed = islice(pickletools.genops(stream), MOST_OPCODES)
    opcodes = [(opcode.name, argument) for opcode, argument, _ in parsed]
    if opcodes[-1][0] != "STOP":
        raise ValueError(f"its pickle has over {MOST_OPCODES:,} opcodes")
    return opcodes


def _as_key(key: Any) -> Any:
    """Hashing a tuple that holds another twice, and so on down, would never end."""
    if not isinstance(key, str | bytes | int):
        raise ValueError("a key is neither text nor a number")
    return key


class Unpickler:
    """Pickle's stack machine, for plain data and a fixed table of names."""

    def __init__(self, file_size: int, find_storage: FindStorage) -> None:
        self._find_storage = find_storage
        self._bytes_left = MOST_GROWTH * file_size
        self._names: dict[str, Any] = {
            **STORAGE_TYPES,
            "torch._utils._rebuild_tensor_v2": _tensor,
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
            "collections.OrderedDict": lambda: {},
            "flair.data.Dictionary": FlairDictionary,
            # A Dictionary that has been used holds a defaultdict(int).
            "collections.defaultdict": lambda _: {},
            "builtins.int": None,
            "__builtin__.long": None,
            "_codecs.encode": self._bytes,  # how protocol 2 spells bytes
        }

    def run(self, opcodes: Opcodes) -> Any:
        stack: list[Any] = []
        marks: list[int] = []
        memo: dict[int, Any] = {}

        def take(opcode: str) -> list[Any]:
            start = -OPERANDS[opcode] if opcode in OPERANDS else marks.pop()
            taken, stack[start:] = stack[start:], []
            return taken

        for opcode, argument in opcodes:
            match opcode:
                case "PROTO" | "FRAME" | "STOP":
                    pass
                case _ if opcode in LITERALS or opcode in CONSTANTS:
                    stack.append(CONSTANTS.get(opcode, argument))
                case "MARK":
                    marks.append(len(stack))
                case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                    memo[len(memo) if argument is None else argument] = stack[-1]
                case "BINGET" | "LONG_BINGET":
                    stack.append(memo[argument])
                case "EMPTY_LIST" | "EMPTY_DICT":
                    stack.append([] if opcode == "EMPTY_LIST" else {})
                case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                    stack.append(tuple(take(opcode)))
                case "APPEND" | "APPENDS":
                    items = take(opcode)
                    list.extend(stack[-1], items)
                case "SETITEM" | "SETITEMS":
                    items = take(opcode)
                    self._spend(sum(i.nbytes for i in items if isinstance(i, np.ndarray)))
                    dict.update(stack[-1], zip(map(_as_key, items[::2]), items[1::2], strict=True))
                case "GLOBAL":
                    stack.append(self._named(*argument.split(" ", 1)))
                case "STACK_GLOBAL":
                    stack[-2:] = [self._named(*stack[-2:])]
                case "REDUCE" | "NEWOBJ":
                    function, arguments = stack[-2:]
                    stack[-2:] = [function(*arguments[:8])]
                case "BUILD":
                    state = stack.pop()  # That of a state_dict is only its layers' versions.
                    if isinstance(stack[-1], FlairDictionary):
                        stack[-1].__dict__ = state
                case "BINPERSID":
                    stack.append(self._storage(*stack.pop()[:6]))
                case _:
                    raise ValueError(f"its pickle has the opcode {opcode}")
        (saved,) = stack
        return saved

    def _named(self, module: str, name: str) -> Any:
        dotted = ".".join((module, name))
        if dotted not in self._names:
            raise InputError(
                f"holds a {dotted[:80]!r}, which is not read, since loading never runs code from "
                "a file; save only the weights, with torch.save(model.float().state_dict(), FILE)"
            )
        return self._names[dotted]

    def _storage(
        self, _tag: str, kind: Any, key: Any, _device: str, _length: int, view: Any = None
    ) -> Storage:
        if kind not in STORAGE_TYPES.values() or view is not None:
            raise ValueError("a storage is of no known kind")
        dtype = dtype_named(kind)
        return Storage(self._find_storage(_as_key(key), dtype), dtype)

    def _bytes(self, text: str, _encoding: str) -> bytes:
        self._spend(len(text))
        return text.encode("latin-1")

    def _spend(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise ValueError(f"its content would take over {MOST_GROWTH} times its size")


def _tensor(
    storage: Storage, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any
) -> np.ndarray | None:
    """The offset and the strides count elements."""
    if not isinstance(storage, Storage):
        raise ValueError("a tensor has no storage")
    if storage.content is None:
        return None
    if len(shape) > 8 or not all(type(n) is int and n >= 0 for n in (offset, *shape, *strides)):
        raise ValueError("a tensor has an impossible shape")
    width, count = storage.dtype.itemsize, math.prod(shape)
    last = offset + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
    if count and max(count, last + 1) * width > len(storage.content):
        raise ValueError("a tensor is larger than its storage")
    byte_strides = [stride * width for stride in strides]
    return np.ndarray(shape, storage.dtype, storage.content, offset * width, byte_strides)
