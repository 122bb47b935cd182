import subprocess
import sys
from datetime import date, time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables.reading import kinds, lists, read, typed

from backpass.errors import InputError
from backpass.tables.frames import from_frame

DATA = {
    "n": [1, None, 3],
    "x": [0.5, float("nan"), None],
    "town": ["Oslo", None, "oslo "],
    "ok": [True, False, None],
    "day": [date(2024, 1, 31), None, date(2024, 2, 1)],
    "at": [time(18), time(0, 30), None],
    "typed": ["1,5", "?", "2"],
    "money": [Decimal("1.25"), None, Decimal("2.00")],
}
HEADER = "n;x;town;ok;day;at;typed;money\n"
ROWS = "1;0,5;Oslo;True;31/01/2024;18:00;1,5;1,25\n;;;False;;00:30;?;\n3;;Oslo;;01/02/2024;;2;2\n"
MAKERS = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "pandas nullable": lambda data: pd.DataFrame(data).convert_dtypes().astype({"day": "M8[s]"}),
    "pandas on arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "records": lambda data: [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)],
}


@pytest.mark.parametrize("repeats", [1, 30])
@pytest.mark.parametrize("maker", MAKERS)
def test_a_frame_and_a_file_give_the_same_table_under_each_others_columns(tmp_path, maker, repeats):
    frame = MAKERS[maker]({name: values * repeats for name, values in DATA.items()})
    text = HEADER + ROWS * repeats
    of_file, of_frame = read(tmp_path, text), typed(frame)
    assert kinds(of_frame) == kinds(of_file)
    assert lists(of_frame) == lists(of_file)
    assert lists(typed(frame, of_file.schema)) == lists(of_file)
    assert lists(read(tmp_path, text, of_frame.schema)) == lists(of_file)


def test_columns_without_names_are_numbered_and_matched_by_position():
    rows = [[1.5, "a"], [None, "b"]]
    for data in (rows, np.array(rows, object), np.array([["1.5", "a"], ["", "b"]])):
        assert lists(from_frame(data)) == {"1": [1.5, None], "2": ["a", "b"]}
    known = typed({"x": [1.0], "c": ["a"]}).schema
    assert lists(typed(rows, known)) == {"x": [1.5, None], "c": ["a", "b"]}


def test_a_float32_array_is_not_copied():
    array = np.random.default_rng(0).random((50, 4), np.float32)
    assert all(np.shares_memory(values, array) for values in from_frame(array).values.values())


@pytest.mark.parametrize("rows", [3, 100])
def test_declared_categories_stay_categories(rows):
    labels = [str(n) for n in range(rows)]
    for frame in (
        pd.DataFrame({"c": pd.Categorical(range(rows), categories=range(rows + 5))}),
        pl.DataFrame({"c": pl.Series(labels, dtype=pl.Enum([*labels, "unused"]))}),
        pa.table({"c": pa.array(labels).dictionary_encode()}),
    ):
        assert from_frame(frame).values["c"].levels == labels
    assert lists(from_frame({"c": [2**60, 2**60 + 1]}, categorical=["c"]))["c"] == [
        str(2**60),
        str(2**60 + 1),
    ]


def test_a_marker_for_missing_matches_real_dates():
    table = typed({"d": np.array(["1900-01-01", "1970-01-02"], "M8[D]")}, missing=["1900-01-01"])
    assert lists(table) == {"d": [None, 86400]}


def test_a_time_zone_is_taken_to_utc():
    frame = pd.DataFrame({"t": pd.to_datetime(["1970-01-01 02:00", None]).tz_localize("Etc/GMT-1")})
    assert lists(from_frame(frame)) == lists(from_frame(pl.from_pandas(frame))) == {"t": [3600, None]}


def test_a_column_of_nothing_fits_any_stored_kind():
    known = typed(DATA).schema
    for nothing in (None, np.nan, pd.NA, pd.NaT):
        frame = pd.DataFrame({name: [nothing] for name in DATA})
        assert lists(typed(frame, known)) == {name: [None] for name in DATA}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"speed": [1, np.inf]}, 'column "speed", row 2: "inf" is infinite'),
        (np.array([[1, 2], [3, -np.inf]]), 'column "2", row 2'),
        ({"a": [1, 2, "x"]}, "row 3.*declare the column categorical"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        ({"a": 1}, "must be a list"),
        ([[1, 2], [3]], "equal length"),
        (np.zeros(3), "Reshape"),
        (np.ones((2, 2), complex), "Complex"),
        (np.zeros((3, 0)), "0 feature"),
    ],
)
def test_data_that_is_no_table_of_finite_values_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        from_frame(data)


def test_arrays_and_small_files_import_no_frame_library(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,x\n")
    code = (
        "import sys; from backpass.tables import frames;"
        "from backpass.tables.files.parts import Files;frames.from_frame([[1, 'a']]);"
        "frames.from_frame(Files(['t.csv']));"
        "assert not {'polars', 'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
