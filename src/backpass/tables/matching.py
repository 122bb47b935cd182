"""Finding columns in a table: those that the user names, and those that a model has stored."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from backpass.errors import InputError, unknown
from backpass.tables.columns import Column
from backpass.tables.sources import Source, shown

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


def find(source: Source, wanted: Sequence[str]) -> list[int]:
    """The positions of the columns that the user named."""
    positions = []
    for name in wanted:
        [position] = positions_of(source.names, [name])
        if position is None and not source.named:
            raise InputError(
                f"unknown column {name!r}: the table has no header, so its columns are named 1 to "
                f"{len(source.names)}" + " (--header reads the first line as names)" * source.is_file
            )
        if position is None:
            raise unknown("column", name, source.names)
        positions.append(position)
    return positions


def match(source: Source, known: Sequence[Column]) -> list[int | None]:
    """Where each stored column is. Only identifiers and text, which no model uses, may be absent."""
    if not known:
        return []
    if not source.named:
        return _by_position(source, known)
    found = positions_of(source.names, [column.name for column in known])
    absent = [
        column.name
        for column, position in zip(known, found, strict=True)
        if position is None and column.kind not in ("id", "text")
    ]
    if not absent:
        return found
    if not known[0].named:
        return _by_position(source, known)
    listed = ", ".join(map(shown, absent[:MAX_NAMES_LISTED])) + ", ..." * (len(absent) > MAX_NAMES_LISTED)
    spare = [name for position, name in enumerate(source.names) if position not in found]
    message = f"the model needs the column{'s' * (len(absent) > 1)} {listed}, which the table lacks"
    if spare:
        message += f" (its other columns are {', '.join(map(shown, spare[:MAX_NAMES_LISTED]))}"
        message += ", ..." * (len(spare) > MAX_NAMES_LISTED) + ")"
    raise InputError(message)


def _by_position(source: Source, known: Sequence[Column]) -> list[int | None]:
    width, trained_width, target = len(source.names), known[0].width, known[0].target_position
    if width == trained_width and all(column.position < width for column in known):
        return [column.position for column in known]
    if width == trained_width - 1 and target is not None:
        if (
            all(column.position != target and column.position <= width for column in known)
            and target <= width
        ):
            return [column.position - (column.position > target) for column in known]
        raise InputError(f"the table has {width} columns, so it lacks the target, column {target + 1}")
    if not trained_width and width == len(known):
        return list(range(width))
    without_target = f", or {trained_width - 1} without the target" * (target is not None)
    raise InputError(
        f"the table has {width} columns, and the model expects {trained_width or len(known)}"
        f"{without_target}: columns without names are matched by position"
    )
