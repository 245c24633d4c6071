"""Records of JSON or Parquet that have a sentence's words and tags as two lists."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from cmvner.corpus import field_names
from cmvner.corpus.documents import starts_document
from cmvner.corpus.json_values import Fields, Record
from cmvner.corpus.lines import LineError, shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.sentences import TaggedWords, check_sentence_length, check_word, marker_sentence
from cmvner.corpus.tags import TagReader
from cmvner.corpus.text import SURROGATE
from cmvner.errors import InputError

EXAMPLE = '{"tokens": ["Ada", "sang"], "ner_tags": ["B-PER", "O"]}'


class WordListReader:
    """The first record settles the keys, and every later one must have them."""

    def __init__(self, form: str, options: ReadOptions, tags: TagReader | None) -> None:
        self._form, self._tags = form, tags
        self._word_key, self._tag_key = options.word_column, options.tag_column
        self._document_key: str | None = None
        self._left_out: Counter[str] = Counter()

    def sentences(
        self, records: Iterable[Record], keep_empty: bool = False
    ) -> Iterator[TaggedWords]:
        document = None
        for count, (record, line, place) in enumerate(records):
            try:
                if not isinstance(record, dict):
                    raise LineError(f"not a JSON object; write records like {EXAMPLE}")
                if not count:
                    self._settle_keys(record)
                sentence = self._sentence(record, line)
            except LineError as error:
                raise InputError(f"{place}: {error}") from None
            if not (sentence.words or keep_empty):
                self._left_out["records without words"] += 1
                continue
            if self._document_key and record.get(self._document_key, document) != document:
                document = record[self._document_key]
                if not starts_document(sentence.words):
                    yield marker_sentence()
            yield sentence

    def notes(self) -> list[str]:
        notes = [self._form, f'words in "{self._word_key}"']
        if self._tags:
            notes.append(f'tags in "{self._tag_key}"')
        if self._document_key:
            notes.append(f'documents by "{self._document_key}"')
        return notes + [f"{what} left out: {count:,}" for what, count in self._left_out.items()]

    def _settle_keys(self, record: Fields) -> None:
        lists = list_keys(record)
        self._word_key = self._word_key or only_key(lists, field_names.WORD, "word")
        if self._tags:
            others = [key for key in lists if key != self._word_key]
            self._tag_key = self._tag_key or only_key(others, field_names.TAG, "tag")
        for place in field_names.named(list(record), field_names.DOCUMENT):
            self._document_key = list(record)[place]

    def _sentence(self, record: Fields, number: int) -> TaggedWords:
        words = _strings(record, self._word_key)
        check_sentence_length(len(words))
        tags = _strings(record, self._tag_key) if self._tags else ["O"] * len(words)
        if len(tags) != len(words):
            raise LineError(
                f'"{self._word_key}" has {len(words)} items and "{self._tag_key}" has '
                f"{len(tags)}; give each word one tag"
            )
        if self._tags:
            tags = [self._tags.read(tag, number) for tag in tags]
        elif SURROGATE.search("".join(words)):  # Half an emoji is tagged, as in raw text.
            words = [SURROGATE.sub("\ufffd", word) for word in words]
        sentence = TaggedWords(words, tags)
        if not all(map(str.strip, words)):
            sentence = _without_blanks(sentence)
            self._left_out["blank words"] += len(words) - len(sentence.words)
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


def only_key(keys: list[str], role: Sequence[str], what: str) -> str:
    """The one among the keys of lists that holds the words, or the tags."""
    fitting = [keys[place] for place in field_names.named(keys, role)]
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
