"""Deciding how to read each column. It is done once, in training."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from backpass.errors import InputError, require
from backpass.tables.chunk import Chunk, Misfit, Tell, shown
from backpass.tables.columns import is_present
from backpass.tables.kinds.categories import Text, category_form, words
from backpass.tables.kinds.cells import Cells
from backpass.tables.kinds.dates import guess_dates
from backpass.tables.kinds.identifiers import kind_of_words, why_numbers_identify
from backpass.tables.kinds.missing import ANYWHERE, Markers
from backpass.tables.kinds.number_guess import guess_numbers, number_form
from backpass.tables.kinds.numbers import Number, evidence
from backpass.tables.libraries import is_declared_category
from backpass.tables.matching import find
from backpass.tables.options import ReadOptions
from backpass.tables.schema import Column, Form, Schema

# Beside these, NA is North America or Namibia.
_PLACES = frozenset(("EU", "EMEA", "APAC", "LATAM", "ZA"))
_EMPTY = "it has no values"


def guess(chunk: Chunk, options: ReadOptions, tell: Tell, row_numbers: np.ndarray | None = None) -> Schema:
    """The schema of a table. If the chunk is a sample, `row_numbers` says where its rows lie."""
    source, markers = chunk.source, Markers(tuple(options.missing), tuple(options.not_missing))
    lists = (
        options.targets,
        options.categorical,
        options.numeric,
        options.text,
        options.keep_case,
        options.drop,
    )
    targets, categorical, numeric, texts, cased, dropped = (set(find(source, names)) for names in lists)
    for position in targets & dropped:
        raise InputError(f"the target {shown(source.names[position])} cannot also be dropped")
    for position in categorical & numeric:
        raise InputError(f"column {shown(source.names[position])} cannot be both categorical and numeric")
    for name in (shown(source.names[position]) for position in texts & (targets | categorical | numeric)):
        raise InputError(f"column {name} cannot be free text and also a target, categorical or numeric")

    def decide(position: int) -> Column:
        cells, name = Cells.of(chunk, position, markers), source.names[position]
        if position in texts:
            return Column(name, Text(), None, markers)
        if position in numeric:
            return _measures(name, number_form(cells, options), cells)
        is_category = position in categorical or is_declared_category(cells.column)
        is_used = is_category or position in targets
        if not is_used and _is_empty(cells):
            return Column(name, Text(), None, markers, "text", _EMPTY)
        if not is_category and (form := guess_numbers(cells, options, tell) or guess_dates(cells, options)):
            reason = ""
            if isinstance(form, Number) and not is_used:
                with suppress(Misfit):  # which the reading names, unless another file's form explains it
                    reason = why_numbers_identify(name, form.read(cells), row_numbers)
            return replace(_measures(name, form, cells), unused="id" if reason else None, reason=reason)
        return _words(chunk, cells, position in cased, is_used, tell)

    columns = {}
    for position in range(len(source.names)):
        try:
            columns[position] = None if position in dropped else decide(position)
        except Misfit as misfit:
            raise chunk.fault(position, misfit, ("categorical", source.names[position])) from None
    own = range(len(source.names) - source.attached)
    for position in source.spare:
        if (column := columns[position]) and column.reason == _EMPTY:
            del columns[position]
    places = {position: place for place, position in enumerate(p for p in own if p in columns)}
    found = [replace(column, position=places.get(p)) for p, column in columns.items() if column]
    require(found, "every column is dropped")
    features = [column for p, column in columns.items() if column and p in own and p not in targets]
    schema = Schema(tuple(found), source.named, len(places))
    return _with_a_feature(schema, features)


def _is_empty(cells: Cells) -> bool:
    if cells.typed is None:
        return not cells.probe.levels and not cells.once(words, False).levels
    return not is_present(cells.typed[:1]).any() and not is_present(cells.typed).any()


def _measures(name: str, form: Form, cells: Cells) -> Column:
    """Where losses stand in brackets, as in accounts, a dash is 0 and not a missing value."""
    markers = cells.markers
    if isinstance(form, Number) and cells.typed is None:
        is_accounting = "(" in "".join(evidence(cells, form.decimal or ".").levels)
        markers = markers._replace(not_missing=markers.not_missing + ("-",) * is_accounting)
    return Column(name, form, markers=markers)


def _words(chunk: Chunk, cells: Cells, cased: bool, is_used: bool, tell: Tell) -> Column:
    name, levels, markers = chunk.source.names[cells.position], cells.text.levels, cells.markers
    is_place = len(levels) < 300 and "NA" in levels and not _PLACES.isdisjoint(levels)
    is_attached = cells.position >= len(chunk.columns) - chunk.source.attached
    is_y = is_used and is_attached  # whose labels are all real
    if real := sorted(ANYWHERE.intersection(map(str.strip, levels))) if is_y else ["NA"] * is_place:
        markers = markers._replace(not_missing=(*markers.not_missing, *real))
        cells = Cells.of(chunk, cells.position, markers)
    kind = "category" if is_used else kind_of_words(name, cells.once(words, cased))
    if kind == "id":
        return Column(name, Text(), None, markers, "id", "nearly every row has its own value")
    if kind == "text":
        return Column(name, Text(), None, markers)
    return Column(name, category_form(cells, cased, tell), markers=markers)


def _with_a_feature(schema: Schema, features: Sequence[Column]) -> Schema:
    """With nothing else to learn from, a column that counts the rows is the feature."""
    if not all(column.unused for column in features):
        return schema
    counting = schema.only([column.name for column in features if isinstance(column.form, Number)])
    return schema.plus([replace(column, unused=None, reason="") for column in counting.columns])
