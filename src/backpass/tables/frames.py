"""Data frames and arrays as typed tables."""

from collections.abc import Sequence
from typing import Any

from backpass.tables.options import Name, ReadOptions
from backpass.tables.schema import Table
from backpass.tables.stream import Stream


def from_frame(data: Any, *, categorical: Sequence[Name] = ()) -> Table:
    """Type a frame of any library, a dict of columns, a 2-D array or a list of rows, as training would.

    >>> [column.kind for column in from_frame({"age": [31, None], "city": ["Oslo", "Lima"]}).columns]
    ['number', 'category']
    """
    with Stream(data, ReadOptions(categorical=categorical)) as stream:
        sample = stream.whole()
        return stream.table(sample, stream.guess(sample))
