"""predict, evaluate and inspect on an input that is read in chunks."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import run
from sklearn.metrics import roc_auc_score
from tables.reading import shrink

from backpass.tabular import metrics, model

ROWS = 900
MODELS = {"sign": "", "grade": "", "amount": "--quantile 0.7"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("large"), np.random.default_rng(0)
    x = np.sort(random.normal(size=ROWS))
    amount = x + random.normal(size=ROWS)
    frame = pl.DataFrame(
        {
            "x": x,
            "town": random.choice(["Oslo", "Lima"], ROWS),
            "remark": [None] * 700 + ["=late"] * 200,
            "amount": [None] * 200 + list(100 + amount[200:]),
            "sign": np.where(amount > 0, "up", "down"),
            "grade": np.array(list("abc"))[np.digitize(x, [-1, 1])],
        }
    )
    frame.write_csv(folder / "all.csv")
    frame[:400].write_csv(folder / "part0.csv")
    frame[400:].select(frame.columns[::-1]).write_parquet(folder / "part1.parquet")
    for target, flags in MODELS.items():
        run(f"train {folder}/all.csv --target {target} {flags} -o {folder}/{target} --epochs 3 --width 8 -q")
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "jsonl", "parquet"])
def test_predictions_in_chunks_are_those_of_the_whole(suffix, monkeypatch):
    run(f"predict sign all.csv --keep remark -o whole.{suffix}")
    shrink(monkeypatch)
    monkeypatch.setattr(model, "MAX_PREDICTED_CELLS", 400)
    run(f"predict sign 'part*' --keep remark -o chunks.{suffix}")
    if suffix == "parquet":
        assert pl.read_parquet("chunks.parquet").equals(pl.read_parquet("whole.parquet"))
    else:
        assert Path(f"chunks.{suffix}").read_bytes() == Path(f"whole.{suffix}").read_bytes()


@pytest.mark.parametrize("output", ["old.csv", "old.parquet"])
def test_a_fault_in_a_late_chunk_leaves_the_output_as_it_was(output, monkeypatch):
    shrink(monkeypatch)
    Path("bad.csv").write_text(Path("all.csv").read_text() + "oops,Oslo,,1,up,a\n")
    Path(output).write_text("old")
    said = run(f"predict sign bad.csv -o {output}", 1).err
    assert f'bad.csv: column "x", line {ROWS + 2}' in said
    assert Path(output).read_text() == "old" and not list(Path().glob(".backpass*"))


def test_an_output_among_the_parts_is_refused():
    assert "would overwrite" in run("predict sign 'part*' -o part0.csv", 1).err


@pytest.mark.parametrize("target", MODELS)
def test_scores_in_chunks_are_those_of_the_whole(target, monkeypatch):
    whole = run(f"evaluate {target} all.csv --format json")
    shrink(monkeypatch)
    chunks = run(f"evaluate {target} 'part*' --format json")
    assert chunks.err == whole.err
    for name, expected in json.loads(whole.out).items():
        assert json.loads(chunks.out)[name] == pytest.approx(expected, rel=1e-9)


def test_a_pooled_auc_is_close_when_scores_are_rounded(monkeypatch):
    monkeypatch.setattr(metrics, "RANKS", 2**11)
    random, pool = np.random.default_rng(0), metrics.Pool()
    p = np.where(random.random(60_000) < 0.3, 0.0105, 0.01 + 0.001 * random.random(60_000))
    Y = np.sort(1 * (random.random(60_000) < 0.2))
    p[Y == 1] += 0.0002 * random.integers(2, size=Y.sum())
    P = np.column_stack([1 - p, p])
    for rows in np.split(np.arange(60_000), 30):
        pool.add(metrics.of_classes(Y[rows], P[rows]), Y[rows], P[rows])
    assert pool.scores()["auc"] == pytest.approx(roc_auc_score(Y, p), abs=1 / metrics.RANKS)


def test_inspect_and_the_report_say_that_they_show_a_sample(monkeypatch):
    shrink(monkeypatch)
    printed, said = run("inspect 'part*' --format json"), f"random sample: 200 of its {ROWS} rows"
    assert said in printed.err and json.loads(printed.out)["rows"] == ROWS
    printed = run("evaluate sign 'part*' --report page.html")
    assert said in Path("page.html").read_text() and f"{ROWS} rows" in printed.out
