"""A run on an annotation tool's export scores what `predict` would find."""

import json
import re
from unicodedata import normalize

import pytest

import conlleval
import ner
from cmvner.serving.app import create_app

PEOPLE, TOWNS = ["박하윤", "최도현", "정서진"], ["대전", "울산", "춘천"]
KOREAN = [f"[{person}]은 [{town}]에서 일한다." for person in PEOPLE for town in TOWNS]
ENGLISH = ["[Ada] left [Oslo] today.", "We saw [Oslo] and [Ada] there."] * 3


def records(marked):
    for text in marked:
        found = enumerate(re.finditer(r"\[.*?\]", text))
        label = [[m.start() - 2 * n, m.end() - 2 * n - 2, "X"] for n, m in found]
        yield {"text": re.sub(r"[][]", "", text), "label": label}


@pytest.fixture
def export(tmp_path):
    def write(name, marked):
        (tmp_path / name).write_text("".join(json.dumps(each) + "\n" for each in records(marked)))
        return tmp_path / name

    return write


def counts_of(scores):
    return scores.gold, scores.found, scores.correct


def reached(tagger, marked):
    """The same counts, from the offsets that `tag` gives."""
    gold = {(n, *each[:2]) for n, record in enumerate(records(marked)) for each in record["label"]}
    tagged = tagger.tag_many(record["text"] for record in records(marked))
    found = {(n, each.start, each.end) for n, entities in enumerate(tagged) for each in entities}
    return len(gold), len(found), len(gold & found)


@pytest.mark.parametrize(
    ("train", "test", "correct"),
    [
        (KOREAN, KOREAN, 18),
        (KOREAN, ["[박하윤]이 [대전]에서 일한다.", "[대전][울산]에서 일한다."], 1),
        (ENGLISH, ["[Ada] left [Oslo]based today.", "[Ada] left [Oslo! Ada] left."], 2),
        (["הוא גר ב[חיפה] היום.", "היא נסעה ל[ברלין] היום."] * 3, ["הוא גר ב[ברלין] היום."], 1),
    ],
)
def test_scores_and_files_count_what_predict_reaches(
    cli, capsys, export, tmp_path, train, test, correct
):
    data = {"train_data": export("train", train), "test_data": export("test", test)}
    tagger, scores, _ = ner.train(tagger="perceptron", output_dir=tmp_path, **data)
    [of] = scores["test"].values()
    assert counts_of(of) == reached(tagger, test) and of.correct == correct
    [file] = tmp_path.glob("output/*.tsv")
    conlleval.main([str(file)])
    assert f"{of.gold} phrases; found: {of.found} phrases; correct: {correct}" in (
        capsys.readouterr().out
    )
    seen = json.loads(cli("errors", file, "--train_data", data["train_data"], "--json").out)["seen"]
    assert seen["correct"] == correct


def test_a_saved_model_splits_as_it_was_trained_to(cli, export, tmp_path):
    data, folder = export("data", KOREAN), tmp_path / "korean"
    cli("--tagger", "perceptron", "--train_data", data, "--ner_model_dir", folder,
        "--output_dir", tmp_path)  # fmt: skip
    tagged = cli("predict", "--ner_model_dir", folder, "--test_data", data, "--format", "jsonl")
    found = [[e["text"] for e in json.loads(line)["entities"]] for line in tagged.out.splitlines()]
    assert found == [[person, town] for person in PEOPLE for town in TOWNS]
    again = ner.train(use_ner_model=True, ner_model_dir=folder, test_data=export("one", KOREAN[:1]))
    assert [of.f1 for of in again.scores["test"].values()] == [1]

    tagger, text = ner.load(folder), "박하윤은 대전에서 일한다."
    apart = normalize("NFD", text)
    assert [normalize("NFC", apart[e.start : e.end]) for e in tagger.tag(apart)] == found[0]
    client = create_app(tagger).test_client()
    [answer] = client.post("/tag", json={"documents": [text]}).json["documents"]
    assert [entity["text"] for entity in answer["entities"]] == found[0]
    assert client.get("/", query_string={"text": text}).text.startswith("박하윤\tB-X\n은\tO\n")


def test_texts_in_memory_and_development_data_teach_affixes_too():
    texts = {"train_data": ENGLISH, "dev_data": KOREAN, "test_data": KOREAN}
    data = {flag: list(records(marked)) for flag, marked in texts.items()}
    assert "suffixes" not in ner.train(tagger="perceptron", **data).tagger.trained_with
    tagger, scores, _ = ner.train(tagger="perceptron", train_on_dev=True, **data)
    assert tagger.trained_with["suffixes"] == ["에서", "은"]
    assert [of.f1 for of in scores["test"].values()] == [1]


def test_a_model_that_has_learnt_emoji_tags_them():
    marked = ["We love [🍕] a lot.", "They ate [🍕] today."] * 3
    tagger = ner.train(tagger="perceptron", train_data=list(records(marked))).tagger
    assert [entity.text for entity in tagger.tag("We love 🍕 a lot.")] == ["🍕"]


def test_predict_splits_webannos_tokens_as_the_run_did(cli, tmp_path):
    (export := tmp_path / "a.tsv").write_text(
        "#FORMAT=WebAnno TSV 3.3\n#T_SP=webanno.custom.Name|kind\n\n\n#Text=Oslo-Nord won\n"
        "1-1\t0-9\tOslo-Nord\t_\n1-1.1\t0-4\tOslo\tLOC\n1-2\t10-13\twon\t_\n"
    )
    ner.train(tagger="perceptron", train_data=export, ner_model_dir=tmp_path / "m")
    out = cli("predict", "--ner_model_dir", tmp_path / "m", "--test_data", export).out
    assert out.split() == ["Oslo", "B-LOC", "-Nord", "O", "won", "O"]
