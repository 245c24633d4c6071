"""Words to pieces. Each word is tokenized alone, so its pieces never depend on its neighbours."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import tokenizers
from tokenizers import AddedToken

from cmvner.errors import InputError
from cmvner.util.console import notice, warn
from cmvner.util.files import StrPath, read_json, write_json
from cmvner.util.hub import model_folder

Vocab = dict[str, int]
ROBERTA_TYPES = ("roberta", "xlm-roberta", "camembert")
# Google's limit. Hugging Face's tokenizers give up on a word at 100 characters.
LONGEST_SPLIT_WORD = 200
SPECIAL_LISTS = ("additional_special_tokens", "extra_special_tokens")
MATCHING_RULES = ("single_word", "lstrip", "rstrip", "normalized", "special")


class Tokenizer(ABC):
    cls_token: str
    sep_token: str
    pad_token: str
    unk_token: str
    reserved: tuple[str, ...]  # the special tokens that are plain text wherever text spells them
    do_lower_case = False

    def __init__(
        self, backend: tokenizers.Tokenizer, vocabulary_file: Path, vocab: Vocab | None = None
    ) -> None:
        self.vocabulary_file = vocabulary_file
        self.vocab: Vocab = vocab or backend.get_vocab()
        self._backend = backend
        self.added_tokens = [token for token in _added_to(backend) if not token.special]
        self._pieces = dict(zip(self.vocab.values(), self.vocab, strict=True))
        # Text must never turn into a piece that structures a window.
        for special in (self.cls_token, self.sep_token, self.pad_token):
            self._pieces[self.vocab[special]] = self.unk_token

    def tokenize(self, word: str) -> list[str]:
        return self.tokenize_words([word])[word]

    def tokenize_words(self, words: Iterable[str]) -> dict[str, list[str]]:
        """The pieces of each distinct word. An invisible word is one unknown piece."""
        distinct, unknown = list(dict.fromkeys(words)), self.unk_token
        encodings = self._backend.encode_batch_fast(
            [self._prepare(word) for word in distinct], add_special_tokens=False
        )
        return {
            word: [self._pieces.get(index, unknown) for index in encoding.ids] or [unknown]
            for word, encoding in zip(distinct, encodings, strict=True)
        }

    def convert_tokens_to_ids(self, pieces: Iterable[str]) -> list[int]:
        return list(map(self.vocab.__getitem__, pieces))

    def _prepare(self, word: str) -> str:
        word = word.encode("utf-8", "replace").decode("utf-8")  # The backend takes no surrogate.
        # It would lower a final Σ to σ, where Google has ς. But added tokens come from
        # transformers, which leaves lowering to the backend, and some are found only in capitals.
        return word.lower() if self.do_lower_case and not self.added_tokens else word

    def save(self, folder: Path, max_length: int | None = None) -> None:
        """Write the files that both we and transformers load."""
        try:
            self._write(folder)
            if max_length:  # Without it, a pipeline of transformers crashes on a long text.
                settings = folder / "tokenizer_config.json"
                write_json(settings, read_json(settings) | {"model_max_length": max_length})
        except OSError:
            raise
        except Exception as error:  # The backend is in Rust, and a full disk is no OSError there.
            raise OSError(str(error)) from error

    @abstractmethod
    def continues_word(self, piece: str) -> bool:
        """Whether a cut before this piece would fall inside a word."""

    @abstractmethod
    def _write(self, folder: Path) -> None: ...


class WordPieceTokenizer(Tokenizer):
    """Google's BERT rules, under which a literal "[SEP]" in the text is text."""

    cls_token, sep_token, pad_token, unk_token = "[CLS]", "[SEP]", "[PAD]", "[UNK]"
    reserved = (cls_token, sep_token, pad_token, unk_token, "[MASK]")

    def __init__(
        self, vocabulary_file: Path, lower_flag: bool | None, stated: dict[str, Any] | None = None
    ) -> None:
        """`stated` are the settings of a model's folder. Without them, no other file is read."""
        folder = vocabulary_file.parent
        added = [] if stated is None else _read_added_tokens(folder, stated, self.reserved)
        stated = stated or {}
        self._lines = _read_vocabulary(vocabulary_file)
        vocab = {piece: index for index, piece in enumerate(self._lines)}
        for special in (self.cls_token, self.sep_token, self.pad_token, self.unk_token):
            if special not in vocab:
                raise InputError(
                    f"{vocabulary_file}: has no {special}; give a BERT model's vocab.txt"
                )
        self.do_lower_case = _settle_casing(
            vocabulary_file, _is_uncased(self._lines), lower_flag, stated.get("do_lower_case")
        )
        self._strip_accents = stated.get("strip_accents")
        self._split_chinese = stated.get("tokenize_chinese_chars", True)

        backend = tokenizers.Tokenizer(
            tokenizers.models.WordPiece(
                vocab, unk_token=self.unk_token, max_input_chars_per_word=LONGEST_SPLIT_WORD
            )
        )
        backend.normalizer = tokenizers.normalizers.BertNormalizer(
            lowercase=self.do_lower_case,
            strip_accents=self._strip_accents,
            handle_chinese_chars=self._split_chinese,
        )
        backend.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
        added = _with_embeddings(added, backend, stated.get("vocab_size"), folder)
        if any(not token.special for token in added):
            backend.add_tokens(added)
            backend.encode_special_tokens = True
            vocab |= {t.content: id_ for id_, t in backend.get_added_tokens_decoder().items()}
        super().__init__(backend, vocabulary_file, vocab)

    def continues_word(self, piece: str) -> bool:
        return piece.startswith("##")

    def _write(self, folder: Path) -> None:
        import_transformers().BertTokenizer(
            vocab=self._backend.get_vocab(with_added_tokens=False),
            added_tokens_decoder=self._backend.get_added_tokens_decoder(),
            do_lower_case=self.do_lower_case,
            strip_accents=self._strip_accents,
            tokenize_chinese_chars=self._split_chinese,
            split_special_tokens=True,
        ).save_pretrained(folder)
        (folder / "vocab.txt").write_bytes("".join(f"{line}\n" for line in self._lines).encode())


class RobertaTokenizer(Tokenizer):
    """RoBERTa's byte pairs, and the sentence pieces of its kin. Both mark a word's *start*."""

    cls_token, sep_token, pad_token, unk_token = "<s>", "</s>", "<pad>", "<unk>"
    reserved = (
        *(cls_token, sep_token, pad_token, unk_token, "<mask>"),
        *("<s>NOTUSED", "</s>NOTUSED", "<unk>NOTUSED"),  # CamemBERT's
    )

    def __init__(self, folder: Path, stated: dict[str, Any]) -> None:
        files = [folder / "tokenizer.json", folder / "vocab.json"]
        vocabulary_file = next(filter(Path.is_file, files), None)
        if vocabulary_file is None:
            raise InputError(f"{folder}: has no tokenizer.json; add the model's tokenizer files")
        settings = folder / "tokenizer_config.json"
        self._settings = read_json(settings) if settings.is_file() else {}
        if stated.get("format_version") == 1:
            # Such a folder may have inherited this list, but was trained by tokenizer.json alone.
            stated = {key: value for key, value in stated.items() if key != "added_tokens_decoder"}
        backend = _read_roberta_backend(vocabulary_file)
        added = _read_added_tokens(folder, stated, self.reserved)
        if any(not token.special for token in added):
            known = {token.content: token for token in (*_added_to(backend), *added)}
            added = _with_embeddings([*known.values()], backend, stated.get("vocab_size"), folder)
            # The backend has no way to remove a token, or to make a special one ordinary.
            bare = json.loads(backend.to_str()) | {"added_tokens": []}
            backend = tokenizers.Tokenizer.from_str(json.dumps(bare))
            backend.add_tokens(added)
        backend.encode_special_tokens = True

        vocab = backend.get_vocab()
        structure = (self.cls_token, self.sep_token, self.pad_token, self.unk_token)
        if missing := [special for special in structure if special not in vocab]:
            raise InputError(
                f"{vocabulary_file}: has no {missing[0]}; choose a model with RoBERTa's special "
                f"pieces, {' '.join(structure)}"
            )
        # CamemBERT lists <unk> twice and uses the first, and adds a piece that it has no row for.
        ids = range(vocab[self.unk_token] + 1)
        vocab[self.unk_token] = next(i for i in ids if backend.id_to_token(i) == self.unk_token)
        vocab.pop("<unk>NOTUSED", None)
        super().__init__(backend, vocabulary_file, vocab)

    def continues_word(self, piece: str) -> bool:
        return not piece.startswith(("Ġ", "▁"))

    def _write(self, folder: Path) -> None:
        self._backend.save(str(folder / "tokenizer.json"))
        # Any other mention of an added token would overrule tokenizer.json in transformers.
        added = [token.content for token in self.added_tokens]
        inherited = {
            key: value
            for key, value in self._settings.items()
            if key not in ("added_tokens_decoder", *SPECIAL_LISTS) and value not in added
        }
        ours = {"add_prefix_space": True, "split_special_tokens": True}
        write_json(folder / "tokenizer_config.json", inherited | ours)


def load_tokenizer(source: StrPath, do_lower_case: bool | None = None) -> Tokenizer:
    """The tokenizer of a hub name, a model folder or a vocab.txt.

    With `do_lower_case` None, casing follows the model's files, or else its vocabulary.
    """
    if Path(source).is_file():
        return WordPieceTokenizer(Path(source), do_lower_case)
    folder = model_folder(source, weights=False)
    stated: dict[str, Any] = {}
    for file in filter(Path.is_file, [folder / "tokenizer_config.json", folder / "config.json"]):
        stated |= read_json(file)

    if stated.get("model_type") in ROBERTA_TYPES:
        if do_lower_case:
            raise InputError(f"{source}: RoBERTa vocabularies are cased; drop --do_lower_case")
        return RobertaTokenizer(folder, stated)
    for file in filter(Path.is_file, [folder / "vocab.txt", folder / "tokenizer.json"]):
        return WordPieceTokenizer(file, do_lower_case, stated)
    raise InputError(f"{source}: has no vocab.txt or tokenizer.json; add the model's vocabulary")


def import_transformers() -> ModuleType:
    """transformers takes seconds to import, and warns of a PyTorch that we do not need."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    import transformers

    return transformers


def _added_to(backend: tokenizers.Tokenizer) -> list[AddedToken]:
    by_id = backend.get_added_tokens_decoder()
    return [by_id[index] for index in sorted(by_id)]


def _read_roberta_backend(file: Path) -> tokenizers.Tokenizer:
    """It puts a space before each word, which alone would get the pieces of a word's middle."""
    try:
        if file.name == "tokenizer.json":
            backend = tokenizers.Tokenizer.from_file(str(file))
        else:
            auto = import_transformers().AutoTokenizer
            backend = auto.from_pretrained(file.parent, trust_remote_code=False).backend_tokenizer
    except Exception as error:  # The Rust backend raises plain Exception.
        raise InputError(f"{file}: unreadable ({error}); fetch it again") from error
    splitters = tokenizers.pre_tokenizers
    if isinstance(backend.model, tokenizers.models.Unigram):
        backend.pre_tokenizer = splitters.Sequence(
            [splitters.WhitespaceSplit(), splitters.Metaspace(prepend_scheme="always")]
        )
    else:
        backend.pre_tokenizer = splitters.ByteLevel(add_prefix_space=True)
    backend.no_padding()
    backend.no_truncation()
    return backend


def _read_vocabulary(file: Path) -> list[str]:
    try:
        if file.suffix == ".json":
            vocab = read_json(file)["model"]["vocab"]
            return sorted(vocab, key=vocab.get)
        # Not splitlines: some vocabularies hold U+0085 or U+2028 as a piece.
        lines = file.read_bytes().decode("utf-8-sig").removesuffix("\n").split("\n")
    except (UnicodeDecodeError, KeyError, AttributeError) as error:
        raise InputError(f"{file}: not a WordPiece vocabulary; give a BERT vocab.txt") from error
    return [line.rstrip("\r") for line in lines]


def _is_uncased(pieces: list[str]) -> bool | None:
    """None where the vocabulary has too few letters with case to tell."""
    with_case = [piece for piece in pieces if piece[:1] not in "[<" and piece.swapcase() != piece]
    if len(with_case) < 10:
        return None
    return sum(piece != piece.lower() for piece in with_case) < 0.01 * len(with_case)


def _settle_casing(file: Path, uncased: bool | None, flag: bool | None, stated: Any) -> bool:
    if flag is not None:
        if uncased is not None and flag != uncased:
            kind, cure = ("uncased", "add") if uncased else ("cased", "drop")
            raise InputError(f"{file}: this vocabulary is {kind}; {cure} --do_lower_case")
        return flag
    if stated is None:
        return bool(uncased)
    if uncased is not None and bool(stated) != uncased:
        # transformers follows the settings, so the model has learnt from text prepared that way.
        cure = "; to fine-tune it on lowered text, add --do_lower_case" if uncased else ""
        warn(
            f"{file}: the model's settings say do_lower_case={bool(stated)}, which does not fit "
            f"this vocabulary; following the settings, as transformers does{cure}"
        )
    return bool(stated)


def _read_added_tokens(
    folder: Path, stated: dict[str, Any], reserved: Collection[str]
) -> list[AddedToken]:
    """The tokens that were added to a vocabulary after it was made, in the order of their ids.

    They are cut out of a word before the rest is split into pieces, unless they are `special`.
    The `reserved` ones, such as [SEP], always are. transformers finds the other special tokens in
    text unless the settings forbid it, so they come back as ordinary ones.
    """
    try:
        listed = _listed_tokens(folder, stated)
        for entry in listed:
            is_split = entry.get("special", False) and stated.get("split_special_tokens", False)
            entry.setdefault("normalized", not entry.get("special"))
            entry["special"] = is_split or entry["content"] in reserved
        return [
            AddedToken(entry["content"], **{k: entry[k] for k in MATCHING_RULES if k in entry})
            for entry in listed
        ]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder}: the added tokens in its tokenizer's files are unreadable ({error!r}); "
            "fetch or copy those files again"
        ) from error


def _with_embeddings(
    tokens: list[AddedToken], backend: tokenizers.Tokenizer, rows: object, folder: Path
) -> list[AddedToken]:
    """Leave out the tokens whose ids would pass the model's `rows`, if those are known.

    Such a model has never read them, and transformers fails on text that holds one.
    """
    if not isinstance(rows, int):
        return tokens
    new = [token for token in tokens if backend.model.token_to_id(token.content) is None]
    beyond = new[max(0, rows - backend.get_vocab_size(with_added_tokens=False)) :]
    if missed := [token.content for token in beyond if not token.special]:
        notice(
            f'{folder}: the model has no embeddings for added tokens such as "{missed[0]}"; '
            "splitting them like other text"
        )
    left_out = {token.content for token in beyond}
    return [token for token in tokens if token.content not in left_out]


def _listed_tokens(folder: Path, stated: dict[str, Any]) -> list[dict[str, Any]]:
    """Each generation of transformers wrote them elsewhere, and the newer place wins."""

    def content_of(name: str) -> dict[str, Any]:
        return read_json(folder / name) if (folder / name).is_file() else {}

    if "added_tokens_decoder" in stated:
        specials = _special_tokens(stated)
        by_id = {int(index): entry for index, entry in stated["added_tokens_decoder"].items()}
    else:
        specials = _special_tokens(stated | content_of("special_tokens_map.json"))
        by_id = {
            index: {"content": content, "special": content in specials}
            for content, index in content_of("added_tokens.json").items()
        }
        serialized = content_of("tokenizer.json").get("added_tokens", ())
        by_id |= {entry["id"]: entry for entry in serialized}
    listed = {by_id[index]["content"]: dict(by_id[index]) for index in sorted(by_id)}
    # A piece of the vocabulary, such as [unused1], can be made special by naming it alone.
    return [*listed.values(), *(specials[name] for name in specials if name not in listed)]


def _special_tokens(stated: dict[str, Any]) -> dict[str, dict[str, Any]]:
    named = [value for key, value in stated.items() if key.endswith("_token")]
    for tokens in filter(None, map(stated.get, SPECIAL_LISTS)):
        named += tokens.values() if isinstance(tokens, dict) else tokens
    entries = [{"content": token} if isinstance(token, str) else token for token in named]
    return {e["content"]: e | {"special": True} for e in entries if isinstance(e, dict)}
