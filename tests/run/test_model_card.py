"""The README.md of a saved model: what it says, and that a user's edits survive."""

import json
import re
import shutil
from pathlib import Path

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from support import DATA

import ner
from cmvner.errors import InputError
from cmvner.scoring import score
from cmvner.settings import Settings
from cmvner.taggers.card import is_edited, write_card

CARD = Path("model/README.md")
CORPUS = "Ada\tB-PER\nBerg\tI-PER\nleft\tO\nOslo\tB-LOC\n.\tO\n\n" * 3


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def train(cli, tmp_path):
    (corpus := tmp_path / "names.tsv").write_text(CORPUS)

    def run(*more, seed=1, status=0):
        flags = ("--tagger", "perceptron", "--train_data", corpus, "--test_data", corpus)
        outcome = cli(*flags, "--ner_model_dir", CARD.parent, "--seed", seed, *more)
        assert outcome.status == status, outcome.err
        return outcome.err

    return run


def edit(note="Ask Ada before you use this."):
    CARD.write_text(text := f"{CARD.read_text()}\n{note}\n")
    return text


def first_call(card):
    return re.search("```python\n(.*?)```", card.read_text("utf-8"), re.DOTALL)[1]


def test_it_has_the_labels_settings_scores_and_a_call_but_no_path(
    train, tmp_path, monkeypatch, capsys
):
    (tmp_path / "places").write_text("Oslo\tLOC\n")
    train("--gazetteers", tmp_path / "places", "--language", "fi", seed=0)
    text = CARD.read_text()
    for line in ("- `seed`: `0`", "- `train_data`: `names.tsv`", "- `gazetteers`: `places`"):
        assert line in text.splitlines()
    assert "`I-PER`" in text and "| AP | `LOC` | 3 | 100.00 | 100.00 | 100.00 |" in text
    assert tmp_path.name not in text
    assert ModelCard(text).data.language == "fi"
    call = first_call(CARD)
    monkeypatch.chdir("model")
    exec(call, {})
    assert capsys.readouterr().out == "PER Ada Berg 0 8\nLOC Oslo 14 18\n"


@pytest.mark.parametrize("earlier", ["bert-model-1", "bilstm-1", "perceptron-1"])
def test_every_kind_of_earlier_model_gets_one_with_a_call(earlier, monkeypatch):
    shutil.copytree(DATA / "formats" / earlier, "model")
    tagger = ner.load("model")
    tagger.save("model")
    assert list(Path().rglob("README*")) == [CARD]
    assert all(f"`{label}`" in CARD.read_text() for label in tagger.labels)
    call = first_call(CARD)
    edit()
    monkeypatch.chdir("model")
    exec(call, {})


def test_a_users_text_stays_text():
    types = ["a|b", "`x``", "<img src=x>", "*a*[b](c)", "\\", "x\n# y"]
    tags = [f"B-{name}" for name in types]
    config = {"model_type": "bert", "max_seq_length": 8, "trained_with": {"language": "no"}}
    Path("config.json").write_text(json.dumps(config))
    run = Settings(bert_model="hf://maker/model@v2", test_data="a/\udcff<b>.tsv")
    write_card(Path(), tags, run, {"test": {"CMV": score([tags], [tags])}})
    assert not is_edited(Path("README.md"))

    card = ModelCard(Path("README.md").read_text())
    assert (card.data.language, card.data.base_model) == ("no", "maker/model")
    blocks = MarkdownIt().enable("table").parse(card.text)
    inline = [token for block in blocks for token in block.children or []]
    assert {token.type for token in inline} == {"text", "code_inline", "softbreak"}
    spans = {token.content for token in inline if token.type == "code_inline"}
    assert spans >= {text.replace("\n", "\\n") for text in (*tags, *types, "\\udcff<b>.tsv")}


def test_a_run_that_stops_in_scoring_has_saved_the_model_and_its_card(train, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ner, "score", stop)
        train(status=130)
    assert ner.load("model").labels and "## Scores" not in CARD.read_text()
    assert "moved" not in train() and "## Scores" in CARD.read_text()


def test_the_same_model_keeps_its_card(train):
    train()
    text = CARD.read_text()
    ner.load("model").save("model")
    assert CARD.read_text() == text
    text = edit()
    assert "moved" not in train() + train("--overwrite")
    ner.load("model").save("model")
    assert CARD.read_text() == text and list(Path().rglob("README*")) == [CARD]


def test_another_model_gets_a_new_card_beside_the_edited_ones(train):
    train()
    Path("model/README.md~").write_text("an editor's backup")
    edits = [edit("first")]
    assert "keeping it as README-edited-1.md" in train(seed=2)
    edits.append(edit("second"))
    train("--overwrite", seed=3)
    edits.append(edit("third"))
    ner.load(DATA / "formats" / "perceptron-1").save("model")
    train("--overwrite", seed=4)
    assert [file.read_text() for file in sorted(Path("model").glob("README-*"))] == edits
    assert "- `seed`: `4`" in CARD.read_text() and Path("model/README.md~").exists()


def test_the_readme_of_any_other_folder_is_not_taken_for_a_card(train):
    CARD.parent.mkdir()
    CARD.write_text("My project")
    assert "holds README.md" in train(status=2)
    with pytest.raises(InputError, match=r"holds README\.md"):
        ner.load(DATA / "formats" / "perceptron-1").save("model")
    assert list(CARD.parent.iterdir()) == [CARD] and CARD.read_text() == "My project"


def test_it_tells_of_renamed_types_and_of_model_labelled_data(cli):
    Path("silver.tsv").write_text(f"# labels = model-labelled\n{CORPUS}")
    flags = "--tagger", "perceptron", "--train_data", "silver.tsv", "--label_map", "LOC=place"
    assert cli(*flags, "--ner_model_dir", "model").status == 0
    lines = CARD.read_text().splitlines()
    assert "- `label_map`: `LOC=place`" in lines
    assert "The training file `silver.tsv` is model-labelled." in lines
