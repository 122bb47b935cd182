"""Seeded random files, sound and damaged. Each gives a right table or an InputError."""

import csv
import gzip
import io
import lzma
import random

import polars as pl
import pytest
from tables.reading import kinds, lists, read, shrink, stacked

from backpass.errors import InputError
from backpass.tables.files import delimited
from backpass.tables.files.parts import Files
from backpass.tables.stream import Stream


def outcome(folder, text, known=None):
    try:
        table = read(folder, text, known)
    except InputError as error:
        return str(error)
    return kinds(table), lists(table)


def assert_alike(one, other, seed):
    """Of two faults, either may be met first."""
    assert one == other or (isinstance(one, str) and isinstance(other, str)), seed


MAKERS = [
    lambda rng: str(rng.randrange(-50, 5000)),
    lambda rng: f"{rng.uniform(-9, 9):.2f}",
    lambda rng: f"{rng.uniform(1, 9):.3f}",
    lambda rng: rng.choice(["red", "dark, green", 'a "b"', "two\nlines", "é"]),
    lambda rng: f"2024-01-{rng.randint(10, 28)}",
    lambda rng: f"2024-01-{rng.randint(10, 28)} 10:30:00",
]
DAMAGE = ['"', ",", ";", "\n", "\n\n", "\r", " ", "?", "x", "\0", "-", ".", "inf", "\t", ""]
DAMAGE += ['""', ' "', '"\n"', "Total,1\n", "\ufeff", "\x85", ",,,\n", "x^", "#", "1,5"]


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
        outcome(
            tmp_path, damaged(rng, text), table.schema.only([c.name for c in table.columns if not c.unused])
        )


def test_large_files_are_read_as_small_ones_are(tmp_path, monkeypatch):
    for seed in range(50):
        rng = random.Random(seed)
        text = random_table(rng, 500)
        text = damaged(rng, text, start=len(text) * 9 // 10)
        monkeypatch.setattr(delimited, "BULK_BYTES", 10**9)
        small = outcome(tmp_path, text)
        monkeypatch.setattr(delimited, "BULK_BYTES", 0)
        monkeypatch.setattr(delimited, "TAIL_BYTES", 0)
        assert_alike(outcome(tmp_path, text), small, seed)


def outcome_in_chunks(path):
    try:
        with Stream(Files([path])) as stream:
            sample = stream.sample(0)
            table = stream.table(sample, schema := stream.guess(sample))
            return kinds(table), lists(table) | stacked(stream.tables(schema, is_training=True))
    except InputError as error:
        return str(error)


def test_chunks_are_read_as_the_whole_file_is(tmp_path, monkeypatch):
    shrink(monkeypatch, rows=10_000)
    for seed in range(100):
        rng = random.Random(seed)
        text = damaged(rng, random_table(rng, rng.choice([3, 600])))
        whole = outcome(tmp_path, text.replace("\r\n", "\r") if seed % 5 == 0 else text)
        chunked = outcome_in_chunks(tmp_path / "table.csv")
        assert_alike(chunked, whole, seed)


@pytest.mark.parametrize(
    "text", ["x^2,y\n" + "1,2\n" * 9, "a,b\n" + "1,2\n" * 9 + " , \n\xa0\n", "a,b\n" + "1,2\n" * 500 + '"']
)
def test_what_polars_would_misread_is_read_as_the_csv_module_does(tmp_path, monkeypatch, text):
    small = outcome(tmp_path, text := text + "1,2\n" * 99)
    monkeypatch.setattr(delimited, "BULK_BYTES", 0)
    monkeypatch.setattr(delimited, "TAIL_BYTES", 0)
    assert outcome(tmp_path, text) == small


def as_parquet(data):
    pl.read_csv(data).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, as_parquet])
def test_a_damaged_packed_file_has_one_outcome_whole_and_in_chunks(tmp_path, pack):
    packed = pack(b"a,b\n" + b"1.5,x\n2,y\n" * 20)
    for seed in range(40):
        rng, data = random.Random(seed), bytearray(packed)
        data[rng.randrange(len(data))] = rng.randrange(256)
        whole, chunked = outcome(tmp_path, bytes(data)), outcome_in_chunks(tmp_path / "table.csv")
        assert_alike(chunked, whole, seed)
