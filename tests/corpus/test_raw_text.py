import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rule_tagger import RuleTagger

from cmvner.corpus.lines import MAX_WORD_CHARACTERS
from cmvner.corpus.sentences import MAX_PASSAGE_WORDS, sentences_of_words
from cmvner.corpus.text import (
    MAX_SENTENCE_CHARACTERS,
    sentences_of_lines,
    sentences_of_text,
    split_at_punctuation,
    visible,
)
from cmvner.errors import InputError
from cmvner.taggers.tagger import Entity

PIECES = [*"l:_\u0301\u0958\u2000"]
PIECES += ["Ada", "Lovelace", "Oslo", "Dr.", "-DOCSTART-", "'s", "\r\n", *' \n\r\t\xa0.!"(-😀İß。']
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join)


def split(text, **options):
    return " | ".join(" ".join(sentence.words) for sentence in sentences_of_text(text, **options))


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "Dr. O'Neil's in the U.S. now. Go!", "Dr. O'Neil 's in the U.S. now . | Go !"),
        ("en", "J. K. Smith met Jan. She left.", "J. K. Smith met Jan . | She left ."),
        ("en", '"See Oslo. Now," he said...', '" See Oslo . Now , " he said ...'),
        ("nl", "Zuid-Holland won (2-1). Dat kan.", "Zuid-Holland won ( 2-1 ) . | Dat kan ."),
        ("de", "Am 3. Mai kam sie z.B. heim. Gut.", "Am 3 . Mai kam sie z.B. heim . | Gut ."),
        ("es", "¿Vino la Sra. García? Sí.", "¿ Vino la Sra. García ? | Sí ."),
        ("fi", "EU:n vienti kasvoi 3,5 %. Hyvä.", "EU:n vienti kasvoi 3,5 % . | Hyvä ."),
        ("en", "A title\n\nAda\nLovelace left.", "A title | Ada Lovelace left ."),
        ("en", "Toma\u0301s 👩‍👩‍👧 co\xadop", "Toma\u0301s 👩‍👩‍👧 co\xadop"),
        ("en", " \r\n\n", ""),
        ("en", "Nora'll go, KIM’S here, I'd've", "Nora 'll go , KIM ’S here , I 'd 've"),
        ("en", "Contact:Tomas RE:Oslo Ada:hi EU:n", "Contact : Tomas RE : Oslo Ada : hi EU:n"),
        ("en", "_Ada_ Mr.Brill, a_b Ph.D x.com", "_ Ada _ Mr. Brill , a_b Ph.D x.com"),
        ("en", "Ask J.Smith of d'Artagnan", "Ask J. Smith of d'Artagnan"),
        ("fr", "Elle a quitté l'Irlande.", "Elle a quitté l' Irlande ."),
        ("fr-CA", "L’ONU jusqu'à qu'Émile", "L’ ONU jusqu' à qu' Émile"),
        ("fr", "aujourd'hui O'Hara N'Djamena", "aujourd'hui O'Hara N'Djamena"),
        ("fr", "chez McDonald's d'Aix-en-Provence", "chez McDonald 's d' Aix-en-Provence"),
        ("it", "dell'Italia e un'Europa", "dell' Italia e un' Europa"),
        ("fi", "Yhteys:Tomas Oy:n EU:SSA vaa'an", "Yhteys : Tomas Oy:n EU:SSA vaa'an"),
        ("tr", "İstanbul'da O'Neil'in", "İstanbul 'da O'Neil 'in"),
    ],
)
def test_sentences_and_words(language, text, expected):
    assert split(text, language=language) == expected


@given(TEXTS, st.sampled_from(["en", "nl", "de", "es", "fi", "fr", "tr"]))
def test_every_visible_character_is_in_one_word_at_its_offset(text, language):
    sentences = list(sentences_of_text(text, language=language))
    assert "".join(word for s in sentences for word in s.words) == "".join(visible(text).split())
    for sentence in sentences:
        assert text[sentence.start : sentence.end] == sentence.text
        for word, start in zip(sentence.words, sentence.word_starts, strict=True):
            assert word and text[start : start + len(word)] == word


def test_separate_accents_are_tagged_as_composed_ones_and_keep_their_offsets():
    text = "É. Zola vit l'Égypte, 서울 et Tomás. Été:Tomás."
    apart = unicodedata.normalize("NFD", text)
    spellings = [sentence.spellings for sentence in sentences_of_text(apart, language="fr")]
    assert spellings == [sentence.words for sentence in sentences_of_text(text, language="fr")]
    entities = RuleTagger().tag(apart)
    assert [apart[e.start : e.end] for e in entities] == ["Toma\u0301s"] * 2
    assert [entity.text for entity in entities] == ["Toma\u0301s"] * 2


@given(TEXTS)
def test_an_entity_is_the_text_at_its_offsets(text):
    text += " Tomás"
    entities = RuleTagger().tag(text)
    assert entities
    assert [text[entity.start : entity.end] for entity in entities] == [e.text for e in entities]


@given(TEXTS.map(lambda text: text.replace("\r", "")))
def test_line_ends_do_not_change_the_words(text):
    assert split(text) == split(text.replace("\n", "\r\n")) == split(text.replace("\n", "\r"))


@pytest.mark.parametrize("space", [" ", "\r\n"])
def test_a_paragraph_of_many_blocks_is_split_like_a_short_one(space):
    originals = [f"Dr. Ada{space}Lovelace met {n} people in the U.S. today." for n in range(1500)]
    text = space.join(originals)
    sentences = list(sentences_of_text(text))
    assert [sentence.text for sentence in sentences] == originals
    assert [text[sentence.start : sentence.end] for sentence in sentences] == originals


def test_text_without_full_stops_is_cut_between_words():
    sentences = list(sentences_of_text("and so on " * 6000))
    assert max(len(sentence.text) for sentence in sentences) <= MAX_SENTENCE_CHARACTERS
    assert [word for s in sentences for word in s.words] == ["and", "so", "on"] * 6000


@pytest.mark.parametrize(
    ("unit", "documents"),
    [("text", [0, 0, 0, 1, 1]), ("paragraph", [0, 0, 1, 2, 2]), ("line", [0, 1, 2, 3, 4])],
)
def test_what_a_document_is(unit, documents):
    lines = ["\n", "Go on.\n", "Stop it.\n", "\n", " \n", "Run.\n", "-DOCSTART-\n", "Walk."]
    sentences = list(sentences_of_lines(lines, "a.txt", document_per=unit))
    assert [sentence.document for sentence in sentences] == documents
    assert sentences[3].words == ["-DOCSTART-"]


def test_the_longest_word_is_read_and_a_longer_one_refused():
    word = "a" * MAX_WORD_CHARACTERS
    assert split(f"One {word} two") == f"One | {word} | two"
    with pytest.raises(InputError, match=r"text:2: a word is longer than the limit"):
        split(f"One\n{word}a two")


def test_half_an_emoji_is_a_word_that_a_tagger_can_read():
    [sentence] = sentences_of_text("Ada\ud83d left")
    assert (sentence.words[1], sentence.spellings[1]) == ("\ud83d", "\ufffd")
    assert sentence.word_starts == [0, 3, 5]


def test_the_demo_splits_at_punctuation_and_ascii_symbols_only():
    words = split_at_punctuation("U.S.-made\xa0«Tomás's» $5+€6 a_b^c 😀x")
    assert " ".join(words) == "U . S . - made « Tomás ' s » $ 5 + €6 a _ b ^ c 😀x"


def test_an_entity_has_the_figures_of_its_weakest_word():
    assert RuleTagger().tag("😀 Ada\r\nLovelace left.") == [
        Entity("PER", "Ada\r\nLovelace", 2, 15, confidence=0.5, vote_share=0.8)
    ]


def test_context_crosses_paragraphs_but_not_markers_and_a_marker_is_no_entity():
    entities = RuleTagger().tag("Ada left.\n\nJordan came.\n-DOCSTART-\nJordan came.")
    assert [(entity.text, entity.type) for entity in entities] == [
        ("Ada", "PER"),
        ("Jordan", "PER"),
        ("Jordan", "LOC"),
    ]


def test_methods_are_chosen_by_name():
    assert RuleTagger().tag("Ada met Jordan.", "single")[1].type == "LOC"
    with pytest.raises(InputError, match='no method "best"; choose from CMV, CMVP, First, Single'):
        RuleTagger().tag("", "best")


@pytest.mark.parametrize(
    ("lengths", "passages"),
    [
        ([MAX_PASSAGE_WORDS - 5, 5], [MAX_PASSAGE_WORDS]),
        ([MAX_PASSAGE_WORDS - 5, 6, 1], [MAX_PASSAGE_WORDS - 5, 7]),
        ([MAX_PASSAGE_WORDS + 3], [MAX_PASSAGE_WORDS, 3]),
    ],
)
def test_only_a_very_long_document_is_cut_and_at_a_sentence_end_if_it_has_one(lengths, passages):
    tagger = RuleTagger()
    list(tagger.tag_sentences(sentences_of_words(["on"] * length for length in lengths)))
    assert tagger.document_sizes == passages
