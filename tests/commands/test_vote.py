import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rule_tagger import RuleTagger, run_with
from support import REFERENCE

import conlleval
from cmvner.commands import predict
from cmvner.corpus.prediction_alignment import align
from cmvner.corpus.predictions import Dialect, parse_predictions
from cmvner.corpus.reading import read_corpus
from cmvner.scoring import ensemble


@pytest.fixture
def vote(cli, tmp_path, monkeypatch):
    """Write the texts to the files 1, 2, ... and vote on them."""
    monkeypatch.chdir(tmp_path)

    def run(texts, *flags):
        for number, text in enumerate(texts, start=1):
            (tmp_path / str(number)).write_text(text, encoding="utf-8")
        return cli("vote", *range(1, len(texts) + 1), *flags)

    return run


ONE_WORD = ["w B-PER 0.4", "w B-PER 0.4", "w B-LOC 0.3", "w B-LOC 0.6", "w B-ORG 0.5"]


@pytest.mark.parametrize(
    ("texts", "flags", "row"),
    [
        (ONE_WORD[:3], "", "w B-PER 0.2667"),
        (ONE_WORD[:3], "--min_agreement 3", "w O 0.0000"),
        (ONE_WORD[:3], "--min_agreement 2 --backoff trust --trust 3", "w B-PER 0.2667"),
        (ONE_WORD[:3], "--min_agreement 3 --backoff trust --trust ./3", "w B-LOC 0.1000"),
        (ONE_WORD[:3], "--min_agreement 3 --backoff probability", "w B-PER 0.2667"),
        # The most votes win where several labels have enough.
        (ONE_WORD[1:], "--min_agreement 1", "w B-LOC 0.2250"),
        # A tie is no agreement.
        (ONE_WORD, "--min_agreement 2 --backoff none", "w O 0.0000"),
        (ONE_WORD, "--min_agreement 2 --trust 5", "w B-ORG 0.1000"),
        (ONE_WORD, "--min_agreement 2 --backoff probability", "w B-LOC 0.1800"),
        (
            ["w B-X 0.2", "w B-X 0.2", "w O 0.9"],
            "--min_agreement 3 --backoff probability",
            "w O 0.3000",
        ),
        (["w B-X 0.5", "w O 0.5"], "--backoff probability", "w O 0.2500"),
        (["w B-X 0.5", "w B-X"], "", "w B-X"),
        (["w B-X -3.5", "w B-X 0.5"], "", "w B-X"),
    ],
)
def test_the_rule(vote, texts, flags, row):
    assert vote(texts, *flags.split())[:2] == (0, row + "\n\n")


@pytest.mark.parametrize(
    ("systems", "agreement", "expected"),
    [
        # Word by word, two of three would agree on a name that nobody found.
        (["B-X I-X O", "O B-X I-X", "B-X I-X I-X"], 2, "O O O"),
        (["B-X I-X O", "B-Y I-Y O", "B-Y I-Y B-X"], 3, "B-Y I-Y O"),
        (["B-X I-X O", "B-X I-X O", "O B-X I-X", "O B-X I-X", "O B-Y I-Y"], 2, "O B-X I-X"),
        (["B-X B-X O", "S-X S-X O"], 2, "B-X B-X O"),
        (["B-X:0.5 O:1 O:1", "B-Y:0.9 O:1 O:1"], 2, "B-Y O O"),
        (["B-X:0.9 I-X:0.4 O:1", "O:1 B-X:0.6 O:1"], 1, "O B-X O"),
    ],
)
def test_the_rule_for_entities(vote, systems, agreement, expected):
    texts = ["".join(f"w {tag.replace(':', ' ')}\n" for tag in tags.split()) for tags in systems]
    outcome = vote(texts, "--by", "entities", "--min_agreement", agreement)
    assert [row.split()[1] for row in outcome.out.splitlines() if row] == expected.split()


def test_entities_have_no_backoff(vote):
    status, _, err = vote(ONE_WORD, "--by", "entities", "--trust", 1)
    assert (status, "for a vote on words" in err) == (2, True)


def test_schemes_agree_with_each_other(vote):
    systems = ["B-X I-X B-X O", "I-X I-X B-X O", "B-X E-X S-X O", "B-X L-X U-X O"]
    texts = ["".join(f"w\t{tag}\t{tag}\n" for tag in tags.split()) for tags in reversed(systems)]
    expected = "w\tB-X\tB-X\nw\tI-X\tI-X\nw\tB-X\tB-X\nw\tO\tO\n\n"
    assert vote(texts, "--min_agreement", 4).out == expected


def test_an_entity_that_loses_its_first_word_is_repaired(vote):
    outcome = vote(["a B-X\nb I-X\nc I-X", "a O\nb B-X\nc I-X"])
    assert outcome.out == "a O\nb O\nc B-X\n\n"
    assert "backed off: 2; I- repaired to B-: 1" in outcome.err
    assert "no file has gold tags" in outcome.err


def test_the_result_keeps_the_first_files_columns_and_borrows_gold(vote):
    assert vote(["1 a NN B-X\n2 b VB O", "a\tB-Y\tB-X\nb\tO\tO"]).out == (
        "1 a NN B-Y B-X\n2 b VB O O\n\n"
    )


def test_a_csv_file_gives_tabs_and_the_encodings_are_named(vote):
    outcome = vote(["word,pred\nÅbo Akademi,B-X", "Åbo Akademi\tB-X"])
    assert outcome.out == "Åbo Akademi\tB-X\n\n"
    assert "encodings: UTF-8, UTF-8\n" in outcome.err


def test_reported_scores_are_conllevals(cli):
    paths = [REFERENCE / "output" / f"context-{method}.tsv" for method in ("CMV", "32", "64")]
    outcome = cli("vote", *paths, "--min_agreement", 3, "--backoff", "trust", "--trust", paths[0])
    texts = [path.read_text(encoding="utf-8") for path in paths] + [outcome.out]
    for text, row in zip(texts, outcome.err.splitlines()[2:], strict=True):
        scores = conlleval.evaluate(text.splitlines())
        figures = (scores.precision, scores.recall, scores.f1, scores.macro.f1)
        assert row.split()[-4:] == [f"{100 * figure:.2f}" for figure in figures]


ROW = st.tuples(st.sampled_from(["O", "B-X", "I-X", "B-Y", "I-Y"]), st.integers(0, 10))


@given(st.lists(st.lists(ROW, min_size=4, max_size=4), min_size=2, max_size=5), st.data())
def test_the_result_is_valid_iob2_whatever_the_order_of_the_systems(systems, data):
    min_agreement = data.draw(st.integers(1, len(systems)))
    ways = [("words", "none"), ("words", "probability"), ("entities", "none")]
    by, backoff = data.draw(st.sampled_from(ways))

    def result_of(systems):
        texts = [[f"w {tag} {tenths / 10}" for tag, tenths in rows] for rows in systems]
        files = align([parse_predictions(text, "", Dialect()) for text in texts])
        return ensemble.vote(files, ensemble.Rule(by, min_agreement, backoff)).predictions

    result = result_of(systems)
    assert result == result_of(data.draw(st.permutations(systems)))
    for before, tag in zip(["O", *result.predicted], result.predicted, strict=False):
        assert tag[0] != "I" or before[1:] == tag[1:]


@pytest.mark.parametrize(
    ("texts", "flags", "message"),
    [
        (["a O"], "", "at least two files"),
        (["a O"], "missing", "missing: No such file"),
        (["a O"], "- -", "only one FILE can be standard input"),
        (["a O\nb O", "a O\nc O"], "", "2:2: has the word 'c' where 1:2 has 'b'"),
        (["a O"] * 2, "--min_agreement 3", "must be from 1 to 2"),
        (["a O"] * 2, "--min_agreement 0", "must be from 1 to 2"),
        (["a O"] * 2, "--backoff trust", "needs --trust FILE"),
        (["a O"] * 2, "--backoff trust --trust 3", "not one of the files"),
        (["a O"] * 2, "--backoff none --trust 1", "--trust has no effect"),
        (["a O 1", "a O"], "--backoff probability", "2: has no last column of confidences"),
        (["a O 1", "a O 93"], "--backoff probability", "2:1: the confidence 93 is not between"),
        (["a O 1", "a O nan"], "--backoff probability", "2:1: the confidence nan"),
        (["a O", '\n{"text": "a", "label": []}'], "", '2:2: the record needs "tokens"'),
        (["a O", '{"tokens": ["a"], "tags": []}'], "", '2:1: the record needs "tokens"'),
        (["a O", '{"tokens": ["a"], "tags": [0]}'], "", '2:1: "0" is not a tag'),
        (["a O", '{"tokens": ["a"], "tags": ["O"], "confidences": 1}'], "", "is not a number for"),
        (["a O", '\n{"tokens": ["b"], "tags": ["O"]}'], "", "2:2: has the word 'b'"),
    ],
)
def test_bad_input_is_one_message(vote, texts, flags, message):
    status, out, err = vote(texts, *flags.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize("first", [0, 1])
def test_documents_are_kept_whichever_file_shows_them(vote, first):
    headed = "# newdoc id = a17\nAda\tB-PER\n\nsang\tO\n\n# newdoc\nOslo\tB-LOC\n\n"
    texts = [headed, "Ada\tB-PER\n\nsang\tO\n\nOslo\tB-LOC\n\n"]
    assert vote([texts[first], texts[1 - first]]).out == headed


@pytest.mark.parametrize("flags", [[], ["--confidences"]])
def test_predicts_json_lines_vote_as_its_columns_do(vote, capsys, flags):
    texts = {"a17": "Ada left. Jordan 😀 came.", "empty": "", "b\n": "#1 in Oslo"}
    Path("texts.json").write_text(json.dumps([{"id": id, "text": texts[id]} for id in texts]))

    def predicted(format, method):
        arguments = f"--ner_model_dir . --test_data texts.json --format {format} --method {method}"
        run_with(RuleTagger, predict, [*arguments.split(), *flags])
        return capsys.readouterr().out

    columns = [predicted("conll", method) for method in ("CMV", "First")]
    lines = [predicted("jsonl", method) for method in ("CMV", "First")]
    expected = vote(columns).out
    assert "# newdoc id = a17\nAda\tB-PER" in expected
    assert vote(lines).out == vote([lines[0], columns[1]]).out == expected


DISPUTED = (
    "Ada O B-PER\n\n"
    "# newdoc id = a\nJordan O {0}\n\nsang O O\n\nOslo B-LOC B-LOC\n\n"
    "# newdoc id = b\nJordan O {0}\n\n"
    "-DOCSTART- O O\nJordan O {0}\n\nleft O O\n\n"
    "-DOCSTART- O O\n\nYes O O\n\n-DOCSTART- O O\n"
)


@pytest.mark.parametrize("flags", [[], ["--by", "entities"], ["--trust", "1"]])
def test_agreed_sentences_are_a_corpus_with_their_documents(vote, flags):
    texts = [DISPUTED.format(tag) for tag in ("B-PER", "B-PER", "O")]
    outcome = vote(texts, "--agreed_only", *flags)
    assert outcome.out == (
        "# labels = model-labelled\n# newdoc\nAda\tB-PER\n\n"
        "# newdoc id = a\nsang\tO\n\nOslo\tB-LOC\n\n# newdoc\nleft\tO\n\n# newdoc\nYes\tO\n\n"
    )
    assert "agreed by at least 3 of 3 systems: 5 of 8" in outcome.err
    Path("silver.tsv").write_text(outcome.out, encoding="utf-8")
    words = " ".join(word for sentence in read_corpus("silver.tsv").words for word in sentence)
    assert words.split("-DOCSTART-") == ["", " Ada ", " sang Oslo ", " left ", " Yes"]


def test_fewer_systems_may_have_to_agree_but_on_the_whole_sentence(vote):
    texts = ["a B-X\nb B-X\n\nc B-X", "a B-X\nb O\n\nc B-X", "a O\nb B-X\n\nc O"]
    assert vote(texts, "--agreed_only", "--min_agreement", 2).out.endswith("newdoc\nc\tB-X\n\n")
    assert "systems: 0 of 2" in vote(texts, "--agreed_only").err
