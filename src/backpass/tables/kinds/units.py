"""What is written beside a number: a currency, a multiplier such as k, or a unit."""

import re

from backpass.tables.libraries import label

CURRENCIES = "$€£¥₹₩₽₺₪"
CURRENCY = rf"(?:[A-Z]{{0,2}}[{CURRENCIES}]|USD|EUR|GBP|CHF|JPY|INR)"
MULTIPLIERS = {"k": 1e3, "thousand": 1e3, "lakh": 1e5, "lac": 1e5, "cr": 1e7, "crore": 1e7}
MULTIPLIERS |= {"m": 1e6, "mm": 1e6, "mn": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}
_FAMILIES: list[dict[str, float]] = [
    {"m": 1, "mm": 1e-3, "cm": 1e-2, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"g": 1, "mg": 1e-3, "kg": 1e3, "t": 1e6, "lb": 453.59237, "lbs": 453.59237, "oz": 28.349523125},
    {"l": 1, "ml": 1e-3, "cl": 1e-2, "cc": 1e-3, "m3": 1e3},
    {"s": 1, "ms": 1e-3, "sec": 1, "min": 60, "h": 3600, "hr": 3600, "hrs": 3600},
    {"kb": 1, "mb": 1e3, "gb": 1e6, "tb": 1e9},
    {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    {"w": 1, "kw": 1e3},
    {"pa": 1, "hpa": 1e2, "kpa": 1e3},
    {"m2": 1, "sqft": 0.09290304},
    {"m/s": 1, "km/h": 1 / 3.6, "mph": 0.44704},
    {"km/l": 1, "kmpl": 1},
]
_SPANS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_SPANS |= {"month": 2_629_746, "year": 31_556_952}  # the means of the Gregorian calendar
_SIZES = {unit: (size, next(iter(family))) for family in _FAMILIES for unit, size in family.items()}
# 36 months and 60 months are more often labels than amounts, so the words for spans are not among these.
UNITS = frozenset((*_SIZES, "kwh", "hp", "bhp", "km/kg", "mpg", "ppm", "%", "°c", "°f", "°")) - {"in"}
_SIZES |= {word + plural: (size, "s") for word, size in _SPANS.items() for plural in ("", "s")}
_MONEY = re.compile(rf"({CURRENCY}?)(.*)", re.DOTALL)


def split_currency(unit: str) -> tuple[str, str]:
    """Its currency, and the rest."""
    parts = _MONEY.fullmatch(unit)
    assert parts
    return parts[1], parts[2]


def with_unit(value: float, unit: str) -> str:
    currency, rest = split_currency(unit)
    return f"{currency}{label(value)} {rest}".strip()


def is_familiar(unit: str) -> bool:
    return unit.lower() in UNITS or bool(split_currency(unit)[0])


def is_abbreviation(unit: str) -> bool:
    """Whether it must be a multiplier. Alone, m is metres, K is kelvins and 12B is a flat."""
    currency, rest = split_currency(unit)
    return rest.lower() in MULTIPLIERS and bool(currency or rest not in ("m", "mm", "MM", "b", "B", "K"))


def measure(unit: str, abbreviated: bool) -> tuple[float, str]:
    """The unit as so many of a base unit. `abbreviated` says whether the column has multipliers.

    >>> measure("km", False), measure("$M", True), measure("kmpl", False)
    ((1000.0, 'm'), (1000000.0, '$'), (1, 'km/l'))
    """
    currency, rest = split_currency(unit)
    if abbreviated and rest.lower() in MULTIPLIERS:
        return MULTIPLIERS[rest.lower()], currency
    return _SIZES.get(unit.lower(), (1, unit if currency else unit.lower()))
