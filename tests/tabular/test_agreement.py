"""Seeded tables with every kind of column. A row's prediction is the same however the row arrives."""

import io
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from commands import run
from tables.reading import shrink

import backpass

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = 240
QUICK = {"epochs": 3, "width": 8, "depth": 1, "members": 2}
FLAGS = " ".join(f"--{name} {value}" for name, value in QUICK.items())


def days(random, first=19_000, span=900):
    return pd.to_datetime(random.integers(first, first + span, ROWS), unit="D")


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,")).removesuffix(",00")


def accounted(number):
    return "$-" if not number else f"$({-number:,.2f})" if number < 0 else f"${number:,.2f}"


KINDS = {
    "float": lambda r: r.normal(size=ROWS).round(3),
    "whole": lambda r: pd.array(r.integers(5000, size=ROWS), "Int64"),
    "european": lambda r: [european(x) for x in r.integers(200, 18_000, ROWS) / 2],
    "accounts": lambda r: [accounted(x) for x in r.integers(-3, 9, ROWS) * 700.25],
    "share": lambda r: [f"{x}%" for x in r.integers(100, size=ROWS)],
    "abbreviated": lambda r: [f"{x}{r.choice(['k', 'M'])}" for x in r.integers(1, 900, ROWS)],
    "units": lambda r: [f"{x} {r.choice(['kmpl', 'km/kg'])}" for x in r.integers(9, 40, ROWS)],
    "day first": lambda r: days(r).strftime("%d/%m/%Y"),
    "month first": lambda r: days(r).strftime("%m/%d/%Y %H:%M"),
    "born": lambda r: days(r, -12_000, 20_000).strftime("%d-%b-%y"),
    "day": days,
    "zoned": lambda r: (days(r) + pd.to_timedelta(r.integers(24, size=ROWS), "h")).strftime("%FT%T+09:00"),
    "clock": lambda r: [f"{x // 60:02}:{x % 60:02}" for x in r.integers(1440, size=ROWS)],
    "taken": lambda r: pd.to_timedelta(r.integers(1, 99, ROWS), "h").map(str),
    "town": lambda r: r.choice(["Zürich", "zürich", "New York", "Total", "a, b"], ROWS),
    "shop": lambda r: [f"s{x}" for x in r.integers(40, size=ROWS)],
    "area": lambda r: [f"{x:05}" for x in r.integers(9, size=ROWS) * 1111],
    "account": lambda r: [str(10**16 + x) for x in r.integers(6, size=ROWS)],
    "member": lambda r: pd.array(r.random(ROWS) < 0.5, "boolean"),
    "remark": lambda r: [f"order {x} came a day late" for x in range(ROWS)],
}


def generated(seed):
    """Each seed leaves a third of the kinds out, and has gaps in the others. A text and a code tell y."""
    random = np.random.default_rng(seed)
    names = [name for place, name in enumerate(KINDS) if place % 3 != seed % 3]
    frame = pd.DataFrame({name: KINDS[name](random) for name in random.permutation(names).tolist()})
    customer, is_glad = random.integers(30, size=ROWS), random.random(ROWS) < 0.5
    frame["customer"] = pd.array(500 + 7 * customer, "Int64")
    frame["review"] = [f"visit {x}, très {'bon' if glad else 'mauvais'}" for x, glad in enumerate(is_glad)]
    y = random.normal(size=ROWS) + 4 * is_glad + 3 * (-1) ** customer
    frame = frame.mask(random.random(frame.shape) < 0.05)
    return frame.assign(w=random.integers(1, 4, ROWS), y=y.round(3))


@pytest.fixture(scope="module", params=range(6))
def case(request, tmp_path_factory):
    """The frame, the model that the command trained on it, and its predictions."""
    with chdir(tmp_path_factory.mktemp("agreement")):
        (frame := generated(request.param)).to_csv("all.csv", sep=",;"[request.param % 2], index=False)
        run(f"train all.csv --target y --weight w -o m {FLAGS}")
        model = backpass.load("m")
        assert set(model.left_out_) <= {"remark"}
        assert "customer" in [category.column for category in model.model_.encoding.categories]
        yield frame, model, model.predict(frame)


def predicted(file):
    return pl.read_csv(io.StringIO(run(f"predict m {file}").out))["prediction"].to_numpy()


def test_a_row_alone_is_predicted_as_in_a_batch(case):
    frame, model, right = case
    header, *lines = Path("all.csv").read_text("utf-8").splitlines()
    for row in range(0, ROWS, 3):
        assert model.predict(frame[row : row + 1]) == right[row]
    for row in range(1, ROWS, 20):
        Path("some.csv").write_text("\n".join([header, *lines[row : row + 1 + row % 3]]), "utf-8")
        assert np.array_equal(predicted("some.csv"), right[row : row + 1 + row % 3])


def test_chunks_are_predicted_as_the_whole_is(case, monkeypatch):
    frame, model, right = case
    frame.to_parquet("all.parquet")
    shrink(monkeypatch, cells=300, rows=100)
    for chunked in (
        predicted("all.csv"),
        predicted("all.parquet"),
        model.predict(pl.scan_parquet("all.parquet")),
    ):
        assert np.array_equal(chunked, right)


def test_every_format_and_library_gives_the_same_predictions(case):
    frame, model, right = case
    frame.to_excel("all.xlsx", index=False, engine="xlsxwriter")
    frame.to_parquet("all.parquet")
    for file in "all.csv", "all.xlsx", "all.parquet":
        assert np.array_equal(predicted(file), right), file
    for other in pl.from_pandas(frame), pa.table(frame), frame.to_dict("list"), frame.to_dict("records"):
        assert np.array_equal(model.predict(other), right)


def test_the_command_and_python_make_one_model(case):
    frame, model, right = case
    ours = backpass.Regressor(random_state=0, **QUICK).fit(frame, "y", sample_weight="w")
    apart = backpass.Regressor(random_state=0, **QUICK).fit(frame.iloc[:, :-2], frame.y, frame.w)
    for other in ours, apart:
        assert np.array_equal(other.predict(frame), right)
        assert (other.metrics_, list(other.feature_names_in_)) == (model.metrics_, list(frame)[:-2])
