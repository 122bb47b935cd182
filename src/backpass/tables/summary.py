"""What a typed table holds, as plain data for people to check."""

from typing import Any

import numpy as np

from backpass.tables.chunk import shown
from backpass.tables.columns import Categories, Values
from backpass.tables.kinds.calendar import DAY
from backpass.tables.kinds.missing import numeric_markers, stand_in
from backpass.tables.libraries import label
from backpass.tables.schema import Column, Table

LEVELS_LISTED = 4


def summarise(column: Column, values: Values) -> dict[str, Any]:
    """A column's name, kind, count of missing values and range. Dates and times are ISO strings."""
    entry: dict[str, Any] = {"name": column.name, "kind": column.kind, "missing": 0, "min": None, "max": None}
    if isinstance(values, Categories):
        entry |= {"missing": int(np.count_nonzero(values.codes < 0)), "distinct": len(values.levels)}
        if column.kind == "category":
            commonest = np.argsort(-values.counts(), kind="stable")[:LEVELS_LISTED]
            entry["commonest"] = [values.levels[code] for code in commonest]
    else:
        present = values[~np.isnan(values)]
        entry["missing"] = len(values) - len(present)
        if len(present):
            entry["min"], entry["max"] = _ends(column, present)
    more = {"unit": " or ".join(getattr(column.form, "units", ())), "reason": column.reason}
    return entry | {name: value for name, value in more.items() if value}


def _ends(column: Column, values: np.ndarray) -> list[Any]:
    ends = [float(values.min()), float(values.max())]
    if column.kind == "date":
        moments = np.floor(ends).astype(np.int64).astype("datetime64[s]")
        return np.datetime_as_string(moments, "s" if (values % DAY).any() else "D").tolist()
    if column.kind == "time":
        return [f"{int(end // 3600):02}:{int(end // 60 % 60):02}:{int(end % 60):02}" for end in ends]
    return ends


def warnings(table: Table) -> list[str]:
    """Notes on the numbers that look like stand-ins for a missing value."""
    holders: dict[float, list[str]] = {}
    for column in table.columns:
        values = table.values[column.name]
        if column.kind == "number" and not isinstance(values, Categories):
            marker = stand_in(values)
            if marker is not None and marker not in numeric_markers(column.markers.not_missing):
                holders.setdefault(marker, []).append(column.name)
    return [
        f"{label(marker)} lies far {'below' if marker < 0 else 'above'} the other values of {shown(names[0])}"
        + f" and {len(names) - 1} more" * (len(names) > 1)
        + f": pass --missing {label(marker)} if it stands for a missing value"
        for marker, names in holders.items()
    ]
