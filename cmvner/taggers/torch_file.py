"""Reading what `torch.save` wrote, without PyTorch and without running anything from the file.

Such a file holds a pickle, and the storages that its tensors are views of.
"""

import io
import math
import mmap
import pickle
import pickletools
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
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

# From a storage's key and dtype to its bytes, or to None while their place is unknown.
FindStorage = Callable[[str, np.dtype], memoryview | None]


class Storage(NamedTuple):
    content: memoryview | None
    dtype: str  # A pickle could alter NumPy's own dtype object, so it gets only the name.


def read_torch_file(path: StrPath) -> Any:
    """The saved object. Its tensors are read-only NumPy arrays, which map the file."""
    require_file(path, "a PyTorch file")
    try:
        with Path(path).open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            is_zip = mapped[:2] == b"PK"
            saved = _read_zip(zipfile.ZipFile(file), mapped) if is_zip else _read_legacy(mapped)
        _check_total_size(saved, len(mapped))
        return saved
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # Damage shows as almost any error of zipfile or pickle.
        raise InputError(
            f"{path}: damaged, incomplete or not written by torch.save ({error!s:.100}); "
            "fetch or copy it again"
        ) from error


def dtype_named(name: str) -> np.dtype:
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401 (it teaches NumPy that name, and takes half a second)
    return np.dtype(name)


def _read_zip(archive: zipfile.ZipFile, mapped: mmap.mmap) -> Any:
    """PyTorch 1.6 and later write ROOT/data.pkl, and each storage as ROOT/data/KEY."""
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
    saved = _next_pickle(io.BytesIO(member("data.pkl")))
    return WeightsUnpickler(saved, lambda key, _: member(f"data/{key}")).load()


def _read_legacy(mapped: mmap.mmap) -> Any:
    """Earlier releases write five pickles, and then each storage after its number of elements."""
    dtypes: dict[str, np.dtype] = {}

    def load_without_tensors(pickled: bytes) -> Any:
        return WeightsUnpickler(pickled, dtypes.__setitem__).load()

    if load_without_tensors(_next_pickle(mapped)) != LEGACY_MAGIC:
        raise ValueError("it is another kind of pickle")
    _version, _system, saved, keys = (_next_pickle(mapped) for _ in range(4))
    load_without_tensors(saved)  # Only the object tells how wide each storage's elements are.
    contents, start = {}, mapped.tell()
    for key in load_without_tensors(keys):
        size = struct.unpack_from("<Q", mapped, start)[0] * dtypes[key].itemsize
        contents[key] = _part(mapped, start + 8, size)
        start += 8 + size
    return WeightsUnpickler(saved, lambda key, _: contents[key]).load()


def _check_total_size(saved: Any, file_size: int) -> None:
    """Each tensor will be copied, and many may be views of one. Flair's are in "state_dict"."""
    for tensors in (saved, saved.get("state_dict")) if isinstance(saved, dict) else ():
        values = tensors.values() if isinstance(tensors, dict) else ()
        if sum(v.nbytes for v in values if isinstance(v, np.ndarray)) > MOST_GROWTH * file_size:
            raise ValueError(f"its tensors would take over {MOST_GROWTH} times its size")


def _part(mapped: mmap.mmap, start: int, size: int) -> memoryview:
    if not 0 <= start <= len(mapped) - size:
        raise ValueError("a storage ends after the file does")
    return memoryview(mapped)[start : start + size]


def _next_pickle(stream: Any) -> bytes:
    """Check it first: an unpickler allocates whatever a damaged length or memo index asks for."""
    start = stream.tell()
    for count, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
        if count >= MOST_OPCODES:
            raise ValueError(f"its pickle has over {MOST_OPCODES:,} opcodes")
        if opcode.name.endswith("PUT") and int(argument or 0) > count:
            raise ValueError("its pickle has an impossible memo index")
    size = stream.tell() - start
    stream.seek(start)
    return stream.read(size)


class WeightsUnpickler(pickle.Unpickler):
    """Gives a pickle our own stand-ins for a few names, and never imports what it names."""

    def __init__(self, pickled: bytes, find_storage: FindStorage) -> None:
        super().__init__(io.BytesIO(pickled))
        self._find_storage = find_storage
        self._bytes_left = MOST_GROWTH * len(pickled)

    def find_class(self, module: str, name: str) -> Any:
        # A pickle can set attributes of what it gets, so these functions are made anew each time.
        stand_ins: dict[Any, Any] = {
            **STORAGE_TYPES,
            "torch._utils._rebuild_tensor_v2": lambda *arguments: _tensor(*arguments[:4]),
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
            "collections.OrderedDict": lambda: OrderedDict(),
            "flair.data.Dictionary": SimpleNamespace,
            # A Dictionary that has been used holds a defaultdict(int).
            "collections.defaultdict": lambda _: {},
            "builtins.int": None,
            "__builtin__.long": None,
            "_codecs.encode": lambda text, _: self._encode(text),
        }
        dotted = f"{module}.{name}"
        if dotted not in stand_ins:
            raise InputError(
                f"holds a {dotted[:80]!r}, which is not read, since loading never runs code from "
                "a file; save only the weights, with torch.save(model.float().state_dict(), FILE)"
            )
        return stand_ins[dotted]

    def persistent_load(self, reference: Any) -> Storage:
        _tag, dtype, key, _device, _length, *view = reference
        if dtype not in STORAGE_TYPES.values() or any(view):
            raise ValueError("a storage is of no known kind")
        return Storage(self._find_storage(key, dtype_named(dtype)), dtype)

    def _encode(self, text: str) -> bytes:
        """Protocol 2 stores bytes as text, which a pickle could have copied over and over."""
        self._bytes_left -= len(text)
        if self._bytes_left < 0:
            raise ValueError(f"its texts would take over {MOST_GROWTH} times its size")
        return str.encode(text, "latin-1")


def _tensor(
    storage: Storage, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]
) -> np.ndarray | None:
    """The offset and the strides count elements."""
    if not isinstance(storage, Storage):
        raise ValueError("a tensor has no storage")
    if storage.content is None:
        return None
    if len(shape) > 8 or not all(type(n) is int and n >= 0 for n in (offset, *shape, *strides)):
        raise ValueError("a tensor has an impossible shape")
    dtype = dtype_named(storage.dtype)
    width, count = dtype.itemsize, math.prod(shape)
    last = offset + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
    if count and max(count, last + 1) * width > len(storage.content):
        raise ValueError("a tensor is larger than its storage")
    byte_strides = [stride * width for stride in strides]
    return np.ndarray(shape, dtype, storage.content, offset * width, byte_strides)
