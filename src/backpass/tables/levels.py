"""Making one category of the spellings that mean the same, and knowing when they do not."""

import re
from collections import Counter, defaultdict

import numpy as np

from backpass.tables.columns import Categories, level_key
from backpass.tables.sources import counts, per_row

# Careless typing gives m/M, f/F or y/Y, n/N. This many letters in both cases are an alphabet.
LETTERS_OF_AN_ALPHABET = 5
_CODE = re.compile(r"0[0-9]+|[0-9]+\.[0-9]*[1-9]0+")
_GENOTYPE = re.compile(r"(?:([a-z])\1)+", re.IGNORECASE)


def merged(cells: Categories, cased: bool) -> Categories:
    """One level for each `level_key`, spelt the commonest way."""
    spaced = [level_key(level, cased=True) for level in cells.levels]
    keys = spaced if cased else list(map(level_key, spaced))
    if len(set(keys)) == len(keys):
        return Categories(cells.codes, spaced)
    rows: Counter[str] = Counter()
    for level, count in zip(spaced, counts(cells).tolist(), strict=True):
        rows[level] += count
    spelling: dict[str, str] = {}
    for level, _ in rows.most_common():
        spelling.setdefault(level_key(level, cased), level)
    code_of = {key: code for code, key in enumerate(spelling)}
    new_codes = np.array([code_of[key] for key in keys], np.int32)
    return Categories(per_row(cells, new_codes, -1), list(spelling.values()))


def clashes(levels: list[str]) -> list[set[str]]:
    """The groups of spellings that differ in more than spaces and still have one key."""
    groups = defaultdict(set)
    for level in levels:
        groups[level_key(level)].add(level_key(level, cased=True))
    return [group for group in groups.values() if len(group) > 1]


def spelling_matters(groups: list[set[str]]) -> bool:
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
