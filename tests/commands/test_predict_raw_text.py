"""Lists, invisible marks, emoji and text without spaces."""

import json
import textwrap

import pytest
from rule_tagger import RuleTagger

from cmvner.corpus.text import sentences_of_text
from cmvner.errors import InputError
from cmvner.taggers import kinds
from cmvner.taggers.tagger import Prediction


class GreedyTagger(RuleTagger):
    """Like BERT at its worst: each run of words that are not in lower case is one name."""

    def tag_document(self, sentences, method=None):
        def row(words):
            tag = "O"
            for word in words:
                is_name = not (word.islower() or word in ".,:-")
                tag = ("B-X" if tag == "O" else "I-X") if is_name else "O"
                yield Prediction(tag, 1.0, {tag: 1})

        return [list(row(words)) for words in sentences]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("stops on the tour:\nVienna\nPrague\nWarsaw\n", "Vienna|Prague|Warsaw"),
        ("Ada Berg\r\nLudwig van Holt\r\nAcme Inc.", "Ada Berg|Ludwig|Holt|Acme Inc"),
        ("from Oslo\n  Vienna\n  USA\n  New York\nAda came too.", "Oslo|Vienna|USA|New York|Ada"),
        ("these people came to see us:\nAnna Maria Holt\nTom Berg", "Anna Maria Holt|Tom Berg"),
        ("חיפה\nאילת\nעכו", "חיפה|אילת|עכו"),
        ("they all met Ada\nLovelace", "Ada\nLovelace"),
        ("from \u200eMadrid\u200e to \u2066Oslo\u2069\ufeff now \u200b\u200d", "Madrid|Oslo"),
        ("to \xadMa\xaddrid\xad and Oslo\u200c or Rome\u2060.", "Ma\xaddrid|Oslo|Rome"),
        ("to 🇵🇹Lisbon❤️ or Oslo ✈️ Rome 👩‍👩‍👧 1️⃣Ada\ud83d", "Lisbon|Oslo|Rome|Ada"),
        ("drink Norvik® Zero", "Norvik® Zero"),
    ],
)
def test_names(text, names):
    entities = GreedyTagger().tag(text)
    assert [text[each.start : each.end] for each in entities] == names.split("|")
    assert all(each.vote_share == 1 for each in entities)


@pytest.mark.parametrize("bullets", ["--", "••", ("1)", "2)")])
def test_an_item_goes_on_to_the_next_bullet(bullets):
    items = [f"{bullets[0]} we flew to New\n  York", f"{bullets[1]} Ada came too"]
    assert [sentence.text for sentence in sentences_of_text("\n".join(items))] == items


@pytest.mark.parametrize(
    "text",
    [
        "Report of the United\nNations Security Council",
        "I met Elena\nTanaka in Lagos\nOr Was It Oslo",
        "WE SPOKE TO ELENA\nTANAKA IN NEW\nYORK LAST NIGHT",
        "We met the President of the United\nStates.\nMr Tanaka\nAnd Ada\nwere there too.",
        "ראש העיר דנה\nרון ביקרה בתל\nאביב אתמול",
        "김민수 시장은 어제 서울\n시청에서 기자를 만나\n문제를 논의했다",
    ],
)
def test_short_lines_of_prose_are_no_list(text):
    words = [sentence.words for sentence in sentences_of_text(text.replace("\n", " "))]
    assert [sentence.words for sentence in sentences_of_text(text)] == words


@pytest.mark.parametrize("width", [30, 40, 72])
def test_wrapping_does_not_change_prose(width):
    text = "Yesterday Ada Maria Lovelace met Tom Berg at the Bank of England in New York. " * 9
    words = [sentence.words for sentence in sentences_of_text(text)]
    assert [sentence.words for sentence in sentences_of_text(textwrap.fill(text, width))] == words


def test_text_without_spaces_is_read_and_an_endless_word_is_not():
    sentences = list(sentences_of_text("林小禾访问了青岚市。" * 2500))
    assert [sentence.start for sentence in sentences] == list(range(0, 25_000, 10))
    assert {len(sentence.words) for sentence in sentences} == {10}
    with pytest.raises(InputError, match="text:2: a word is longer"):
        list(sentences_of_text("Go\n" + "ア" * 1_000_000 + "\non"))


def test_half_an_emoji_comes_out_in_both_formats(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(kinds, "load", lambda *_, **__: RuleTagger())
    text, path = "\ude00 Ada left \ud83d", tmp_path / "texts.jsonl"
    path.write_text(json.dumps({"text": text}))
    flags = "predict", "--ner_model_dir", tmp_path, "--test_data", path
    answer = json.loads(cli(*flags, "--format", "jsonl").out.encode())
    assert (answer["text"], answer["entities"][0]["start"]) == (text, 2)
    assert "\ufffd\tO\nAda\tB-PER\nleft\tO\n\ufffd\tO\n" in cli(*flags).out
