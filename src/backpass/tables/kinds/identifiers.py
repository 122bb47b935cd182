"""Telling identifiers and free text from features. In doubt a column stays a feature."""

import re
from typing import Literal

import numpy as np

from backpass.tables.columns import Categories

MIN_ROWS = 20  # in a smaller table any column can be unique by chance
MIN_ROWS_IF_NAMED = 5
NEARLY_ALL = 0.95
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han, in which no space stands between words
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = re.compile(rf"[{UNSPACED}]{{1,3}}|[^\s{UNSPACED}]+")
_ID_NAME = re.compile(
    r"(.* )?(id|uid|uuid|guid|no|nr)|id .*|#|index|idx|serial|key|row ?(id|num|number|index|names?)?"
    r"|(customer|user|order|patient)id|unnamed \d+|index level \d+"
    r"|(account|case|customer|employee|invoice|order|record|serial) (number|num)"
)
_MEASURE_NAME = re.compile(
    r"\b(x|t|n|time|year|yr|quarter|month|week|day|date|hour|minute|second|period|step|epoch|cycle|trial"
    r"|age|rank|size|count|dose|level|depth|length|distance|price)s?\b"
)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def names_a_measure(name: str) -> bool:
    return bool(_MEASURE_NAME.search(_words(name)))


def why_numbers_identify(name: str, values: np.ndarray, row_numbers: np.ndarray | None) -> str:
    """Why these numbers are an identifier, or nothing if they may be a measurement.

    `row_numbers` says where the rows of a sample lie.
    """
    first = values[:MIN_ROWS_IF_NAMED].tolist()
    if len(set(first)) < MIN_ROWS_IF_NAMED or not all(value.is_integer() for value in first):
        return ""
    named = _ID_NAME.fullmatch(_words(name))
    start, steps = (0, 1) if row_numbers is None else (row_numbers[0], np.diff(row_numbers))
    could_count = first[0] - start in (0, 1) and len(values) >= MIN_ROWS and not names_a_measure(name)
    if (named or could_count) and (np.diff(values) == steps).all():
        return "it numbers the rows"
    if named and (values == np.floor(values)).all() and (np.diff(np.sort(values)) > 0).all():
        return "it is named as an identifier and differs in every row"
    return ""


def kind_of_words(name: str, cells: Categories) -> Literal["id", "text", "category"]:
    filled, distinct = int(np.count_nonzero(cells.codes >= 0)), len(cells.levels)
    named = bool(_ID_NAME.fullmatch(_words(name)))
    if filled < (MIN_ROWS_IF_NAMED if named else MIN_ROWS):
        return "category"
    sample = cells.levels[:: distinct // 200 + 1]
    words = sum(len(_WORD.findall(level, 0, 1000)) for level in sample) / len(sample)
    if distinct >= NEARLY_ALL * filled:
        return "id" if named or words < 1.5 else "text"
    repeats = 5 if words >= 5 else 2  # that a phrase may have on average
    return "text" if words >= 2.5 and distinct > max(filled / repeats, 100) else "category"
