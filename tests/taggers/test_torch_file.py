"""Files that torch.save wrote load without PyTorch, and no others do any harm."""

import io
import pickle
import random
import struct
import sys
import tracemalloc
import zipfile
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from cmvner.errors import InputError
from cmvner.taggers.torch_file import MOST_OPCODES, read_torch_file

FOLDER = Path(__file__).parents[1] / "data" / "torch"
FILES = [FOLDER / f"{kind}-{protocol}.pt" for kind in ("zip", "legacy") for protocol in (2, 4)]


def write_zip(folder, pickled, compression=zipfile.ZIP_STORED):
    """A file with this pickle, and a storage "0" of 1,000 floats."""
    with zipfile.ZipFile(folder / "made.pt", "w", compression) as archive:
        archive.writestr("made/data.pkl", pickled)
        archive.writestr("made/data/0", np.arange(1000, dtype="<f4").tobytes())
    return folder / "made.pt"


def opcodes_of(value):
    return pickle.dumps(value, 2)[2:-1]


def tensor(offset, shape, strides):
    storage = b"(%bctorch\nFloatStorage\n%b%b%btQ" % tuple(
        map(opcodes_of, ("storage", "0", "cpu", 1000))
    )
    layout = b"".join(map(opcodes_of, (offset, shape, strides)))
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + layout + b"tR"


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_reads_what_torch_wrote(file):
    saved = read_torch_file(file)
    numbers = np.arange(24) / 4 - 2
    expected = {
        "matrix": ("float32", numbers.reshape(4, 6)),
        "view": ("float32", numbers.reshape(4, 6)[1:, 2::2].T),
        "half": ("float16", numbers),
        "bfloat": ("bfloat16", numbers),
        "positions": ("int64", np.arange(5)[None]),
        "scalar": ("float32", np.array(1.5)),
        "empty": ("float32", np.zeros((0, 3))),
        "parameter": ("float32", np.ones(2)),
    }
    for name, (dtype, values) in expected.items():
        assert saved[name].dtype.name == dtype
        np.testing.assert_array_equal(saved[name].astype(values.dtype), values, strict=True)
    assert {name: array.shape for name, array in saved["state_dict"].items()} == {
        "weight": (1, 2),
        "bias": (1,),
    }
    assert saved["plain"] == [None, True, -3, 2**40, 0.1, "ä", "ä".encode(), (1, 2), {7: []}]


@pytest.mark.parametrize("protocol", [2, 4])
def test_flairs_dictionary_keeps_its_attributes(tmp_path, monkeypatch, protocol):
    kind = type("Dictionary", (), {"__module__": "flair.data"})
    dictionary = kind()
    dictionary.idx2item = [b"<unk>", "ñ".encode()]
    dictionary.item2idx_not_encoded = defaultdict(int, {"ñ": 1})
    with monkeypatch.context() as patch:
        for module in ("flair", "flair.data"):
            patch.setitem(sys.modules, module, SimpleNamespace(Dictionary=kind))
        file = write_zip(tmp_path, pickle.dumps(dictionary, protocol))
    assert vars(read_torch_file(file)) == vars(dictionary)


def test_other_names_are_refused_and_not_called(tmp_path):
    call = b"cos\nmkdir\n" + opcodes_of((str(tmp_path / "made"),)) + b"R."
    with pytest.raises(InputError, match=r"made.pt: holds a 'os.mkdir'.*state_dict"):
        read_torch_file(write_zip(tmp_path, call))
    assert not (tmp_path / "made").exists()


def test_a_module_that_a_file_names_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "named_by_file.py").write_text("Model = dict")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"holds a 'named_by_file\.Model'"):
        read_torch_file(write_zip(tmp_path, b"cnamed_by_file\nModel\n)R."))
    assert "named_by_file" not in sys.modules


def test_a_tensor_may_end_where_its_storage_does(tmp_path):
    file = write_zip(tmp_path, tensor(994, (2, 2), (4, 1)) + b".")
    assert read_torch_file(file).tolist() == [[994, 995], [998, 999]]


REFUSED = {
    "offset": (tensor(995, (2, 2), (4, 1)), "larger than its storage"),
    "stride": (tensor(0, (2,), (1000,)), "larger than its storage"),
    "one number repeated": (tensor(0, (10**5, 10**5), (0, 0)), "larger than its storage"),
    "negative stride": (tensor(0, (2,), (-1,)), "impossible shape"),
    "negative offset": (tensor(-1, (2,), (1,)), "impossible shape"),
    "one tensor repeated": (
        tensor(0, (1000,), (1,)) + b"q\x01}(%bu" % b"".join(b"K%ch\x01" % n for n in range(99)),
        "times its size",
    ),
    "one text repeated": (
        opcodes_of(("x" * 9999, "")) + b"q\x00" + b"c_codecs\nencode\nh\x00R" * 99,
        "times its size",
    ),
    "long bytes": (b"\x8e" + struct.pack("<Q", 2**33), "expected 8589934592 bytes"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refuses_what_the_file_does_not_hold(tmp_path, case):
    pickled, reason = REFUSED[case]
    with pytest.raises(InputError, match=reason):
        read_torch_file(write_zip(tmp_path, pickled + b"."))


def test_refuses_an_endless_pickle_and_a_compressed_archive(tmp_path):
    with pytest.raises(InputError, match="opcodes"):
        read_torch_file(write_zip(tmp_path, b"]" * MOST_OPCODES + b"."))
    with pytest.raises(InputError, match="compressed"):
        read_torch_file(write_zip(tmp_path, b"N.", zipfile.ZIP_DEFLATED))


def test_a_far_memo_index_takes_no_memory(tmp_path):
    file = write_zip(tmp_path, b"K\x07r" + struct.pack("<I", 2**27) + b".")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="memo index"):
            read_torch_file(file)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore:.*invalid escape sequence")
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_every_mutation_loads_or_is_refused(tmp_path, file):
    rng, original, outcomes = random.Random(file.name), file.read_bytes(), set()
    for index in range(300):
        content = io.BytesIO(original)
        for _ in range(rng.randint(1, 3)):
            content.seek(rng.randrange(len(original)))
            elsewhere = original[rng.randrange(len(original)) :][:9]
            content.write(rng.choice([rng.randbytes(1), b"\xff" * 4, b"\0", elsewhere]))
        if rng.random() < 0.1:
            content.truncate(rng.randrange(len(original)))
        mutated = tmp_path / f"{index}.pt"
        mutated.write_bytes(content.getvalue())
        try:
            saved = read_torch_file(mutated)
        except InputError as error:
            assert str(error).startswith(f"{mutated}: ") and "\n" not in str(error)
            outcomes.add("refused")
        else:
            values = saved.values() if isinstance(saved, dict) else ()
            arrays = [value for value in values if isinstance(value, np.ndarray)]
            assert all(len(array.tobytes()) < len(original) for array in arrays)
            outcomes.add("loaded")
    assert outcomes == {"loaded", "refused"}
