"""Finding columns in a table: those that the user names, and those that a model has stored."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from numbers import Integral

import numpy as np

from backpass.errors import InputError, unknown
from backpass.tables.chunk import Chunk, Source, merged, shown
from backpass.tables.options import Name
from backpass.tables.schema import Schema

MAX_NAMES_LISTED = 8


def name_key(name: str) -> str:
    """Names with equal keys differ only in letter case, spaces and underscores."""
    return "".join(unicodedata.normalize("NFKC", name).replace("_", " ").split()).casefold()


def positions_of(names: Sequence[str], wanted: Sequence[str]) -> list[int | None]:
    """Where each wanted name is. A loose match must be the only one, and not an exact match for another."""
    exact = {name: position for position, name in enumerate(names)}
    found = [exact.get(name) for name in wanted]
    if None in found:
        loose, taken = defaultdict(list), set(found)
        for position, name in enumerate(names):
            if position not in taken:
                loose[name_key(name)].append(position)
        for place, name in enumerate(wanted):
            if found[place] is None and len(candidates := loose[name_key(name)]) == 1:
                found[place] = candidates.pop()
    return found


def find(source: Source, wanted: Sequence[Name]) -> list[int]:
    """The positions of the columns that the user named."""
    positions, width = [], len(source.names) - source.attached
    for name in wanted:
        [position] = positions_of(source.names, [str(name)])
        is_label = isinstance(name, str) or (source.named and any(map(str.isdecimal, source.names)))
        if not is_label and isinstance(name, Integral) and -width <= int(name) < width:
            position = int(name) % width
        elif not source.named and (position is None or not is_label):
            raise InputError(
                f"unknown column {name!r}: the table has no header, so its columns are named '1' to "
                f"'{width}'" + " (--header reads the first line as names)" * source.is_file
            )
        if position is None:
            raise unknown("column", name, source.names[:width])
        positions.append(position)
    return positions


def named(source: Source, wanted: Sequence[Name]) -> list[str]:
    """The same columns' names, as the table has them."""
    return [source.names[position] for position in find(source, wanted)]


def match(source: Source, schema: Schema) -> list[int]:
    """Where each stored column is: by its name, or by its position if either table had no header."""
    names = [column.name for column in schema.columns]
    if source.named and not schema.named:
        labels = [int(name) for name in source.names if name.isdecimal()]
        if labels == sorted(labels) and _kept_positions(source, schema):
            return _by_position(source, schema)
        if 0 in labels:  # pandas counts from 0
            names = [c.name if c.position is None else str(c.position) for c in schema.columns]
    found = positions_of(source.names, names) if source.named else [None]
    if None not in found:
        return [position for position in found if position is not None]
    if not source.named or not schema.named:
        return _by_position(source, schema)
    absent = [name for name, position in zip(names, found, strict=True) if position is None]
    message = f"the model needs the column{'s' * (len(absent) > 1)} {_listed(absent)}, which the table lacks"
    others = [name for position, name in enumerate(source.names) if position not in found]
    raise InputError(message + f" (its other columns are {_listed(others)})" * bool(others))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(shown, names[:MAX_NAMES_LISTED])) + ", ..." * (len(names) > MAX_NAMES_LISTED)


def _kept_positions(source: Source, schema: Schema) -> dict[int, int]:
    """For each position in training, that in this table. Empty if the widths cannot agree."""
    every = range(len(source.names) - source.attached)
    filled = [position for position in every if position not in source.spare]
    for omitted in ((), *schema.omissible):
        trained = [position for position in range(schema.width) if position not in omitted]
        if len(filled) <= len(trained) <= len(every):
            return dict(zip(trained, filled if len(filled) == len(trained) else every, strict=False))
    return {}


def _by_position(source: Source, schema: Schema) -> list[int]:
    kept, width = _kept_positions(source, schema), len(source.names) - source.attached - len(source.spare)
    if not kept and any(column.position is not None for column in schema.columns):
        fewer = [schema.width - len(omitted) for omitted in schema.omissible[:1]]
        raise InputError(
            f"the table has {width} columns, and the model expects {schema.width}"
            + "".join(f", or {count} without the target" for count in fewer)
            + ": columns without names are matched by position"
        )
    for column in schema.columns:
        if column.position is not None and column.position not in kept:
            raise InputError(f"the table has {width} columns, so it lacks column {column.position + 1}")
    return [find(source, [c.name])[0] if c.position is None else kept[c.position] for c in schema.columns]


def aligned(chunks: Sequence[Chunk], dropped: Sequence[Name]) -> Chunk:
    """The parts of an input as one chunk. Each must have every column that is not dropped."""
    if len(chunks) == 1:
        return chunks[0]
    source, parts = chunks[0].source, []
    names = list(source.names)
    for chunk in chunks:
        found = {*positions_of(chunk.source.names, names), *chunk.source.spare}
        names += [name for position, name in enumerate(chunk.source.names) if position not in found]
    marks = {chunk.source.decimal for chunk in chunks} - {None}
    source = source._replace(names=tuple(names), decimal=marks.pop() if len(marks) == 1 else None)
    optional = {*find(source, dropped), *source.spare}
    for chunk in chunks:
        places, nothing = positions_of(chunk.source.names, names), np.full(chunk.rows, np.nan)
        for position, place in enumerate(places):
            if place is None and position not in optional:
                file, name = chunk.places[0].file, shown(names[position])
                raise InputError(f"{file} lacks the column {name}, which another part has")
        columns = [nothing if place is None else chunk.columns[place] for place in places]
        parts.append(Chunk(source, columns, chunk.places))
    return merged(parts)
