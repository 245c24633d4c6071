"""The tokens that were added to a vocabulary after it was made, as transformers reads them.

They are cut out of a word before the rest of it is split into pieces.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import AddedToken

from cmvner.errors import InputError
from cmvner.util.console import notice
from cmvner.util.files import read_json

SPECIAL_LISTS = ("additional_special_tokens", "extra_special_tokens")
MATCHING_RULES = ("single_word", "lstrip", "rstrip", "normalized", "special")


def read_added_tokens(
    folder: Path, stated: dict[str, Any], reserved: Collection[str]
) -> list[AddedToken]:
    """In the order of their ids. Those that come back `special` are never found in text.

    The `reserved` ones, such as [SEP], always do. transformers finds the other special tokens
    unless the settings forbid it, so they come back as ordinary ones.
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


def with_embeddings(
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
