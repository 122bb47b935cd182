import subprocess
import sys
from datetime import date, time, timedelta, timezone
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


def test_a_sparse_pandas_column_is_read_as_its_dense_values():
    column = pd.arrays.SparseArray([0, 2.5, np.nan], fill_value=0)
    assert lists(from_frame(pd.DataFrame({"x": column}))) == {"x": [0, 2.5, None]}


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


@pytest.mark.parametrize("frequency", ["Y", "Y-JUN", "Q", "Q-FEB", "M", "W", "W-WED", "D", "h", "min"])
def test_a_period_is_its_start_in_a_frame_and_in_parquet(tmp_path, frequency):
    periods = pd.Series([*pd.period_range("2023-11-15", periods=3, freq=frequency), pd.NaT])
    frame, right = periods.to_frame("p"), [period.start_time.timestamp() for period in periods[:3]]
    assert lists(typed(frame)) == lists(read(tmp_path, frame.to_parquet())) == {"p": [*right, None]}


def test_a_fixed_offset_is_read_from_parquet_and_from_arrow(tmp_path):
    times = pd.date_range("2024-01-01", periods=3, tz=timezone(timedelta(hours=5, minutes=30)))
    frame = pd.DataFrame({"t": times})
    for table in read(tmp_path, frame.to_parquet()), typed(pa.table(frame)):
        assert lists(table) == {"t": [time.timestamp() for time in times]}
        assert lists(typed({"t": times.tz_localize(None)}, table.schema)) == lists(table)


@pytest.mark.parametrize(
    "values", [[1.5, 2.5], [1, 2], [True, False], ["a", "b"], np.array(["2024-01-01", "2024-01-02"], "M8[D]")]
)
def test_a_masked_cell_is_missing(values):
    masked, right = np.ma.array(values, mask=[False, True]), lists(typed({"v": values}))["v"][0]
    assert lists(typed({"v": masked}))["v"] == lists(typed(masked[:, None]))["1"] == [right, None]


@pytest.mark.parametrize("rows", [4, 200])
@pytest.mark.parametrize(
    "maker", [dict, lambda data: pd.DataFrame(data, dtype="Int64"), pl.DataFrame, pa.table]
)
def test_long_codes_keep_their_digits_beside_a_gap(maker, rows):
    codes = [10**16 + 1, 10**16 + 3, None, 10**16 + 1] * (rows // 4)
    assert lists(typed(maker({"c": codes})))["c"] == [code and str(code) for code in codes]


def test_integer_labels_are_names_and_an_arrays_numbers_are_positions():
    array = np.random.default_rng(0).integers(5, size=(30, 3))
    frame = pd.DataFrame(array)
    assert kinds(typed(frame[[2, 0, 1]], categorical=[2])) == ["category", "number", "number"]
    assert kinds(typed(array, categorical=[2])) == kinds(typed(array, categorical=["3"]))
    for trained in typed(frame), typed(array):
        for given in frame, frame[[2, 1, 0]], frame.assign(note="x"), array:
            assert lists(typed(given, trained.schema)) == lists(trained)
