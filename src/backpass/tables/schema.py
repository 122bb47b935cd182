"""What training decided about a table's columns, and a table that has been read by it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from backpass.tables.columns import Categories, Values, concatenated
from backpass.tables.kinds.categories import Category, Text
from backpass.tables.kinds.dates import Date, Time
from backpass.tables.kinds.missing import Markers
from backpass.tables.kinds.numbers import Number
from backpass.tables.options import MAX_COLUMNS

Form = Number | Category | Date | Time | Text
Position = Annotated[int, Meta(ge=0, le=MAX_COLUMNS)]


class Column(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    form: Form
    position: Position | None = None  # among the table's columns, from 0; None for one that is found by name
    markers: Markers = Markers()
    unused: Literal["id", "text"] | None = None  # what it is, if no model can learn from it
    reason: str = ""  # for that

    @property
    def kind(self) -> str:
        """number, category, date, time, id or text."""
        return self.unused or self.form.kind

    @property
    def cased(self) -> bool:
        return self.form.cased if isinstance(self.form, Category) else isinstance(self.form, Text)

    @property
    def has_units(self) -> bool:
        """Whether its numbers have several units, which then form a category."""
        return isinstance(self.form, Number) and len(self.form.units) > 1


class Schema(Struct, frozen=True, forbid_unknown_fields=True):
    """Plain data, which a model stores. It reads any later table as the first was read."""

    columns: tuple[Column, ...]
    named: bool = True  # False where the table had no header, so that the names are positions from 1
    width: Position = 0  # how many columns the table had
    omissible: tuple[tuple[Position, ...], ...] = ()  # sets that a later table without a header may lack

    def only(self, names: Collection[str]) -> Schema:
        wanted = set(names)
        return replace(self, columns=tuple(column for column in self.columns if column.name in wanted))

    def without(self, names: Collection[str | None]) -> Schema:
        return replace(self, columns=tuple(column for column in self.columns if column.name not in names))

    def plus(self, columns: Sequence[Column]) -> Schema:
        """With these columns, in place of any that have their names."""
        by_name = {column.name: column for column in (*self.columns, *columns)}
        return replace(self, columns=tuple(by_name.values()))


@dataclass(frozen=True, eq=False)
class Table:
    """Typed columns, with one value for each row under each column's name.

    Numbers are floats with NaN for missing (float64, or views of the caller's float32 array). Dates and times
    are float64 seconds, and words are `Categories`. Arrays may be read-only or strided.
    """

    columns: tuple[Column, ...]
    values: dict[str, Values]
    rows: int
    units: dict[str, Categories] = field(default_factory=dict)  # of the columns that have several
    verbatim: dict[str, Any] = field(default_factory=dict)  # columns kept as written, for `write_table`

    def __getitem__(self, rows: slice | np.ndarray) -> Table:
        """Some of the rows, by a slice or a mask."""
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else int(np.count_nonzero(rows))
        if count == self.rows:
            return self
        fields: list[dict[str, Any]] = [self.values, self.units, self.verbatim]
        values, units, verbatim = ({name: x[rows] for name, x in held.items()} for held in fields)
        return Table(self.columns, values, count, units, verbatim)

    @classmethod
    def joined(cls, tables: Sequence[Table]) -> Table:
        """Tables with the same columns, one below the other."""
        if len(tables) == 1:
            return tables[0]
        first, values = tables[0], {}
        for column in first.columns:
            held = concatenated([table.values[column.name] for table in tables])
            is_category = isinstance(column.form, Category) and isinstance(held, Categories)
            values[column.name] = column.form.merged(held) if is_category else held  # type: ignore[union-attr, arg-type]
        units: Any = {name: concatenated([table.units[name] for table in tables]) for name in first.units}
        return cls(first.columns, values, sum(table.rows for table in tables), units)
