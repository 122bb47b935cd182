"""Which spellings are one label."""

import re
import unicodedata
from collections.abc import Sequence

_PLAIN_NUMBER = re.compile(r"(?:\+|(-))?([0-9]+)(?:\.([0-9]*)|,([0-9]{1,2}|[0-9]{4,}))?")
_BOOLEANS = {"true": "1", "false": "0"}
TRUTHS = (("1", "0"), ("yes", "no"), ("y", "n"), ("t", "f"))  # as keys


def level_key(label: object, cased: bool = False) -> str:
    """Two labels are the same category when their keys are equal. `cased` is the column's.

    >>> level_key(" New  York") == level_key("new york"), level_key(1.0) == level_key("1")
    (True, True)
    >>> level_key("a", cased=True) == level_key("A", cased=True)
    False
    """
    text = " ".join(str(label).split())
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
    if cased:
        return text
    if number := _PLAIN_NUMBER.fullmatch(text):
        whole, fraction = number[2].lstrip("0") or "0", (number[3] or number[4] or "").rstrip("0")
        digits = f"{whole}.{fraction}" if fraction else whole
        return f"-{digits}" if number[1] and digits != "0" else digits
    text = unicodedata.normalize("NFKC", text).casefold()
    if text.endswith(".") and text[-2:-1].isalpha():
        text = text[:-1]
    return _BOOLEANS.get(text, text)


def level_codes(levels: Sequence[object], cased: bool) -> dict[str, int]:
    """The index of each level by its key. Where levels say yes and no, so does every other way to say it.

    >>> level_codes(["No", "Yes", "Unsure"], False)[level_key(True)]
    1
    """
    codes = {level_key(level, cased): code for code, level in enumerate(levels) if level is not None}
    words = [key for key in codes if key.isdecimal() or any(key in pair for pair in TRUTHS)]
    for pair in TRUTHS:
        if set(words) == set(pair):
            codes |= {key: codes[own] for other in TRUTHS for key, own in zip(other, pair, strict=True)}
    return codes
