import json

import pytest
from support import REFERENCE

import common
from cmvner.errors import InputError

CASED = REFERENCE / "tiny-bert" / "vocab.txt"


@pytest.fixture
def uncased(tmp_path):
    letters = "abcdefghijklmnopqrstuvwxyzοδς"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[", "]", *letters, *(f"##{c}" for c in letters)]
    (tmp_path / "vocab.txt").write_text("\n".join(pieces) + "\n", encoding="utf-8")
    return tmp_path / "vocab.txt"


@pytest.mark.parametrize(
    ("word", "pieces"),
    [
        ("[SEP]", ["[", "s", "##e", "##p", "]"]),
        ("Åsa", ["a", "##s", "##a"]),
        ("ΟΔΟΣ", ["ο", "##δ", "##ο", "##ς"]),
        ("a b", ["a", "b"]),
        ("a" * 200, ["a"] + ["##a"] * 199),
        ("a" * 201, ["[UNK]"]),
        ("\xad", ["[UNK]"]),
        ("\x96", ["[UNK]"]),
        ("\ud800", ["[UNK]"]),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_googles_rules(uncased, word, pieces):
    assert common.load_tokenizer(uncased).tokenize(word) == pieces


def test_a_casing_flag_that_contradicts_the_vocabulary(uncased):
    with pytest.raises(InputError, match="is cased; drop --do_lower_case"):
        common.load_tokenizer(CASED, do_lower_case=True)
    with pytest.raises(InputError, match="is uncased; add --do_lower_case"):
        common.load_tokenizer(uncased, do_lower_case=False)


def test_stated_casing_is_followed_with_a_warning(uncased, capsys):
    (uncased.parent / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False}))
    assert not common.load_tokenizer(uncased.parent).do_lower_case
    assert "does not fit this vocabulary" in capsys.readouterr().err


def test_a_file_that_is_no_vocabulary(tmp_path):
    (tmp_path / "words.txt").write_text("one\ntwo\n")
    with pytest.raises(InputError, match=r"words.txt: has no \[CLS\]"):
        common.load_tokenizer(tmp_path / "words.txt")


@pytest.mark.parametrize(
    ("name", "mark"), [("FacebookAI/roberta-base", "Ġ"), ("FacebookAI/xlm-roberta-base", "▁")]
)
def test_roberta_words_and_special_tokens(name, mark):
    tokenizer = common.load_tokenizer(name)
    assert tokenizer.tokenize("Paris") == [f"{mark}Paris"]
    for literal in ("<s>", "</s>", "<pad>", "\xad"):
        pieces = tokenizer.tokenize(literal)
        assert pieces and not {"<s>", "</s>", "<pad>"} & set(pieces)

    data = common.process_sentences([["Lindqvistson"] * 5], None, tokenizer, 12, nocontext=True)
    assert len(data.tokens) > 1
    assert all(segment[0].startswith(mark) for segment in data.tokens)

    data = common.process_sentences([["Paris"]], None, tokenizer, 7, documentwise=True)
    token_ids, _ = common.encode(data.combined_tokens, tokenizer, 7)
    paris = tokenizer.vocab[f"{mark}Paris"]
    assert token_ids.tolist() == [[0, paris, 2, paris, 2, paris, 1]]
