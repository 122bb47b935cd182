import bz2
import csv
import gzip
import io
import lzma
import random
import zipfile
from datetime import date, time

import polars as pl
import pytest
import xlsxwriter
from tables.reading import kinds, lists, read

from backpass.errors import InputError
from backpass.tables import grids, packing
from backpass.tables.streams import read_table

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
        read_table(tmp_path / "absent.csv")


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "FREE_EXPANSION_BYTES", 1000)
    for data, message in [
        (gzip.compress(bytes(10**6)), "expands"),
        (zipped(bytes(10**6)), "expands"),
        ("1," * 100_001, "at most 100,000"),
        ("a,b\n1," + "x" * 10_000_001, "line 2 has a cell of more than"),
        (workbook({"S": {"A1": [1], "XFD1048576": [2]}}), "spans"),
    ]:
        with pytest.raises(InputError, match=message):
            read(tmp_path, data)


def outcome(folder, text, known=None):
    try:
        table = read(folder, text, known)
    except InputError as error:
        return str(error)
    return kinds(table), lists(table)


MAKERS = [
    lambda rng: str(rng.randrange(-50, 5000)),
    lambda rng: f"{rng.uniform(-9, 9):.2f}",
    lambda rng: f"{rng.uniform(1, 9):.3f}",
    lambda rng: rng.choice(["red", "dark, green", 'a "b"', "two\nlines", "é"]),
    lambda rng: f"2024-01-{rng.randint(10, 28)}",
    lambda rng: f"2024-01-{rng.randint(10, 28)} 10:30:00",
]
DAMAGE = ['"', ",", ";", "\n", "\n\n", "\r", " ", "?", "x", "\0", "-", ".", "inf", "\t", ""]


def random_table(rng, rows):
    makers = [MAKERS[0], *rng.choices(MAKERS, k=rng.randint(1, 4))]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=rng.choice(",;\t"), lineterminator=rng.choice(["\n", "\r\n"]))
    writer.writerow(f"c{place}" for place in range(len(makers)))
    for _ in range(rows):
        writer.writerow(
            "" if place and rng.random() < 0.05 else make(rng) for place, make in enumerate(makers)
        )
    return text.getvalue()


def damaged(rng, text, start=0):
    for _ in range(rng.randint(0, 2)):
        place = rng.randrange(start, len(text))
        text = text[:place] + rng.choice(DAMAGE) + text[place + rng.randint(0, 2) :]
    return text


def test_no_row_of_a_valid_file_is_lost_and_damage_never_crashes(tmp_path):
    for seed in range(250):
        rng = random.Random(seed)
        rows = rng.randint(1, 12)
        text = random_table(rng, rows)
        table = read(tmp_path, text)
        assert table.rows == rows, seed
        outcome(tmp_path, damaged(rng, text))
        outcome(tmp_path, damaged(rng, text), table.columns)


def test_large_files_are_read_as_small_ones_are(tmp_path, monkeypatch):
    for seed in range(50):
        rng = random.Random(seed)
        text = random_table(rng, 500)
        text = damaged(rng, text, start=len(text) * 9 // 10)
        monkeypatch.setattr(grids, "BULK_BYTES", 10**9)
        small = outcome(tmp_path, text)
        monkeypatch.setattr(grids, "BULK_BYTES", 0)
        assert outcome(tmp_path, text) == small, seed
