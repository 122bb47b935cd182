"""Helpers for the tests of reading: a table as plain lists, and a file from text."""

from backpass.tables import chunks, parts, sampling, streams, text_chunks
from backpass.tables.columns import Categories
from backpass.tables.files import packing
from backpass.tables.options import ReadOptions
from backpass.tables.streams import read_table


def lists(table):
    return {name: as_list(values) for name, values in table.values.items()}


def as_list(values):
    if isinstance(values, Categories):
        return [values.levels[code] if code >= 0 else None for code in values.codes]
    return [None if value != value else value for value in values.tolist()]


def kinds(table):
    return [column.kind for column in table.columns]


def read(folder, content, known=None, **options):
    path = folder / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, ReadOptions(**options), known=known)


def column(folder, cells, known=None, separator=";", **options):
    """The column `v` of a file, and its values."""
    text = f"k{separator}v\n" + "".join(f'a{separator}"{cell}"\n' for cell in cells)
    table = read(folder, text, known and [known], **options)
    return table.columns[-1], lists(table)["v"]


def shrink(monkeypatch, cells=600, sample=200):
    """Make a table of a few thousand cells large, with many chunks and a sample that is not all of it."""
    monkeypatch.setattr(streams, "LARGE_CELLS", 1000)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", cells)
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", sample)
    monkeypatch.setattr(text_chunks, "HEAD_BYTES", 500)
    monkeypatch.setattr(text_chunks, "TAIL_BYTES", 700)
    monkeypatch.setattr(packing, "BLOCK_BYTES", 1001)
    monkeypatch.setattr(parts, "PIPED_BYTES", 1000)


def stacked(tables):
    """Chunks as one table of plain lists."""
    result = {}
    for table in tables:
        for name, values in lists(table).items():
            result.setdefault(name, []).extend(values)
    return result
