"""From a source to a typed table: by guessing each column, or as a model has stored them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from backpass.errors import InputError, require
from backpass.tables.columns import Categories, Column, Table, Values
from backpass.tables.converting import Converter
from backpass.tables.guessing import Guess, guess, guess_numbers, guess_words
from backpass.tables.kinds.missing import numeric_markers, stand_in
from backpass.tables.matching import find, match, name_key
from backpass.tables.options import ReadOptions
from backpass.tables.sources import Source, as_written, shown


def assemble(source: Source, options: ReadOptions, known: Sequence[Column] | None) -> Table:
    notes = list(source.notes)
    typed = _guessed(source, options, notes) if known is None else _as_stored(source, options, known, notes)
    verbatim = {
        source.names[position]: as_written(source, position) for position in find(source, options.verbatim)
    }
    values = {column.name: values for column, values in typed}
    return Table(tuple(column for column, _ in typed), values, source.rows, tuple(notes), verbatim)


def is_target(column: Column, options: ReadOptions) -> bool:
    return options.target is not None and name_key(options.target) == name_key(column.name)


def _as_stored(
    source: Source, options: ReadOptions, known: Sequence[Column], notes: list[str]
) -> list[Guess]:
    typed = []
    for column, position in zip(known, match(source, known), strict=True):
        if position is None:
            continue
        if options.missing or options.not_missing:
            column = replace(
                column,
                missing=(*column.missing, *options.missing),
                not_missing=(*column.not_missing, *options.not_missing),
            )
        values = Converter(source, position, column, options, stored=True).convert()
        # One chunk of sorted rows says nothing of how the whole target is spread.
        if is_target(column, options) and not source.settled:
            _check_target(source, column, values)
        typed.append((column, values))
    if source.is_file and known and known[0].named != source.named:
        notes.append("columns are matched by position, as only one of this file and the model's had a header")
    return typed


def _guessed(source: Source, options: ReadOptions, notes: list[str]) -> list[Guess]:
    [target] = find(source, [options.target]) if options.target is not None else [None]
    categorical, numeric, cased, dropped = (
        set(find(source, names))
        for names in (options.categorical, options.numeric, options.keep_case, options.drop)
    )
    require(target not in dropped, f"the target {shown(options.target or '')} cannot also be dropped")
    for position in categorical & numeric:
        raise InputError(f"column {shown(source.names[position])} cannot be both categorical and numeric")

    def decide(position: int, feature: bool) -> Guess:
        column = Column(
            source.names[position],
            "number",
            missing=tuple(options.missing),
            not_missing=tuple(options.not_missing),
            cased=position in cased,
            named=source.named,
            position=position,
            width=len(source.names),
            target_position=target,
        )
        converter = Converter(source, position, column, options, stored=False)
        if position in numeric:
            return guess_numbers(converter)
        if position in categorical or source.is_declared(position):
            return guess_words(converter, True, notes)
        return guess(converter, feature, notes)

    typed = {
        place: decide(place, place == target) for place in range(len(source.names)) if place not in dropped
    }
    others = {place: column for place, (column, _) in typed.items() if place != target}
    if all(column.kind in ("id", "text") for column in others.values()):
        # With nothing else to learn from, a column that counts is the feature.
        typed |= {
            place: decide(place, True) for place in others if not isinstance(typed[place][1], Categories)
        }
    if target is not None:
        _check_target(source, *typed[target])
    return list(typed.values())


def _check_target(source: Source, column: Column, values: Values) -> None:
    if isinstance(values, Categories) or column.kind != "number":
        return
    marker = stand_in(values)
    if marker is None or marker in numeric_markers(column.not_missing):
        return
    text, held = str(marker).removesuffix(".0"), values == marker
    rows = "rows" if source.row_numbers is None else "sampled rows"
    raise InputError(
        f"the target {shown(column.name)} is {text} in {np.count_nonzero(held):,} {rows} (first at "
        f"{source.where(int(held.argmax()))}), far below its other values: "
        f"{source.advice(('missing', text))} if that stands for a missing value, "
        f"or {source.advice(('not-missing', text))} if it is real"
    )
