"""The codes that --language takes. sentencex accepts any string, and so would hide a typo."""

import json
import locale
import re

from cmvner.errors import InputError

DEFAULT_LANGUAGE = "en"

_ISO_639_1 = """
aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv
dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie
ig ii ik io is it iu ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv
mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no nr nv ny oc oj om or os pa pi pl ps pt qu rm
rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta te tg th ti tk tl tn to tr ts
tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu
"""
# The locales add codes of three letters, such as "ast" and "nds", where there is none of two.
_CODES = {
    *_ISO_639_1.split(),
    *(name.partition("_")[0] for name in locale.locale_alias.values() if "_" in name),
}


def language_code(language: str) -> str:
    """The rules of "fr" serve "FR" and "fr-CA" too."""
    code = re.split("[-_]", language.lower())[0]
    if code not in _CODES:
        raise InputError(
            f"{json.dumps(language[:40])} is not a known language code; give one of two letters, "
            "such as fr or fi, or en for the general rules"
        )
    return code


def known_language(language: str) -> str:
    """As a flag's `type`."""
    language_code(language)
    return language
