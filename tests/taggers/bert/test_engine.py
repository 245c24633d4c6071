"""`--engine openvino`."""

import os
import shutil
import subprocess
import sys

import pytest
from support import DATA, REFERENCE, ROOT, TEST

import common
import ner
from cmvner.errors import InputError
from cmvner.util.locks import lock_file

MODEL = REFERENCE / "ner-model"
CRF_MODEL = DATA / "formats" / "bert-model-1"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "cmv-ner"


@pytest.fixture(scope="module")
def sentences():
    return common.read_conll(TEST)[0][:40]


def words_of(tagger, sentences, method=None):
    return [word for sentence in tagger.tag_document(sentences, method) for word in sentence]


@pytest.mark.parametrize("model", ["original", "crf", "roberta"])
def test_it_gives_tensorflows_answers(model, sentences, tiny_roberta):
    folder = {"original": MODEL, "crf": CRF_MODEL, "roberta": tiny_roberta}[model]
    taggers = ner.load(folder, engine="openvino"), ner.load(folder)
    for method in ("CMV", "Single"):  # Single's windows share rows.
        ours, expected = (words_of(tagger, sentences, method) for tagger in taggers)
        assert [(w.tag, w.votes) for w in ours] == [(w.tag, w.votes) for w in expected]
        confidences = [word.confidence for word in expected]
        assert [word.confidence for word in ours] == pytest.approx(confidences, abs=1e-4)


@pytest.mark.parametrize("engine", ["tensorflow", "openvino"])
@pytest.mark.slow
def test_bfloat16_keeps_nearly_every_tag(engine, reference_tagger):
    sentences = common.read_conll(TEST)[0]
    ours = words_of(ner.load(MODEL, 0, precision="bfloat16", engine=engine), sentences)
    pairs = zip(ours, words_of(reference_tagger, sentences), strict=True)
    assert sum(one.tag == other.tag for one, other in pairs) >= 0.997 * len(ours)


def test_a_model_is_converted_once_and_known_by_its_weights(cache, tmp_path, capsys, sentences):
    first = ner.load(CRF_MODEL, engine="openvino")
    assert "converting" in capsys.readouterr().err
    moved = shutil.copytree(CRF_MODEL, tmp_path / "moved")
    ner.load(moved, engine="openvino", precision="bfloat16")
    assert "converting" not in capsys.readouterr().err

    weights = (moved / "model.safetensors").read_bytes()
    (moved / "model.safetensors").write_bytes(weights[:-4] + bytes(4))
    ner.load(moved, engine="openvino")
    assert len([*cache.glob("*/model.xml")]) == 2

    first.save(tmp_path / "saved")
    again = ner.load(tmp_path / "saved", engine="openvino")
    assert words_of(again, sentences) == words_of(first, sentences)


def test_the_cache_is_private_and_so_becomes_an_older_one(cache):
    for _ in ("new", "older"):
        ner.load(CRF_MODEL, engine="openvino")
        assert cache.stat().st_mode & 0o777 == 0o700
        cache.chmod(0o755)


def test_any_load_clears_what_stopped_conversions_left(cache):
    ner.load(CRF_MODEL, engine="openvino")
    kept = [".live.partial", ".live.partial.lock", ".live.partial.00ff"]
    for name in (".dead.partial", ".dead.partial.00ff", ".dead.previous", kept[0], kept[2]):
        (cache / name).mkdir()
        (cache / name / "model.onnx").touch()
    (cache / ".dead.partial.lock").touch()
    os.utime(cache / ".dead.partial.00ff", (0, 0))
    with lock_file(cache / ".live.partial.lock"):
        ner.load(CRF_MODEL, engine="openvino")
        assert {path.name for path in cache.glob(".*")} == set(kept)


def test_a_damaged_cache_is_named_and_its_cure_works(cache):
    ner.load(CRF_MODEL, engine="openvino")
    [weights] = cache.glob("*/model.bin")
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(InputError, match=f"{weights.parent}: .*remove that folder"):
        ner.load(CRF_MODEL, engine="openvino")
    shutil.rmtree(weights.parent)
    assert ner.load(CRF_MODEL, engine="openvino").labels


def test_it_imports_no_tensorflow_or_telemetry_and_opens_no_socket():
    program = f"""
import sys

def refuse(event, arguments):
    if event.startswith("socket.") and event != "socket.__new__" or event == "os.fork":
        print("attempted", event)
        raise PermissionError(event)

sys.addaudithook(refuse)
import ner
ner.main(["predict", "--ner_model_dir", {str(MODEL)!r}, "--engine", "openvino"])
print([name for name in ("tensorflow", "keras", "openvino_telemetry") if sys.modules.get(name)])
"""
    done = subprocess.run(
        [sys.executable, "-c", program], input="Ada sang.", capture_output=True, text=True, cwd=ROOT
    )
    assert done.stdout.startswith("Ada\t") and done.stdout.endswith("\n[]\n"), done.stderr
    assert "attempted" not in done.stdout


def test_ctrl_c_works_after_several_models_have_gone():
    program = f"""
import gc, signal, ner
taggers = [ner.load({str(CRF_MODEL)!r}, engine="openvino") for _ in range(3)]
while taggers:
    del taggers[0]
    gc.collect()
signal.signal(signal.SIGINT, lambda *_: print("handled"))
signal.raise_signal(signal.SIGINT)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)
    assert (done.returncode, done.stdout) == (0, "handled\n")


def test_without_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    outcome = cli("predict", "--ner_model_dir", MODEL, "--test_data", TEST, "--engine", "openvino")
    assert outcome.status == 2 and 'pip install -e ".[engine]"' in outcome.err


def test_other_kinds_and_unknown_names(capsys):
    ner.load(DATA / "formats" / "perceptron-1", engine="openvino", precision="float32")
    notices = capsys.readouterr().err
    assert "--engine means nothing" in notices and "--precision" not in notices
    with pytest.raises(InputError, match='no precision "bf16"; choose from float32'):
        ner.load(MODEL, precision="bf16")
    with pytest.raises(InputError, match="openvino has no float16; give --precision bfloat16"):
        ner.load(MODEL, precision="float16", engine="openvino")
