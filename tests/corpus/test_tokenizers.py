import json
import shutil

import pytest
from support import DATA, REFERENCE
from tokenizers import AddedToken, pre_tokenizers

import common
from cmvner.corpus.tokenizers import import_transformers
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


WORDS = ["covid", "Covid", "anticovids", "covid-19", "ΟΔΟΣ", "[E1]", "[e1]", "a[E1]b", "Ada", "x"]
WORDS += ["Oslo", "Osloer", "axb"]


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def extended(kind, layout, folder):
    """A tokenizer with added tokens, in the files that one generation of transformers wrote."""
    transformers = import_transformers()
    if kind == "roberta":
        pieces = ["<s>", "<pad>", "</s>", "<unk>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
        vocab = {piece: index for index, piece in enumerate([*pieces, "ĠA"])}
        theirs = transformers.RobertaTokenizer(vocab=vocab, merges=[("Ġ", "A")])
    elif kind == "camembert":
        theirs = transformers.AutoTokenizer.from_pretrained(DATA / "encoders/camembert")
    else:  # [MASK] is not in the vocabulary, so it takes the first of the added ids.
        letters = "abcdefghijklmnopqrstuvwxyz1[]"
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{c}" for c in letters)]
        theirs = transformers.BertTokenizer(vocab={piece: i for i, piece in enumerate(pieces)})
    theirs.add_tokens(["covid", "ΟΔΟΣ", AddedToken("Oslo", single_word=True)])
    theirs.add_special_tokens({"extra_special_tokens": ["[E1]", "x"]})
    theirs.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps({"model_type": kind, "vocab_size": 999}))
    if layout == "tokenizer.json":
        return folder

    whole = json.loads((folder / "tokenizer.json").read_text())
    added = {entry.pop("id"): entry for entry in whole["added_tokens"]}
    if kind == "camembert":  # Its only other file would be SentencePiece's own.
        edit_json(folder / "tokenizer.json", added_tokens=[])
    else:
        (folder / "tokenizer.json").unlink()
        theirs.backend_tokenizer.model.save(str(folder))
    if layout == "added_tokens_decoder":
        edit_json(folder / "tokenizer_config.json", added_tokens_decoder=added)
    else:
        new = {entry["content"]: i for i, entry in added.items() if i >= theirs.vocab_size}
        (folder / "added_tokens.json").write_text(json.dumps(new))
    return folder


def our_ids(folder):
    tokenizer = common.load_tokenizer(folder)
    return [tokenizer.convert_tokens_to_ids(tokenizer.tokenize(word)) for word in WORDS]


def their_ids(folder):
    tokenizer = import_transformers().AutoTokenizer.from_pretrained(folder, add_prefix_space=True)
    return tokenizer(WORDS, add_special_tokens=False)["input_ids"]


@pytest.mark.parametrize("layout", ["tokenizer.json", "added_tokens_decoder", "added_tokens.json"])
@pytest.mark.parametrize("kind", ["bert", "roberta", "camembert"])
def test_added_tokens_are_those_of_transformers_also_once_saved(kind, layout, tmp_path):
    source, saved = extended(kind, layout, tmp_path / "source"), tmp_path / "saved"
    expected = their_ids(source)
    assert len(expected[WORDS.index("covid")]) == len(expected[WORDS.index("[E1]")]) == 1
    assert our_ids(source) == expected

    saved.mkdir()
    shutil.copy(source / "config.json", saved)
    common.load_tokenizer(source).save(saved)
    assert our_ids(saved) == their_ids(saved) == expected
    for tokenizer in map(common.load_tokenizer, (source, saved)):
        assert all(len(tokenizer.tokenize(special)) > 1 for special in tokenizer.reserved)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_special_tokens_are_text_where_the_settings_say_so(kind, tmp_path):
    extended(kind, "tokenizer.json", tmp_path)
    edit_json(tmp_path / "tokenizer_config.json", split_special_tokens=True)
    assert our_ids(tmp_path) == their_ids(tmp_path)
    assert len(common.load_tokenizer(tmp_path).tokenize("[E1]")) > 1


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_added_tokens_without_embeddings_are_text(kind, tmp_path, capsys):
    rows = common.load_tokenizer(extended(kind, "tokenizer.json", tmp_path)).vocab["covid"] + 1
    edit_json(tmp_path / "config.json", vocab_size=rows)
    assert max(map(max, our_ids(tmp_path))) == rows - 1
    assert 'no embeddings for added tokens such as "ΟΔΟΣ"' in capsys.readouterr().err


def test_a_roberta_of_version_1_keeps_the_pieces_that_it_was_trained_on(tmp_path):
    extended("camembert", "added_tokens_decoder", tmp_path)
    edit_json(tmp_path / "tokenizer_config.json", split_special_tokens=True)
    edit_json(tmp_path / "config.json", format_version=1)
    assert our_ids(tmp_path) == our_ids(DATA / "encoders/camembert")


def test_damaged_added_tokens(uncased):
    (uncased.parent / "tokenizer_config.json").write_text('{"added_tokens_decoder": {"70": 1}}')
    with pytest.raises(InputError, match=r"added tokens .* are unreadable"):
        common.load_tokenizer(uncased.parent)
