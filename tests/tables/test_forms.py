from datetime import UTC, datetime

import pytest
from tables.reading import as_list, column, lists, read

from backpass.errors import InputError
from backpass.tables.kinds.dates import Date
from backpass.tables.schema import Column, Schema


def moment(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "cells",
    [
        ("1234.5", "-2"),
        ("1,234.5", "\u22122"),
        ("1.234,5", "2-"),
        ("1\xa0234,50", "(2)"),
        ("1'234.5", "-2."),
        ("1.2345E+03", " -2 "),
        ("$1,234.50", "-$2"),
        ("1234,5 kg", "-2 kg"),
    ],
)
def test_spellings_of_numbers_give_the_same_values(tmp_path, cells):
    assert column(tmp_path, [*cells, "?", "n/a", "--", "#DIV/0!", " "])[1] == [1234.5, -2] + [None] * 5


def test_the_rest_of_the_file_settles_a_mark_before_three_digits(tmp_path):
    assert lists(read(tmp_path, "a;b\n1,5;1.234\n2;5.678\n"))["b"] == [1234, 5678]
    assert lists(read(tmp_path, "a;b\n1,5;1,234\n2;5,678\n"))["b"] == [1.234, 5.678]
    assert lists(read(tmp_path, "a;b\n1.5;1,234\n2;5,678\n"))["b"] == [1234, 5678]
    assert column(tmp_path, ["1,234", "950"], separator=",")[1] == [1234, 950]


@pytest.mark.parametrize("cells", [("1,234", "5,678"), ("1.250", "950")])
def test_a_mark_that_nothing_settles_is_refused_until_the_flag_does(tmp_path, cells):
    with pytest.raises(InputError, match=r"line 2.*--decimal"):
        column(tmp_path, cells)
    stored, values = column(tmp_path, cells, decimal=",")
    assert column(tmp_path, cells[:1], stored)[1] == values[:1]


def test_one_row_is_read_with_its_own_decimal_mark(tmp_path):
    point, comma = column(tmp_path, ["1.5"])[0], column(tmp_path, ["1,5"])[0]
    assert column(tmp_path, ["2,25"], point)[1] == column(tmp_path, ["2.25"], comma)[1] == [2.25]
    assert column(tmp_path, ["2,125"], point)[1] == column(tmp_path, ["2.125"], comma, ",")[1] == [2.125]


def test_another_unit_is_converted_or_refused(tmp_path):
    stored, values = column(tmp_path, [f"{n} kg" for n in range(20)] + ["700 g"])
    assert values == pytest.approx([*range(20), 0.7])
    assert column(tmp_path, ["5 lb", "5"], stored)[1] == pytest.approx([2.26796185, 5])
    with pytest.raises(InputError, match=r"5 km.*kg"):
        column(tmp_path, ["5 km"], stored)
    with pytest.raises(InputError, match="7 kgg"):
        column(tmp_path, [f"{n} kg" for n in range(20)] + ["7 kgg"])


def test_a_missing_marker_matches_every_spelling_and_is_stored(tmp_path):
    stored, values = column(tmp_path, ["-200,0", "1,5", "-200", "gone"], missing=["-200", "gone"])
    assert values == [None, 1.5, None, None]
    assert column(tmp_path, ["-200.0", "GONE"], stored)[1] == [None, None]


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31",
        "2024/1/31",
        "31/01/2024",
        "1/31/24",
        "31.01.2024",
        "31 Jan 2024",
        "Wed, January 31st, 2024",
    ],
)
def test_spellings_of_a_date_give_the_same_value(tmp_path, text):
    assert column(tmp_path, [text, ""])[1] == [moment(2024, 1, 31), None]


@pytest.mark.parametrize(
    "text", ["2024-01-31T14:30", "1/31/2024 2:30 PM", "2024-01-31 16:30:00+02:00", "20240131T143000Z"]
)
def test_spellings_of_a_moment_give_the_same_value(tmp_path, text):
    assert column(tmp_path, [text])[1] == [moment(2024, 1, 31, 14, 30)]


def test_times_are_seconds_since_midnight(tmp_path):
    stored, values = column(tmp_path, ["18.00.00", "6:00 pm", "12:00:30 AM", "00:01:00.5"])
    assert (stored.columns[0].kind, values) == ("time", [64800, 64800, 30, 60.5])


def test_an_ambiguous_date_order_is_refused_until_something_settles_it(tmp_path):
    with pytest.raises(InputError, match=r"line 3.*01/02/2024.*--date-order dmy or --date-order mdy"):
        column(tmp_path, ["01/01/2024", "01/02/2024"])
    february = [moment(2024, 2, 1)]
    assert column(tmp_path, ["01/02/2024"], date_order="dmy")[1] == february
    assert column(tmp_path, ["01/02/2024"], column(tmp_path, ["31/01/2024"])[0])[1] == february
    assert lists(read(tmp_path, "a,b\n01/02/2024,13/02/2024\n"))["a"] == february
    with pytest.raises(InputError, match="--date-order"):
        column(tmp_path, ["01/02/2024"], column(tmp_path, ["2024-01-31"])[0])


@pytest.mark.parametrize("stray", ["01/31/2024", "30/02/2024", "soon"])
def test_a_date_that_does_not_fit_the_others_is_refused(tmp_path, stray):
    with pytest.raises(InputError, match=f"line 5.*{stray}"):
        column(tmp_path, ["13/01/2024", "14/01/2024", "15/01/2024", stray])


def test_a_stored_date_is_read_from_a_spreadsheets_number(tmp_path):
    stored = Schema((Column("v", Date()),))
    assert column(tmp_path, ["45322", "20240131"], stored)[1] == [moment(2024, 1, 31)] * 2
    with pytest.raises(InputError, match="not a date"):
        column(tmp_path, ["731"], stored)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" $16,185.00 ", " $(4,533.75)", " $-   ", "($2.50)", "$ -"], [16185, -4533.75, 0, -2.5, 0]),
        (["1.234,50 €", "(2,50) €", "- €"], [1234.5, -2.5, 0]),
        ([" 1,200.00 ", " (4,533.75)", " -   "], [1200, -4533.75, 0]),
        (["1,200.00", "-4,533.75", "-"], [1200, -4533.75, None]),
        (["0"] * 9 + ["$4.99"], [0] * 9 + [4.99]),
        (["0"] * 9 + ["4.5 kg"], [0] * 9 + [4.5]),
        (["19M", "201k", "8.5M", "950"], [19e6, 201e3, 8.5e6, 950]),
        (["$1.2m", "$300K", "$2 billion"], [1.2e6, 3e5, 2e9]),
        (["2 km", "3 km", "500 m"], [2, 3, 0.5]),
        (["5%", "(2.5%)", "0"], [5, -2.5, 0]),
        (["0 days 06:00:00", "1 day, 12:00:00"], [21_600, 129_600]),
    ],
)
def test_amounts_are_numbers_however_they_are_dressed(tmp_path, cells, values):
    assert column(tmp_path, cells)[1] == pytest.approx(values)


def test_units_that_do_not_convert_are_a_category_beside_the_number(tmp_path):
    table = read(tmp_path, "k,v\na,17 kmpl\na,26 km/kg\na,18.5 km/l\na,\n")
    assert lists(table)["v"] == [17, 26, 18.5, None]
    assert as_list(table.units["v"]) == ["kmpl", "km/kg", "kmpl", None]


@pytest.mark.parametrize(
    ("cells", "years"),
    [
        (["16-Mar-39", "24-Dec-68", "06-Jan-69", "02-Jun-85"], [1939, 1968, 1969, 1985]),
        (["31/01/98", "31/01/03", "31/01/24"], [1998, 2003, 2024]),
        (["31-Jan-24", "31-Jan-31"], [2024, 2031]),
        (["31/01/55", "31/01/62"], [1955, 1962]),
        (["31/01/1931", "31/01/28"], [1931, 1928]),
    ],
)
def test_years_of_two_digits_take_the_centuries_that_keep_the_column_together(tmp_path, cells, years):
    assert [datetime.fromtimestamp(x, UTC).year for x in column(tmp_path, cells)[1]] == years


@pytest.mark.parametrize("text", ["2024Q2", "Q2 2024", "2024-04", "2024-04-01/2024-04-07"])
def test_a_period_is_its_first_day(tmp_path, text):
    assert column(tmp_path, [text])[1] == [moment(2024, 4, 1)]
