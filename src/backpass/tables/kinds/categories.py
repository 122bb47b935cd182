"""A column of words: one category for the spellings that mean the same, and knowing when they do not."""

import re
from collections import Counter, defaultdict
from typing import ClassVar

import numpy as np
from msgspec import Struct

from backpass.tables.chunk import Misfit, Tell, shown
from backpass.tables.columns import Categories
from backpass.tables.kinds.cells import Cells
from backpass.tables.kinds.labels import level_key
from backpass.tables.kinds.missing import ANYWHERE, without_markers

TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
# Careless typing gives m/M, f/F or y/Y, n/N. This many letters in both cases are an alphabet.
LETTERS_OF_AN_ALPHABET = 5
_CODE = re.compile(r"0[0-9]+|[0-9]+\.[0-9]*[1-9]0+")
_GENOTYPE = re.compile(r"(?:([a-z])\1)+", re.IGNORECASE)
_AS_DIGITS = {"yes": "1", "no": "0", "1": "1", "0": "0"}


class Text(Struct, frozen=True, tag="text", tag_field="kind", forbid_unknown_fields=True):
    """Words as they are written. There can be millions, and only blanks around them make two of them one."""

    kind: ClassVar = "text"

    def read(self, cells: Cells) -> Categories:
        text = cells.once(words, True)
        levels = Categories.of(text.levels) if text.levels != cells.text.levels else None
        return Categories(text.per_row(levels.codes, -1), levels.levels) if levels else text


class Category(Struct, frozen=True, tag="category", tag_field="kind", forbid_unknown_fields=True):
    """How a column's labels are told apart."""

    kind: ClassVar = "category"
    cased: bool = False  # whether a and A, or 07 and 7, are different: pass it to `level_key`
    truths: bool = False  # whether every label says yes or no, so that yes and True are one
    long_codes: bool = False  # whether labels have more digits than a float holds
    has_total: bool = False  # whether one is spelt as the label of a closing total is

    def read(self, cells: Cells) -> Categories:
        typed = cells.typed if self.long_codes else None
        if typed is not None and typed.dtype.kind == "f" and (rounded := np.abs(typed) >= 2**53).any():
            cause = "is a float, which has lost the last digits of this code (use Int64 or text)"
            raise Misfit(row := int(rounded.argmax()), f"{typed[row]:.0f}", cause)
        return self.merged(cells.once(words, self.cased))

    def key(self, label: object) -> str:
        key = level_key(label, self.cased)
        return _AS_DIGITS.get(key, key) if self.truths else key

    def merged(self, text: Categories, counts: np.ndarray | None = None) -> Categories:
        """One level for each key, spelt the commonest way. `counts` are the rows of each spelling."""
        spaced = [level_key(level, cased=True) for level in text.levels]
        keys = list(map(self.key, spaced)) if len(spaced) > 1 else spaced
        if len(set(keys)) == len(keys):
            return Categories(text.codes, spaced)
        rows: Counter[str] = Counter()
        for level, count in zip(spaced, (text.counts() if counts is None else counts).tolist(), strict=True):
            rows[level] += count
        spelling: dict[str, str] = {}
        for level, _ in rows.most_common():
            spelling.setdefault(self.key(level), level)
        code_of = {key: code for code, key in enumerate(spelling)}
        new_codes = np.array([code_of[key] for key in keys], np.int32)
        return Categories(text.per_row(new_codes, -1), list(spelling.values()))


def words(cells: Cells, cased: bool) -> Categories:
    return without_markers(cells.text, cells.markers, ANYWHERE, cased)


def category_form(cells: Cells, cased: bool, tell: Tell) -> Category:
    levels = cells.once(words, cased).levels
    groups = defaultdict(set)
    for level in levels:
        groups[level_key(level)].add(level_key(level, cased=True))
    if not cased and (clashes := [group for group in groups.values() if len(group) > 1]):
        cased = _spelling_matters(clashes)
        example = " and ".join(map(shown, sorted(clashes[0])[:2]))
        way_out = "--keep-case" if cells.source.is_file else "keep_case"
        outcome = "different categories" if cased else f"one category ({way_out} keeps them apart)"
        tell(f"column {shown(cells.name)}: {example} are read as {outcome}")
    return Category(
        cased,
        truths=not cased and groups.keys() <= _AS_DIGITS.keys(),
        long_codes=any(len(key) > 15 and key.isdecimal() for key in groups),
        has_total=any(map(TOTAL.fullmatch, groups)),
    )


def _spelling_matters(groups: list[set[str]]) -> bool:
    """Whether clashing spellings are different things: a and A in an alphabet, Aa and aa, 1.1 and 1.10."""
    letters = sum(all(len(spelling) == 1 for spelling in group) for group in groups)
    return letters >= LETTERS_OF_AN_ALPHABET or any(map(_is_deliberate, groups))


def _is_deliberate(group: set[str]) -> bool:
    if any(map(_CODE.fullmatch, group)):
        return True
    if all(map(_GENOTYPE.fullmatch, group)):
        return any(not spelling.isupper() and not spelling.islower() for spelling in group)
    ordinary = (str.lower, str.upper, str.title, str.capitalize)
    return sum(all(spelling != style(spelling) for style in ordinary) for spelling in group) > 1
