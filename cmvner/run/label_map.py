"""--label_map, which renames entity types so that corpora with different names can be joined."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches

from cmvner.corpus.tags import standard_tag
from cmvner.errors import InputError
from cmvner.taggers.tagger import Text


def parse_label_map(text: str | None) -> dict[str, str]:
    """The new name of each type that the flag names, or O for a type that it drops."""
    names: dict[str, str] = {}
    for pair in filter(str.strip, (text or "").split(",")):
        old, _, new = map(str.strip, pair.rpartition("="))
        if not (old and standard_tag(f"B-{new}")) or new.startswith(("B-", "I-")):
            raise InputError(
                f'--label_map: "{pair}" is not OLD=NEW; name types without B- or I-, '
                "as in person=PER,product=O"
            )
        if new in ("0", "o"):
            raise InputError(f'--label_map: "{new}" is not a type; to drop {old}, write {old}=O')
        if names.setdefault(old, new) != new:
            raise InputError(f"--label_map: {old} becomes both {names[old]} and {new}; drop one")
    return names


def types_in(tags: Text) -> set[str]:
    return {tag[2:] for tag in set().union(*tags) - {"O"}}


def check_label_map(names: Mapping[str, str], types: Collection[str]) -> None:
    """Refuse a name that looks mistyped. `types` are those of the data, before any is renamed."""
    for old, new in names.items():
        if old not in types:
            guess = "".join(f"did you mean {t}? " for t in get_close_matches(old, types, 1))
            raise InputError(
                f'--label_map: the data has no type "{old}"; {guess}'
                f"its types are {', '.join(sorted(types))}, so name one of them or drop {old}={new}"
            )
        # A new name may be anything, so only another's very letters show a slip.
        for kept in sorted({*types} - names.keys()):
            if new not in types and sorted(new.lower()) == sorted(kept.lower()):
                raise InputError(
                    f'--label_map: "{new}" would be a new type beside {kept}; '
                    f"write {old}={kept}, or add {kept}={kept} to keep the two apart"
                )


def with_types_renamed(tags: Text, names: Mapping[str, str]) -> Text:
    """Each tag is renamed once, so two types can trade names."""
    changes = {
        prefix + old: "O" if new == "O" else prefix + new
        for old, new in names.items()
        for prefix in ("B-", "I-")
    }
    return [[changes.get(tag, tag) for tag in sentence] for sentence in tags] if names else tags
