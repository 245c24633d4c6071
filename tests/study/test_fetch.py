"""Fetching, from folders and from a small hub that the tests serve themselves."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import corpus_path

from cmvner.study import fetch_data, fetch_models
from cmvner.study.fetch_data import Download, text_digest

COMMIT = "c0ffee" * 6 + "abcd"
FINER = "<HEADLINE>\t\t\n\t\t\nTurun\tB-ORG\tB-LOC\nyliopisto\tI-ORG\tO\n<\tO\tO"
TURKU = "Äänekoski\tB-LOC\n\n"


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A folder with a made-up Finnish corpus, which is pinned in place of the real one."""
    folder = tmp_path / "source"
    folder.mkdir()
    downloads = []
    for part in ("train", "dev", "test"):
        for name, text in ((f"finer.{part}", FINER), (f"turku-ner.{part}", TURKU)):
            (folder / name).write_text(text, encoding="utf-8")
            digest = hashlib.sha256(text.encode()).hexdigest()
            downloads.append(Download("Finnish", part, name, digest, (folder / name).as_uri()))
    monkeypatch.setattr(fetch_data, "downloads_of", lambda language: downloads)
    return folder


def test_finnish_is_the_outer_tags_without_section_lines_and_a_break_at_the_join(
    cli, source, tmp_path
):
    status, out, _ = cli("fetch", "data", "finnish", "--data_dir", tmp_path / "data")
    assert status == 0
    joined = (tmp_path / "data/finnish/dev.tsv").read_text(encoding="utf-8")
    assert joined == "Turun\tB-ORG\nyliopisto\tI-ORG\n<\tO\n\nÄänekoski\tB-LOC\n\n"
    assert "tokens 4, entities 2; NOT a corpus of Table 5.4" in out


def test_the_original_s_folders_keep_the_corpora_apart_and_a_user_s_own_file(cli, source, tmp_path):
    data = tmp_path / "data"
    (data / "turku-ner").mkdir(parents=True)
    (data / "turku-ner/test.tsv").write_text("mine\tO\n")
    assert cli("fetch", "data", "turku-ner", "--data_dir", data).status == 0
    assert (data / "turku-ner/dev.tsv").read_text(encoding="utf-8") == TURKU
    assert (data / "turku-ner/test.tsv").read_text() == "mine\tO\n"


def test_the_real_finer_in_the_original_s_folders(cli, tmp_path):
    command = "fetch", "data", "finer", "--data_dir", tmp_path, "--source", corpus_path(".")
    status, out, _ = cli(*command)
    assert status == 0
    words = [Path(path).read_bytes().count(b"\t") for path in out.splitlines()]
    assert words == [180_178, 13_564, 46_363, 180_178, 13_564, 49_752]


def test_basque_is_the_start_of_its_files_with_a_tenth_held_out(cli, tmp_path):
    (tmp_path / "source/basque").mkdir(parents=True)
    for name in ("basque/train.jsonl", "basque/test.jsonl"):
        later = b'{"idx": 0, "tags": ["O"], "tokens": ["gero"]}\n'
        (tmp_path / "source" / name).write_bytes(corpus_path(name).read_bytes() + later)
    command = "fetch", "data", "basque", "--data_dir", tmp_path, "--source", tmp_path / "source"
    status, out, _ = cli(*command)
    assert status == 0
    words = [Path(path).read_bytes().count(b"\t") for path in out.splitlines()]
    assert words == [40_282, 4_102, 15_351]
    assert cli(*command)[:2] == (0, out)


def test_what_is_there_is_checked_but_not_fetched_again(cli, source, tmp_path):
    command = ("fetch", "data", "finnish", "--data_dir", tmp_path / "data")
    assert "fetching" in cli(*command).err
    assert cli(*command)[::2] == (0, "")
    (tmp_path / "data/turku-ner.dev").write_text("mine\tO\n")
    status, _, err = cli(*command)
    assert status == 2
    assert "turku-ner.dev: differs" in err
    assert (tmp_path / "data/turku-ner.dev").read_text() == "mine\tO\n"


@pytest.mark.parametrize("content", [None, TURKU[:-4]], ids=["absent", "cut short"])
def test_a_bad_download_is_not_kept(cli, source, tmp_path, content):
    (source / "turku-ner.train").unlink()
    if content:
        (source / "turku-ner.train").write_text(content, encoding="utf-8")
    status, _, err = cli("fetch", "data", "finnish", "--data_dir", tmp_path / "data")
    assert status == 1
    assert ("checksum" if content else "could not be fetched") in err
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["finer.train"]


def test_a_checksum_holds_for_the_text_in_either_encoding():
    assert text_digest("Coruña".encode("latin-1")) == text_digest("Coruña".encode())
    assert text_digest("Coruña".encode()) != text_digest(b"Coruna")


def test_a_licensed_corpus_is_asked_for_by_its_paths(cli, tmp_path):
    status, _, err = cli("fetch", "data", "english", "--data_dir", tmp_path)
    assert status == 2
    assert str(tmp_path / "conll2003/eng.testb") in err


def test_an_unknown_name_is_refused(cli):
    status, _, err = cli("fetch", "models", "swedish")
    assert status == 2
    assert "s-mbert" in err


@pytest.mark.slow
def test_the_real_corpora_have_their_checksums_and_the_counts_of_the_thesis(cli, tmp_path):
    status, out, _ = cli("fetch", "data", "--data_dir", tmp_path, "--source", corpus_path("."))
    assert status == 0
    assert out.count(" set of Table 5.4") == 9
    assert "tokens 342,924, entities 27,026; the Finnish" in out


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files` as every model, with `server.checksums` where those are set."""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        files, name = self.server.files, self.path.rpartition("/")[2]
        self.server.paths.append(self.path)
        listing = {"id": "model", "sha": COMMIT, "siblings": [{"rfilename": f} for f in files]}
        body = json.dumps(listing).encode() if self.path.startswith("/api/") else files[name]
        self.send_response(200 if files else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", self.server.checksums.get(name, hashlib.sha256(body).hexdigest()))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        names = ("config.json", "vocab.txt", "tokenizer_config.json", "pytorch_model.bin")
        server.files = {name: name.encode() for name in (*names, "tf_model.h5")}
        server.checksums, server.paths = {}, []
        flags = ("--models_dir", tmp_path, "--source", f"http://127.0.0.1:{server.server_port}")
        server.fetch = lambda *models: cli("fetch", "models", *models, *flags)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("weights", ["model.safetensors", "tf_model.h5", "pytorch_model.bin"])
def test_a_model_folder_has_only_the_best_file_of_weights(hub, tmp_path, weights):
    if weights == "pytorch_model.bin":
        del hub.files["tf_model.h5"]
    hub.files[weights] = b"weights"
    status, _, err = hub.fetch("dutch")
    folder = tmp_path / "bert-base-dutch-cased"
    assert status == 0
    assert f"downloading GroNLP/bert-base-dutch-cased@v1 from 127.0.0.1 into {folder}" in err
    small = {"SOURCE", "config.json", "vocab.txt", "tokenizer_config.json"}
    assert {path.name for path in folder.iterdir()} == {weights, *small}
    assert (folder / weights).read_bytes() == b"weights"
    assert (
        folder / "SOURCE"
    ).read_text() == f"GroNLP/bert-base-dutch-cased@{COMMIT}\nrevision v1\n"
    assert hub.paths[0].endswith("/revision/v1")

    hub.paths.clear()
    assert hub.fetch("dutch").status == 0
    assert hub.paths == []


def test_a_later_bertje_is_not_taken_for_that_of_the_thesis(hub, cli, tmp_path):
    (tmp_path / "bert-base-dutch-cased").mkdir()
    (tmp_path / "bert-base-dutch-cased/SOURCE").write_text(
        f"GroNLP/bert-base-dutch-cased@{COMMIT}\n"
    )
    for outcome in (hub.fetch("dutch"), cli("--recipe", "dutch-cmv", "--models_dir", tmp_path)):
        assert outcome.status == 2
        assert "the thesis used revision v1; remove the folder" in outcome.err


def test_a_pinned_model_must_have_its_pinned_weights_and_the_rest_are_still_fetched(hub, tmp_path):
    status, _, err = hub.fetch("german", "finnish")
    assert status == 1
    assert "wrong checksum" in err
    assert hub.paths[0].endswith(fetch_models.PINS["google-bert/bert-base-german-cased"].commit)
    assert [path.name for path in tmp_path.iterdir()] == ["bert-base-finnish-cased-v1"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda hub: hub.checksums.update({"tf_model.h5": "0" * 64}), "wrong checksum"),
        (lambda hub: hub.files.pop("vocab.txt"), "no vocab.txt or tokenizer.json"),
        (lambda hub: hub.files.clear(), "could not be fetched"),
    ],
)
def test_a_model_that_cannot_be_had_whole_leaves_no_folder(hub, tmp_path, fault, message):
    fault(hub)
    status, _, err = hub.fetch("spanish")
    assert status == 1
    assert message in err
    assert list(tmp_path.iterdir()) == []
