import bz2
import gzip
import io
import lzma
import pickle
import sys
import tempfile
from compression import zstd
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from tables.reading import kinds, lists, shrink, stacked, typed

from backpass.errors import InputError
from backpass.tables.files import delimited
from backpass.tables.files.parts import Files
from backpass.tables.options import ReadOptions
from backpass.tables.stream import Stream

ROWS = 1200
TARGET = ReadOptions(targets="y")
FRAME = pl.DataFrame(
    {
        "line": range(ROWS),
        "x": np.random.default_rng(0).normal(size=ROWS).round(4),
        "late": [None if row < 700 else row % 7 + 0.5 for row in range(ROWS)],
        "say": [["Zürich", 'a "b"\nc', "d,e", None][row % 4] for row in range(ROWS)],
        "y": ["a"] * 600 + ["b"] * 598 + [None, "rare"],
    }
)
CSV = FRAME.write_csv().encode()


@pytest.fixture(autouse=True)
def small(monkeypatch, tmp_path):
    shrink(monkeypatch)
    monkeypatch.chdir(tmp_path)


def opened(data, options=TARGET, **settings):
    return Stream(source(data), options, **settings)


def source(data):
    return Files([data]) if isinstance(data, str) else Files(data) if isinstance(data, list) else data


def read_table(data):
    return typed(source(data))


def sampled(stream, sample):
    """The sample's schema and its table."""
    return (schema := stream.guess(sample)), stream.table(sample, schema)


def saved(data, name="t.csv"):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(data.encode() if isinstance(data, str) else data)
    return name


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO(), row_group_size=500)
    return buffer.getvalue()


def in_parts():
    saved(parquet(FRAME[:500]), "p0.parquet")
    saved(FRAME[500:900].select(FRAME.columns[::-1]).write_csv(separator=";"), "p1.csv")
    saved(FRAME[:0].write_csv(), "p2.csv")
    saved(gzip.compress(FRAME[900:].write_csv().encode()), "p3.csv.gz")
    return "p*"


def in_folder():
    in_parts()
    saved("", "_SUCCESS")
    return "."


def piped(data):
    sys.stdin = io.TextIOWrapper(io.BytesIO(data))
    return "-"


INPUTS = {
    "csv": lambda: saved(CSV),
    "brackets in the name": lambda: saved(parquet(FRAME), "t[1].parquet"),
    "bz2": lambda: saved(bz2.compress(CSV)),
    "zstd": lambda: saved(zstd.compress(CSV)),
    "xz": lambda: saved(lzma.compress(CSV)),
    "packed parquet": lambda: saved(gzip.compress(parquet(FRAME))),
    "utf-16": lambda: saved(CSV.decode().encode("utf-16")),
    "cp1252": lambda: saved(CSV.decode().encode("cp1252")),
    "untidy": lambda: saved(
        "Title\r\n\r\n"
        + FRAME.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
        + "\r\nSource: our own\r\n"
    ),
    "parts": in_parts,
    "folder": in_folder,
    "piped text": lambda: piped(gzip.compress(CSV)),
    "piped parquet": lambda: piped(parquet(FRAME)),
    "query": FRAME.lazy,
}


@pytest.mark.parametrize("name", INPUTS)
def test_chunks_and_the_sample_hold_the_rows_of_the_whole(name, monkeypatch):
    monkeypatch.setattr(sys, "stdin", sys.stdin)
    expected = lists(read_table(saved(CSV, ".expected")))
    with opened(INPUTS[name]()) as stream:
        sample = stream.sample(0)
        schema, table = sampled(stream, sample)
        assert lists(sampled(stream, stream.whole())[1]) == expected
        assert kinds(table) == ["id", "number", "number", "category", "category"]
        assert (sample.rows, table.rows) == (ROWS, 200)
        assert lists(table) == {n: [held[row] for row in sample.places] for n, held in expected.items()}
        assert abs(sample.places.mean() - ROWS / 2) < 80
        for _ in range(2):
            assert stacked(stream.tables(schema)) == expected


@pytest.mark.parametrize("name", ["csv", "brackets in the name", "parts"])
@pytest.mark.parametrize("ranks", [2, 7])
def test_shares_hold_every_row_once_and_agree_on_the_sample(name, ranks):
    data, sent = INPUTS[name](), []

    def send(mine):
        sent.append(pickle.dumps(mine))
        raise InterruptedError

    streams = [opened(data, share=(rank, ranks)) for rank in range(ranks)]
    for stream in streams:
        with pytest.raises(InterruptedError):
            stream.sample(3, send)
    seen, tables, owners = [], [], 0
    for stream in streams:
        with stream:
            sample = stream.sample(3, lambda _: list(map(pickle.loads, sent)))
            schema, table = sampled(stream, sample)
            own = [int(n) for n in stacked(stream.tables(schema)).get("line", [])]
        mine = sample.places >= 0
        assert [own[place] for place in sample.places[mine]] == table.values["line"][mine].tolist()
        assert sample.rows == ROWS
        seen, owners = seen + own, owners + mine
        tables.append((table.columns, lists(table)))
    assert sorted(seen) == list(range(ROWS)) and (owners == 1).all()
    assert tables == tables[:1] * ranks and tables[0][0][0].kind == "id"


@pytest.mark.parametrize("mode", ["r", "c"])
def test_a_memory_map_keeps_its_values_and_its_private_changes(mode):
    array = np.random.default_rng(0).integers(9, size=(900, 3)).astype(np.float32) / 10
    np.save("a.npy", array)
    mapped = np.load("a.npy", mmap_mode=mode)
    if mode == "c":
        mapped[:, 0] = array[:, 0] = 7
    assert list(streamed(mapped, ReadOptions()).values()) == array.T.tolist()


def streamed(data, options=TARGET):
    with opened(data, options) as stream:
        return stacked(stream.tables(stream.guess(stream.sample(0)), is_training=True))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("4O,1", r'column "x", line 1502.*"4O" is not a number'),
        ("4,l", r'column "y", line 1502.*"l" is not a number'),
        ("1,2,3", "line 1502 has 3 cells"),
        ('"1,2', "line 1502 opens a quote"),
        ("Total,1", "line 1502"),
    ],
)
def test_a_fault_is_named_by_its_file_and_line(row, message):
    rows = "".join(f"{n % 50},{n % 20}\n" for n in range(1500))
    names = [saved(f"x,y\n{rows}", "good.csv"), saved(f"x,y\n{rows}{row}\n{rows}", "bad.csv")]
    with pytest.raises(InputError, match=message) as error:
        streamed(names)
    assert "bad.csv" in str(error.value) and "good.csv" not in str(error.value)


def test_a_part_that_lacks_a_column_is_named():
    names = [saved(CSV, "a.csv"), saved(FRAME.drop("x").write_csv(), "b.csv")]
    for read in (streamed, read_table):
        with pytest.raises(InputError, match=r'b\.csv lacks the column "x"'):
            read(names)
    assert len(streamed(names, ReadOptions(drop="x"))["y"]) == 2 * ROWS


def test_large_parts_are_joined_as_small_ones_are(monkeypatch):
    expected = lists(read_table(in_parts()))
    monkeypatch.setattr(delimited, "BULK_BYTES", 10**6)
    assert lists(read_table("p*")) == expected


def test_a_heading_with_a_line_break_is_not_a_row_of_the_sample():
    stream = opened(saved('x,"in\n""m"""\n' + '1,"a\nb"\n' * 150), ReadOptions())
    _, table = sampled(stream, stream.sample(0))
    assert lists(table) == {"x": [1] * 150, 'in "m"': ["a b"] * 150}


def test_parts_without_a_header_take_that_of_the_first():
    saved(CSV, "whole.csv")
    saved(FRAME[:800].write_csv(), "xaa")
    saved(FRAME[800:].write_csv(include_header=False), "xab")
    assert streamed("xa?") == streamed("whole.csv")


def test_a_chunk_in_doubt_is_read_as_the_whole_input_shows():
    days = [date(2024, 1, 2) + timedelta(row // 3) for row in range(900)]
    rows = [f"{day:%m/%d/%Y}\t{'1,250' if row < 600 else '1,5'}\n" for row, day in enumerate(days)]
    name = saved("day\tx\n" + "".join(rows))
    known = read_table(saved("day\tx\n31/01/2024\t12\n", "other.csv")).schema
    expected = lists(read_table(name))
    assert stacked(opened(name).tables(known)) == streamed(name, ReadOptions()) == expected
    assert expected["x"][0] == 1.25


def test_a_query_is_read_from_one_run():
    random = np.random.default_rng(0)
    query = FRAME.lazy().select(pl.col("x").map_batches(lambda x: x + random.random(), pl.Float64))
    with Stream(query) as stream:
        known = stream.guess(stream.sample(0))
        assert (
            stacked(stream.tables(known))
            == stacked(stream.tables(known))
            == lists(stream.table(stream.whole(), known))
        )


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("name", ["piped text", "query"])
def test_a_full_disk_names_the_folder_and_the_way_out(name, monkeypatch):
    monkeypatch.setattr(sys, "stdin", sys.stdin)
    folder = tempfile.gettempdir()
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: open("/dev/full", "wb"))  # noqa: PTH123, SIM115
    with pytest.raises(InputError, match=f"{folder}.*space.*TMPDIR"):
        opened(INPUTS[name]())


def test_a_pattern_that_matches_nothing_is_refused():
    with pytest.raises(InputError, match="no file matches"):
        opened("absent/*.csv")
