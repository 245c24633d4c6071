"""Records of JSON or Parquet that have a sentence's words and tags as two lists."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from cmvner.corpus import field_names
from cmvner.corpus.documents import starts_document
from cmvner.corpus.json_values import Fields, Record
from cmvner.corpus.lines import LineError, located, shown
from cmvner.corpus.sentences import (
    Reading,
    TaggedWords,
    check_sentence_length,
    check_word,
    marker_sentence,
)
from cmvner.corpus.text import SURROGATE

EXAMPLE = '{"tokens": ["Ada", "sang"], "ner_tags": ["B-PER", "O"]}'


class Keys(NamedTuple):
    word: str
    tag: str | None
    document: str | None


def read_word_lists(
    records: Iterable[Record], reading: Reading, keys: Keys | None = None, keep_empty: bool = False
) -> Iterator[TaggedWords]:
    """Unless they are given, the first record settles the keys. Every record must have them."""
    document = None
    for record, place in records:
        with located(place):
            if not isinstance(record, dict):
                raise LineError(f"not a JSON object; write records like {EXAMPLE}")
            keys = keys or keys_among(list_keys(record), record, reading)
            sentence = _sentence(record, place, keys, reading)
        if not (sentence.words or keep_empty):
            reading.counts["records without words left out"] += 1
            continue
        if record.get(keys.document, document) != document:
            document = record[keys.document]
            if not starts_document(sentence.words):
                yield marker_sentence()
        yield sentence


def keys_among(lists: list[str], others: Collection[str], reading: Reading) -> Keys:
    """The words and the tags are under two of the keys of `lists`, and documents among `others`."""
    options = reading.options
    word, tag, document = options.word_column or _only_key(lists, "word"), None, None
    reading.findings.append(f'words in "{word}"')
    if reading.tags:
        tag = options.tag_column or _only_key([key for key in lists if key != word], "tag")
        reading.findings.append(f'tags in "{tag}"')
    if found := field_names.among(others, field_names.DOCUMENT):
        document = found[-1]
        reading.findings.append(f'documents by "{document}"')
    return Keys(word, tag, document)


def _sentence(record: Fields, place: str, keys: Keys, reading: Reading) -> TaggedWords:
    words = _strings(record, keys.word)
    check_sentence_length(len(words))
    tags = _strings(record, keys.tag) if reading.tags else ["O"] * len(words)
    if len(tags) != len(words):
        raise LineError(
            f'"{keys.word}" has {len(words)} items and "{keys.tag}" has {len(tags)}; '
            "give each word one tag"
        )
    if reading.tags:
        tags = [reading.tags.read(tag, place) for tag in tags]
    elif SURROGATE.search("".join(words)):  # Half an emoji is tagged, as in raw text.
        words = [SURROGATE.sub("\ufffd", word) for word in words]
    sentence = TaggedWords(words, tags)
    if not all(map(str.strip, words)):
        sentence = _without_blanks(sentence)
        reading.counts["blank words left out"] += len(words) - len(sentence.words)
    for word in sentence.words:
        check_word(word)
    return sentence


def _without_blanks(sentence: TaggedWords) -> TaggedWords:
    """spaCy makes a word of extra spaces. One that begins or ends an entity holds its edge."""
    kept, is_parted = TaggedWords([], []), False
    for word, tag in zip(*sentence, strict=True):
        if not word.strip() and tag[0] in "OI":
            is_parted |= tag == "O"
            continue
        # In IO and IOB1, the blank word may be all that parts two entities.
        begins = is_parted and tag[0] == "I" and kept.tags and kept.tags[-1][1:] == tag[1:]
        kept.words.append(word)
        kept.tags.append("B" + tag[1:] if begins else tag)
        is_parted = False
    return kept


def _only_key(keys: list[str], what: str) -> str:
    """The one among the keys of lists that holds the words, or the tags."""
    fitting = field_names.among(keys, field_names.WORD if what == "word" else field_names.TAG)
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise LineError(
            f"both {shown(fitting[0])} and {shown(fitting[1])} could hold the {what}s; "
            f"choose with --{what}_column"
        )
    listed = " or ".join(map(shown, keys[:5]))
    choice = f"if it is {listed}, name it with --{what}_column; or " if keys else ""
    raise LineError(f"found no list of {what}s; {choice}write records like {EXAMPLE}")


def is_string_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def list_keys(record: Fields) -> list[str]:
    return [key for key, value in record.items() if is_string_list(value)]


def _strings(record: Fields, key: str | None) -> list[str]:
    if key not in record:
        raise LineError(f'the record has no "{key}"; add it, or name another key')
    if not is_string_list(record[key]):
        raise LineError(f'"{key}" is not a list of strings; write records like {EXAMPLE}')
    return record[key]
