"""At prediction a cell is read by its column's stored form, unless the whole column is plainly in another."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from tables.reading import column, lists, read, typed

from backpass.errors import InputError

DAY_FIRST = [f"{day:02}/{month:02}/2023" for day in (1, 15, 28) for month in (1, 6)]
EUROPEAN = ["1.250,50", "8.474", "310"]


def moment(*parts, hours=0):
    return datetime(*parts, tzinfo=timezone(timedelta(hours=hours))).timestamp()


def later(trained, given, **options):
    """The values of a later frame's column, and the notes."""
    table = typed({"v": given}, typed({"v": trained}, **options).schema)
    return lists(table)["v"], " ".join(table.notes)


@pytest.mark.parametrize(
    ("trained", "given", "values"),
    [
        (EUROPEAN, ["8.474"], [8474]),
        (EUROPEAN, ["8.474", "2,5"], [8474, 2.5]),
        (["1,250.50", "310"], ["8,474"], [8474]),
        (["1.5", "310.25"], ["8.474"], [8.474]),
        (["1,5", "310,25"], ["8,474"], [8.474]),
        (DAY_FIRST, ["01/10/2023"], [moment(2023, 10, 1)]),
        (["01/15/2023"], ["01/10/2023", "02/10/2023"], [moment(2023, 1, 10), moment(2023, 2, 10)]),
        (DAY_FIRST, ["2023-10-01", "1 Oct 2023", "01/10/23"], [moment(2023, 10, 1)] * 3),
        (["16-Mar-39", "02-Jun-85"], ["01-Jan-45"], [moment(1945, 1, 1)]),
        (["1931-05-01", "1999-05-01"], ["01-Jan-45"], [moment(1945, 1, 1)]),
        (["2024-05-01", "2031-05-01"], ["01-Jan-45"], [moment(2045, 1, 1)]),
        (pd.period_range("2001", periods=3, freq="Y"), ["2002"], [moment(2002, 1, 1)]),
        (["19M", "201k"], ["950", "1.2B"], [950, 1.2e9]),
        (["1,200.00", "(5.25)"], ["-"], [0]),
        (["85%", "3%"], ["40"], [40]),
        ([0.85, 0.03], ["40%"], [0.4]),
        ([0, 1], ["yes", "No", "True"], [1, 0, 1]),
        (pd.to_timedelta([1, 40], "h"), ["1 days 06:00:00", "30:00"], [108_000] * 2),
        (["6:00", "36:00"], pd.to_timedelta([30], "h"), [108_000]),
    ],
)
def test_the_stored_form_reads_a_cell_that_fits_it_without_a_word(trained, given, values):
    assert later(trained, given) == (pytest.approx(values), "")


def test_an_order_that_the_user_gave_is_stored():
    assert later(["23/01/02", "24/12/31"], ["12/01/02"], date_order="ymd")[0] == [moment(2012, 1, 2)]


@pytest.mark.parametrize(
    ("trained", "given", "named"),
    [
        (DAY_FIRST, ["01/10/2023", "12/31/2023"], 'row 2: "12/31/2023"'),
        (DAY_FIRST, ["01/10/2023", *["12/31/2023"] * 9], 'row 2: "12/31/2023"'),
        (DAY_FIRST, ["25/10/2023", "12/31/2023", "12/30/2023", "12/29/2023"], 'row 2: "12/31/2023"'),
        (EUROPEAN, ["8.474", "2.5"], 'row 2: "2.5"'),
        (["1.5", "2"], ["1.234", "2,5"], 'row 2: "2,5"'),
        (["1.5", "2"], ["1.5", "2,5"], 'row 2: "2,5"'),
        (["1.5", "2"], ["7", "5k"], 'row 2: "5k"'),
        (["85%", "30%"], [0.4], '"0.4" could be a fraction'),
        ([85, 30], ["40%"], '"40%" has a unit'),
        ([5, 30], ["no"], '"no" is not a number'),
        (["2024-01-01 10:00+01:00", "2024-07-01 10:00+02:00"], ["2024-03-01 10:00"], "has no time zone"),
        (np.array([10**16 + 1, 10**16 + 2] * 2), [1e16, np.nan], "lost the last digits"),
    ],
)
def test_a_cell_that_does_not_fit_is_named_and_turns_no_other_round(trained, given, named):
    with pytest.raises(InputError, match=named):
        later(trained, given)


def test_a_mistyped_mark_in_a_file_turns_no_other_round(tmp_path):
    with pytest.raises(InputError, match='line 3: "2,5"'):
        column(tmp_path, ["1.234", "2,5", "5.678"], column(tmp_path, ["1.5"])[0])


@pytest.mark.parametrize(
    ("trained", "given", "first", "note"),
    [
        (
            DAY_FIRST,
            ["01/10/2023", "01/13/2023", "02/14/2023", "03/15/2023"],
            moment(2023, 1, 10),
            "month first",
        ),
        (["1.5", "2"], ["1,5", "2,25", "7"], 1.5, "decimal comma"),
        (EUROPEAN, ["8.474", "2.5", "3.25", "0.5"], 8.474, "decimal point"),
        (["85%", "30%", "5%"], [0.4, 0.25, 0.9], 40, "fractions"),
        (["2024-01-01 10:00"], ["2024-01-01 09:00+09:00"], moment(2024, 1, 1, 9), "own clock"),
    ],
)
def test_a_column_in_another_form_throughout_is_read_so_with_a_note(trained, given, first, note):
    values, said = later(trained, given)
    assert values[0] == pytest.approx(first) and '"v"' in said and note in said


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Oslo", timezone(timedelta(hours=5, minutes=30)), UTC])
def test_a_bare_time_is_in_the_zone_of_training(zone):
    bare = pd.Series(pd.date_range("2024-01-05 10:00", periods=12, freq="30D"))
    zoned = bare.dt.tz_localize(zone)
    right = [time.timestamp() for time in zoned]
    for given in bare, bare.astype(str), zoned.astype(str), zoned.dt.tz_convert("America/Lima"):
        assert later(zoned, given) == (right, "")


def test_a_bare_time_takes_the_one_offset_that_training_wrote():
    assert later(["2024-01-01 10:00+09:00"], ["2024-03-01 10:00"])[0] == [moment(2024, 3, 1, 10, hours=9)]


@pytest.mark.parametrize(
    ("rows", "count"),
    [("Shell,20\nEsso,35\nTotal,41\n", 3), ("Shell,20\nEsso,35\nTotal,55\n", 3), ("Shell,20\nTotal,\n", 2)],
)
def test_a_last_row_for_a_brand_named_total_is_data(tmp_path, rows, count):
    known = read(tmp_path, "brand,litres\nShell,1\nTotal,2\nEsso,7\n").schema
    assert read(tmp_path, "brand,litres\n" + rows, known).rows == count


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("town,a,b\nOslo,1,2\nLima,3,4\nTotal,9,1\n", 3),
        ("town,a,b\nOslo,1,2\nLima,3,4\nTotal,4,6\n", 2),
        ("town,a,b\nOslo,1,2\n\nNew York,,\n", 2),
        ("town,a,b\nOslo,1,2\n#12,,\n", 2),
    ],
)
def test_a_row_that_could_be_data_is_data(tmp_path, text, rows):
    known = read(tmp_path, "town,a,b\nOslo,1,2\nLima,5,6\n").schema
    assert read(tmp_path, text, known).rows == rows


def test_a_first_row_that_counts_up_or_is_mistyped_is_not_dropped(tmp_path):
    known = read(tmp_path, "5,1,7,2,9\n3,8,1,1,2\n").schema
    assert read(tmp_path, "1,2,3,4,5\n3,8,1,1,2\n", known).rows == 2
    known = read(tmp_path, "town,a,b\nOslo,1,2\n").schema
    with pytest.raises(InputError, match='line 2: "x"'):
        read(tmp_path, "town,a,b\nPune,x,y\nOslo,1,2\nLima,3,4\nLima,3,5\n", known)
