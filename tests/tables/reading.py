"""Helpers for the tests of reading: a table as plain lists, and a file from text."""

from types import SimpleNamespace

from backpass.tables import chunk, sample, stream
from backpass.tables.columns import Categories
from backpass.tables.files import delimited, packing, parts
from backpass.tables.files.parts import Files
from backpass.tables.options import ReadOptions
from backpass.tables.stream import Stream


def lists(table):
    return {name: as_list(values) for name, values in table.values.items()}


def as_list(values):
    if isinstance(values, Categories):
        return [values.levels[code] if code >= 0 else None for code in values.codes]
    return [None if value != value else value for value in values.tolist()]


def kinds(table):
    return [column.kind for column in table.columns]


def typed(data, known=None, **options):
    """The whole table, with its schema and the notes. With a schema, it is read as a model reads it."""
    notes = []
    with Stream(data, ReadOptions(**options), notes.append, expected=known) as opened:
        whole = opened.whole()
        schema = known or opened.guess(whole)
        opened.refuse_stand_ins(whole, schema.only(opened.options.targets))
        table = opened.table(whole, schema, is_training=known is None)
    return SimpleNamespace(**vars(table), schema=schema, notes=notes)


def read(folder, content, known=None, **options):
    path = folder / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return typed(Files([path]), known, **options)


def column(folder, cells, known=None, separator=";", **options):
    """The schema of the column `v` of a file, and its values."""
    text = f"k{separator}v\n" + "".join(f'a{separator}"{cell}"\n' for cell in cells)
    table = read(folder, text, known, **options)
    return table.schema.only(["v"]), lists(table)["v"]


def shrink(monkeypatch, cells=600, rows=200):
    """Make a table of a few thousand cells large, with many chunks and a sample that is not all of it."""
    monkeypatch.setattr(stream, "LARGE_CELLS", 1000)
    monkeypatch.setattr(chunk, "CHUNK_CELLS", cells)
    monkeypatch.setattr(sample, "SAMPLE_ROWS", rows)
    monkeypatch.setattr(delimited, "HEAD_BYTES", 500)
    monkeypatch.setattr(delimited, "TAIL_BYTES", 300)
    monkeypatch.setattr(delimited, "BULK_BYTES", 0)
    monkeypatch.setattr(packing, "BLOCK_BYTES", 1001)
    monkeypatch.setattr(parts, "PIPED_BYTES", 1000)


def stacked(tables):
    """Chunks as one table of plain lists."""
    result = {}
    for table in tables:
        for name, values in lists(table).items():
            result.setdefault(name, []).extend(values)
    return result
