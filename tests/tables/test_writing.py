import csv
import io

import numpy as np
import polars as pl
import pytest

from backpass.errors import InputError
from backpass.tables.files.writing import write_table

COLUMNS = {"label": np.array(["a,b", None], object), "p": np.array([-0.25, np.nan]), "n": [1, 2]}


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.CSV", pl.read_csv),
        ("out.csv.gz", pl.read_csv),
        ("out.tsv", lambda path: pl.read_csv(path, separator="\t")),
        ("out.parquet", pl.read_parquet),
        ("out.jsonl", pl.read_ndjson),
    ],
)
def test_the_suffix_chooses_the_format(tmp_path, name, read):
    write_table([COLUMNS], tmp_path / name)
    assert read(tmp_path / name).rows() == [("a,b", -0.25, 1), (None, None, 2)]
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_formulas_stay_text_and_negative_numbers_stay_numbers(capsys):
    formulas, others = ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =A1", "\tx"], ["-1.5", "-2e-3", "+", "a=b"]
    write_table([{"=name": np.array(formulas + others)}], None)
    written = [row[0] for row in csv.reader(io.StringIO(capsys.readouterr().out))]
    assert written == ["'" + text for text in ["=name", *formulas]] + others


def test_a_formula_in_a_categorical_column_stays_text(capsys):
    write_table([{"c": pl.Series(["=1"], dtype=pl.Categorical(pl.Categories.random()))}])
    assert capsys.readouterr().out == "c\n'=1\n"


def test_formats_that_run_nothing_keep_text_exactly(tmp_path):
    write_table([{"=a": ["=1"]}], tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == '{"=a":"=1"}\n'


def test_an_unknown_suffix_is_refused_and_the_file_is_left_alone(tmp_path):
    (tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(InputError, match=r"\.parquet"):
        write_table([COLUMNS], tmp_path / "out.xlsx")
    assert (tmp_path / "out.xlsx").read_text() == "old"
