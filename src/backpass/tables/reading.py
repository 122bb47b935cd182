"""Reading chunks by a schema.

A cell's value depends on that cell and on its column's form alone. That is the stored form, unless the whole
column is plainly in another.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from backpass.errors import InputError
from backpass.tables.chunk import Chunk, Misfit, Source, Tell, merged, naming, shown
from backpass.tables.columns import Categories, Values
from backpass.tables.kinds.cells import Cells
from backpass.tables.kinds.dates import Date
from backpass.tables.kinds.missing import Markers, is_nines, numeric_markers, stand_in
from backpass.tables.kinds.numbers import Number
from backpass.tables.libraries import is_a
from backpass.tables.matching import find, match
from backpass.tables.options import ReadOptions
from backpass.tables.schema import Column, Form, Schema, Table


class Reader:
    def __init__(
        self,
        schema: Schema,
        options: ReadOptions,
        tell: Tell,
        whole: Callable[[], Sequence[Chunk]] = tuple,
        is_training: bool = False,
    ) -> None:
        """`whole` gives all of the input or a sample of it. It is called only when a chunk is in doubt."""
        self._options, self._tell, self._whole, self._is_training = options, tell, whole, is_training
        self._forms: dict[tuple[Source, str], Form] = {}
        is_told = options.missing or options.not_missing or options.decimal or options.date_order
        self._schema = schema.plus([_as_told(c, options) for c in schema.columns]) if is_told else schema

    def read(self, chunk: Chunk) -> Table:
        source, schema = chunk.source, self._schema
        values: dict[str, Values] = {}
        units: dict[str, Categories] = {}
        for column, position in zip(schema.columns, self._positions(chunk), strict=True):
            cells = Cells.of(chunk, position, column.markers)
            try:
                form = self._form(column, chunk, cells)
                values[column.name] = form.read(cells)
            except Misfit as misfit:
                is_guess = self._is_training and column.name not in self._options.numeric
                raise chunk.fault(position, misfit, *[("categorical", column.name)] * is_guess) from None
            if isinstance(form, Number) and column.has_units:
                units[column.name] = form.read_units(cells)
            if isinstance(form, Date) and form.ignores_zone(cells):
                self._tell(f"column {shown(cells.name)} is read by its own clock, as training had no zone")
        if source.is_file and schema.named != source.named:
            self._tell("columns are matched by position, as either this file or the model's had no header")
        kept = find(source, self._options.verbatim)
        verbatim = {source.names[position]: _as_written(chunk, position) for position in kept}
        return Table(schema.columns, values, chunk.rows, units, verbatim)

    def _positions(self, chunk: Chunk) -> list[int]:
        if not chunk.source.is_file:
            return match(chunk.source, self._schema)
        with naming(chunk.places[0].file):
            return match(chunk.source, self._schema)

    def _form(self, column: Column, chunk: Chunk, cells: Cells) -> Form:
        stored: Any = column.form
        if not isinstance(stored, Number | Date):
            return stored
        key = chunk.source, column.name
        if self._forms and key in self._forms:
            return self._forms[key]
        if (form := stored.adapted(cells, self._options)) is None:
            return stored
        alike = [other for other in self._whole() if other.source == chunk.source]
        if alike and alike != [chunk]:
            witness = merged(alike)
            try:
                form = stored.adapted(Cells.of(witness, cells.position, cells.markers), self._options)
                form = form or stored
            except Misfit as misfit:
                raise witness.fault(cells.position, misfit) from None
        if form != stored and not self._is_training and (how := form.difference(stored)):  # type: ignore[arg-type]
            self._tell(f"column {shown(cells.name)} is not written as in training, and is read {how}")
        self._forms[key] = form
        return form

    def refuse_stand_ins(self, chunks: Sequence[Chunk], are_classes: bool = False) -> None:
        """Refuse a target that holds such as -999. A class may be any other number."""
        tables = list(map(self.read, chunks))
        for place, column in enumerate(self._schema.columns):
            parts: list[Any] = [table.values[column.name] for table in tables]
            marker = stand_in(np.concatenate(parts)) if column.kind == "number" else None
            if marker is None or marker in numeric_markers(column.markers.not_missing):
                continue
            if not are_classes or (marker < 0 and is_nines(marker)):
                chunk, values = next(pair for pair in zip(chunks, parts, strict=True) if marker in pair[1])
                raise self._stand_in(chunk, self._positions(chunk)[place], values == marker, marker)

    def _stand_in(self, chunk: Chunk, position: int, held: np.ndarray, marker: float) -> InputError:
        text = str(marker).removesuffix(".0")
        ways = [f"--missing {text}", f"--not-missing {text}"]
        if not chunk.source.is_file:
            ways = [f"missing=[{text}]", f"not_missing=[{text}]"]
        advice = f"pass {ways[0]} if it stands for a missing value, or {ways[1]} if it is real"
        cause = f"lies far {'below' if marker < 0 else 'above'} the target's other values: {advice}"
        return InputError(f"{chunk.where(position, int(held.argmax()))}: {text} {cause}")


def _as_told(column: Column, options: ReadOptions) -> Column:
    """The user's word overrides what is stored."""
    form, (missing, not_missing) = column.form, column.markers
    if isinstance(form, Number) and options.decimal:
        form = replace(form, decimal=options.decimal)
    if isinstance(form, Date) and options.date_order:
        form = replace(form, order=options.date_order)
    added = (*missing, *options.missing), (*not_missing, *options.not_missing)
    return replace(column, form=form, markers=Markers(*(tuple(dict.fromkeys(x)) for x in added)))


def _as_written(chunk: Chunk, position: int) -> Any:
    """A column in its own type, or else as its text."""
    column = chunk.columns[position]
    is_typed = is_a(column, "polars", "Series")
    return column if is_typed else Cells.of(chunk, position, Markers()).text.as_objects()
