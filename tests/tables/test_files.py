import bz2
import gzip
import io
import lzma
import zipfile
from datetime import date, time

import polars as pl
import pytest
import xlsxwriter
from tables.reading import lists, read, typed

from backpass.errors import InputError
from backpass.tables.files import packing, records
from backpass.tables.files.parts import Files

TEXT = "°C,town\n1.5,Zürich\n2,Malmö\n"
VALUES = {"°C": [1.5, 2], "town": ["Zürich", "Malmö"]}


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", data)
    return buffer.getvalue()


def parquet():
    buffer = io.BytesIO()
    pl.DataFrame(VALUES, strict=False).write_parquet(buffer)
    return buffer.getvalue()


def workbook(sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in rows.items():
                sheet.write_row(place, row)
    return buffer.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_usual_encodings_need_no_flag(tmp_path, encoding):
    assert lists(read(tmp_path, TEXT.encode(encoding))) == VALUES


def test_another_encoding_is_named_by_a_flag(tmp_path):
    data = "n,町\n1,東京\n".encode("shift_jis")
    assert lists(read(tmp_path, data, encoding="shift_jis"))["町"] == ["東京"]
    for wrong in ("nonsense", "utf-8"):
        with pytest.raises(InputError, match=wrong):
            read(tmp_path, data, encoding=wrong)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped, lambda _: parquet()])
def test_a_packed_file_is_read_whole_and_refused_when_cut_short(tmp_path, pack):
    data = pack(TEXT.encode())
    assert lists(read(tmp_path, data)) == VALUES
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path, data[:-12])


def test_a_workbook_keeps_every_digit_and_its_dates(tmp_path):
    rows = {
        "B3": ["Report"],
        "B5": ["x", "day", "at", "ok", "code"],
        "B6": [1.23456789012e-7, date(2024, 2, 1), time(18), True, "007"],
        "B7": [1.234, date(2024, 2, 3), time(0), False, "B"],
    }
    data = workbook({"Notes": {"A1": ["Read me"]}, "Data": rows})
    table = read(tmp_path, data)
    assert lists(table) == {
        "x": [1.23456789012e-7, 1.234],
        "day": [1706745600, 1706918400],
        "at": [64800, 0],
        "ok": ["true", "false"],
        "code": ["007", "B"],
    }
    with pytest.raises(InputError, match="did you mean 'Data'"):
        read(tmp_path, data, sheet="Dat")
    with pytest.raises(InputError, match='"code", line 7'):
        read(tmp_path, data, sheet="2", numeric=["code"])


@pytest.mark.parametrize("data", [b"", b'{"a": 1, "b": 2}\n', b"<!DOCTYPE html>", bytes(range(256)) * 9])
def test_what_is_not_a_table_is_refused(tmp_path, data):
    with pytest.raises(InputError, match=r"empty|not a table"):
        read(tmp_path, data)


def test_a_file_that_is_not_there_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv"):
        typed(Files([tmp_path / "absent.csv"]))


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "FREE_EXPANSION_BYTES", 1000)
    monkeypatch.setattr(records, "MAX_EMPTY_ROWS", 100)
    for data, message in [
        ("a,b\n" + "\n" * 200, "follows 100 empty rows"),
        (gzip.compress(bytes(10**6)), "expands"),
        (zipped(bytes(10**6)), "expands"),
        ("1," * 100_001, "at most 100,000"),
        ("a,b\n1," + "x" * 10_000_001, "line 2 has a cell of more than"),
        (workbook({"S": {"A1": [1], "XFD1048576": [2]}}), "spans"),
    ]:
        with pytest.raises(InputError, match=message):
            read(tmp_path, data)


@pytest.mark.parametrize("rows", [1, 100_000])
def test_a_stray_byte_changes_no_other_cell(tmp_path, rows):
    data = ("n,town\n" + "1,Zürich\n" * rows).encode() + b"2,caf\xe9\n" + "3,Genève\n".encode()
    assert read(tmp_path, data).values["town"].levels == ["Zürich", "café", "Genève"]


@pytest.mark.parametrize("since_1904", [False, True])
def test_a_sheets_durations_dates_and_shares_are_what_it_shows(tmp_path, since_1904):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"date_1904": since_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["taken", "day", "share"])
        sheet.write_column(1, 0, [0.25, 2.75], book.add_format({"num_format": "[h]:mm"}))
        sheet.write_column(1, 1, [date(1970, 1, 2)] * 2, book.add_format({"num_format": "dd/mm/yy"}))
        sheet.write_column(1, 2, [0.85, 0.5], book.add_format({"num_format": "0%"}))
    right = {"taken": [21_600, 237_600], "day": [86_400] * 2, "share": [0.85, 0.5]}
    assert lists(read(tmp_path, buffer.getvalue())) == right
    known = read(tmp_path, "taken,day,share\n6:00,1970-01-02,85%\n66:00,1970-01-03,20%\n").schema
    assert lists(read(tmp_path, buffer.getvalue(), known)) == right | {"share": [85, 50]}
