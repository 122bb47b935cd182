"""Several sources, one below the other, as one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from backpass.errors import InputError, require
from backpass.tables.columns import Categories
from backpass.tables.matching import positions_of
from backpass.tables.sources import Cells, Source, per_row, shown, spellings


def joined(labels: Sequence[str], sources: Sequence[Source]) -> Source:
    """Columns are matched by name. One that a part lacks is an error only if it is wanted."""
    if len(sources) == 1:
        return sources[0]
    first = next((source for source in sources if source.named), sources[0])
    names = list(first.names)
    for label, source in zip(labels, sources, strict=True):
        if source.named:
            found = set(positions_of(source.names, names))
            names += [name for position, name in enumerate(source.names) if position not in found]
        else:
            require(
                len(source.names) == len(first.names),
                f"{label} has no header and {len(source.names)} columns, "
                f"and another part has {len(first.names)}",
            )
    places = [positions_of(source.names if source.named else first.names, names) for source in sources]
    starts = np.cumsum([0, *(source.rows for source in sources)])

    def each(position: int, fetch: Callable[[Source, int], Any]) -> list[Any]:
        fetched = []
        for label, source, own in zip(labels, sources, places, strict=True):
            if (place := own[position]) is None:
                raise InputError(f"{label} lacks the column {shown(names[position])}, which another part has")
            fetched.append(fetch(source, place))
        return fetched

    def text(position: int) -> Categories:
        return _stacked(each(position, lambda source, place: source.text(place)))

    def cells(position: int) -> Cells:
        parts = each(position, lambda source, place: source.cells(place))
        arrays = [part for part in parts if not isinstance(part, Categories)]
        is_worded = any(isinstance(part, Categories) and any(part.levels) for part in parts)
        if is_worded or len({array.dtype.kind for array in arrays}) != 1:
            return text(position)
        blank = np.array(None).astype(arrays[0].dtype)
        return np.concatenate([np.full(len(p), blank) if isinstance(p, Categories) else p for p in parts])

    def original(position: int) -> Any:
        import polars as pl

        columns = each(position, lambda source, place: source.original and source.original(place))
        return pl.concat([column.to_frame("") for column in columns], how="vertical_relaxed").to_series()

    def where(row: int) -> str:
        part = int(np.searchsorted(starts, row, "right")) - 1
        return f"{sources[part].where(row - int(starts[part]))} of {labels[part]}"

    marks = {source.decimal for source in sources} - {None}
    return replace(
        first,
        names=names,
        rows=int(starts[-1]),
        cells=cells,
        text=text,
        original=original if all(source.original for source in sources) else None,
        where=where,
        is_declared=lambda position: any(each(position, lambda source, place: source.is_declared(place))),
        finite=False,
        decimal=marks.pop() if len(marks) == 1 else None,
    )


def _stacked(parts: list[Categories]) -> Categories:
    pooled = spellings([level for part in parts for level in part.levels])
    new_codes = np.split(pooled.codes, np.cumsum([len(part.levels) for part in parts[:-1]]))
    codes = [per_row(part, new, -1) for part, new in zip(parts, new_codes, strict=True)]
    return Categories(np.concatenate(codes), pooled.levels)
