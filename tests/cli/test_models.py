"""train, predict, evaluate, and inspect and explain on a model."""

import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import backpass
from backpass.cli import main

QUICK = "--epochs 20 --width 16 --depth 2 -q"


def customers(rows=400, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "ref": [f"C{seed}-{i:05}" for i in range(rows)],
            "spend": np.where(random.random(rows) < 0.05, np.nan, random.lognormal(7, 1, rows).round(2)),
            "plan": random.choice(["Basic", "Plus", "Pro", None], rows),
            "joined": (
                pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(700, size=rows), "D")
            ).date,
        }
    )
    return frame.assign(churn=np.where((frame.spend > 1500) | (frame.plan == "Pro"), "stays", "=leaves"))


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    customers().to_csv("train.csv.gz", index=False)
    customers(200, seed=1).to_csv("new.csv", index=False)

    def run(arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["backpass", *shlex.split(arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run


@pytest.fixture
def trained(run):
    return run(f"train train.csv.gz --target churn -o m.safetensors {QUICK}")


def test_train_reports_held_out_scores_beside_a_constant(run):
    printed = run("train train.csv.gz --target churn -o m.safetensors")
    heading, accuracy = printed.out.splitlines()[:2]
    assert heading.split() == ["400", "held-out", "rows", "model", "constant"]
    assert float(accuracy.split()[1]) > 0.97 > 0.6 > float(accuracy.split()[2])
    assert "left out the column 'ref'" in printed.err
    plans = [
        line.split("/")[1].split(":")[0] for line in printed.err.splitlines() if "validation loss" in line
    ]
    assert plans.count(plans[0]) == 10  # in the first stage


def test_predict_writes_a_row_for_each_row_in_order(run, trained):
    run("predict m.safetensors new.csv -o out.csv --keep ref")
    out, new = pd.read_csv("out.csv"), customers(200, seed=1)
    assert list(out) == ["ref", "prediction", "probability_=leaves", "probability_stays"]
    assert out.ref.tolist() == new.ref.tolist()
    assert set(out.prediction) == {"stays", "'=leaves"}
    np.testing.assert_allclose(out.iloc[:, 2:], backpass.load("m.safetensors").predict_proba(new), atol=1e-7)
    assert run("predict m.safetensors new.csv --keep ref").out == Path("out.csv").read_text()


def test_reasons_name_the_columns_behind_each_prediction(run, trained):
    out = pd.read_csv(io.StringIO(run("predict m.safetensors new.csv --reasons 9 --keep plan").out))
    assert list(out)[-3:] == ["reason_3", "value_3", "contribution_3"]
    total = out.baseline + out.filter(like="contribution").sum(axis=1)
    np.testing.assert_allclose(total, out.filter(like="probability").max(axis=1), atol=1e-4)
    by_plan = out[(out.plan == "Pro") & (customers(200, seed=1).spend < 1000)]
    assert {*zip(by_plan.reason_1, by_plan.value_1, strict=True)} == {("plan", "Pro")}


def test_a_report_changes_neither_the_model_nor_the_scores(run, trained):
    again = run(f"train train.csv.gz --target churn -o again.safetensors --report train.html {QUICK}")
    assert again.out == trained.out
    assert Path("again.safetensors").read_bytes() == Path("m.safetensors").read_bytes()
    assert "of 400 held-out rows" in Path("train.html").read_text("utf-8")
    scores = json.loads(run("evaluate m.safetensors new.csv --report new.html --format json").out)
    assert f"{scores['model']['accuracy']:.1%} of 200 rows" in Path("new.html").read_text("utf-8")


def test_an_export_keeps_the_markers_for_missing_values(run):
    import onnxruntime

    customers().fillna({"spend": -999, "plan": "unknown"}).to_csv("marked.csv", index=False)
    marks = "--missing -999 --missing unknown --drop joined"
    run(f"train marked.csv --target churn -o m.safetensors {marks} {QUICK}")
    run("export m.safetensors -o m.onnx")
    feed = {"spend": np.array([-999, np.nan, 900]), "plan": np.array(["unknown", "", "Pro"], object)}
    [P] = onnxruntime.InferenceSession("m.onnx").run(["probabilities"], feed)
    np.testing.assert_allclose(P, backpass.load("m.safetensors").predict_proba(feed), atol=1e-6)


def test_the_command_is_the_estimator(run, trained):
    frame = customers()
    with pytest.warns(UserWarning, match="'ref'"):
        model = backpass.Classifier(random_state=0, epochs=20, width=16, depth=2).fit(
            frame.iloc[:, :-1], frame.churn
        )
    loaded = backpass.load("m.safetensors")
    assert np.array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert (loaded.get_params(), loaded.metrics_) == (model.get_params(), model.metrics_)
    model.save("python.safetensors")
    assert run("predict python.safetensors new.csv").out == run("predict m.safetensors new.csv").out
    assert (
        run("evaluate python.safetensors new.csv --target churn").out
        == run("evaluate m.safetensors new.csv").out
    )


def test_a_resaved_file_gives_the_same_model_and_one_row_the_same_prediction(run, trained):
    untidy = customers().rename(columns=str.upper)
    untidy["JOINED"] = pd.to_datetime(untidy.JOINED).dt.strftime("%d.%m.%Y")
    untidy["PLAN"] = untidy.PLAN.str.lower()
    text = untidy.to_csv(sep=";", decimal=",", index=False, na_rep="?")
    Path("untidy.csv").write_text(f"Customers, 2025\n\n{text}\n\n", encoding="utf-16")
    run(f"train untidy.csv --target churn -o untidy.safetensors {QUICK}")
    right = run("predict m.safetensors train.csv.gz").out
    assert run("predict untidy.safetensors train.csv.gz").out == right
    Path("one.csv").write_text("\n".join(text.splitlines()[:2]))
    assert run("predict m.safetensors one.csv").out.splitlines() == right.splitlines()[:2]


def test_evaluate_agrees_with_scikit_learn(run, trained):
    new, model = customers(200, seed=1), backpass.load("m.safetensors")
    scores = json.loads(run("evaluate m.safetensors new.csv --format json").out)["model"]
    assert scores == pytest.approx(
        {
            "accuracy": model.score(new, new.churn),
            "balanced_accuracy": metrics.balanced_accuracy_score(new.churn, model.predict(new)),
            "log_loss": metrics.log_loss(new.churn, model.predict_proba(new)),
            "auc": metrics.roc_auc_score(new.churn, model.predict_proba(new)[:, 1]),
        }
    )


def test_regression_leaves_out_and_counts_the_rows_with_no_target(run):
    printed = run(f"train train.csv.gz --target spend --quantile 0.8 -o m.safetensors --format json {QUICK}")
    result, gaps = json.loads(printed.out), customers().spend.isna().sum()
    assert (result["task"], result["rows"]) == ("regression", 400 - gaps)
    assert f"left out {gaps} row(s)" in printed.err
    assert result["metrics"]["model"]["coverage"] == pytest.approx(0.8, abs=0.07)
    assert list(pd.read_csv(io.StringIO(run("predict m.safetensors new.csv").out))) == ["prediction"]
    assert backpass.load("m.safetensors").loss == backpass.Quantile(0.8)


@pytest.mark.parametrize(
    ("flags", "rows"),
    [("--split-by joined", range(25, 40)), ("--group joined", [400]), ("--validation new.csv", [200])],
)
def test_the_held_out_rows_follow_the_flags(run, flags, rows):
    assert (
        json.loads(run(f"train train.csv.gz --target churn --format json {QUICK} {flags}").out)["metrics"][
            "rows"
        ]
        in rows
    )


def test_a_date_that_says_nothing_gets_no_word(run):
    printed = run(f"train train.csv.gz --target churn {QUICK}")
    assert "later" not in printed.out + printed.err


def test_the_example_needs_no_file(run):
    assert (
        json.loads(run(f"train --example digits --format json {QUICK}").out)["metrics"]["model"]["accuracy"]
        > 0.9
    )


def test_inspect_describes_a_model(run, trained):
    described = json.loads(run("inspect m.safetensors --format json").out)
    assert [column["kind"] for column in described["columns"]] == ["number", "category", "date"]
    assert described["classes"] == ["=leaves", "stays"]
    assert run("inspect m.safetensors").out.endswith(trained.out)


def test_explain_works_through_a_row_of_a_model(run):
    run(f"train train.csv.gz --target churn -o m.safetensors --members 1 {QUICK}")
    numbers = json.loads(run("explain m.safetensors --data new.csv --row 3 --format json").out)
    right = backpass.load("m.safetensors").predict_proba(customers(200, seed=1))[2, 1]
    assert numbers["A3"] == [[pytest.approx(right, abs=1e-6)]]


def test_explain_works_through_a_row_of_a_bare_network(run):
    net = backpass.Network([2, 3], "softmax", seed=0)
    net.save("net.safetensors")
    Path("rows.csv").write_text("a,b,class\n0.5,1.5,0\n2.5,-1,2\n")
    numbers = json.loads(run("explain net.safetensors --data rows.csv --row 2 --format json").out)
    assert numbers["J"] == pytest.approx(net.cost([[2.5, -1]], [2]))
    assert numbers == json.loads(net.explain([[2.5, -1]], [2]).json())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train train.csv.gz", "--target"),
        ("train --target churn", "give a FILE"),
        ("train absent.csv --target churn", "absent.csv: No such file"),
        ("train train.csv.gz --target churm", "did you mean 'churn'"),
        ("train train.csv.gz --target ref", "too many to be classes"),
        ("train train.csv.gz --target joined", "holds dates"),
        ("train train.csv.gz --target churn --task regression", "is not a number"),
        ("train train.csv.gz --target churn --group plna", "did you mean 'plan'"),
        ("train train.csv.gz --target churn --weight spend", "'spend' contains NaN"),
        ("train train.csv.gz --target churn --epochs 0", "epochs must be"),
        ("train train.csv.gz --target churn -o train.csv.gz", "would overwrite"),
        ("train train.csv.gz --target churn -o absent/m.safetensors", "folder does not exist"),
        ("train train.csv.gz --target churn -o x --report x", "would overwrite"),
        ("evaluate m.safetensors new.csv --report new.csv", "would overwrite"),
        ("export m.safetensors -o m.safetensors", "would overwrite"),
        ("export new.csv -o m.onnx", "not a backpass model"),
        ("predict m.safetensors new.csv --reasons 0", "1 or more"),
        ("predict m.safetensors new.csv -o new.csv", "would overwrite"),
        ("predict m.safetensors new.csv -o out.xyz", "cannot write a .xyz"),
        ("predict new.csv m.safetensors", "not a backpass model"),
        ("predict absent.safetensors new.csv", "No such file"),
        ("explain m.safetensors", "--data FILE"),
        ("explain m.safetensors --data new.csv --row 999", "from 1 to 200"),
    ],
)
def test_a_mistake_gets_one_plain_line(run, trained, arguments, cause):
    printed = run(arguments, status=1)
    assert printed.out == ""
    assert printed.err.startswith("error: ")
    assert cause in printed.err.splitlines()[-1]


def imported_by(arguments):
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); "
    program += f"sys.argv[1:] = {arguments.split()}; import backpass.__main__"
    return set(
        subprocess.run(
            [sys.executable, "-c", program], capture_output=True, text=True, check=True
        ).stderr.split()
    )


def test_a_command_loads_only_what_it_uses(trained):
    assert not {"numpy", "rich"} & imported_by("--help")
    unused = {"sklearn", "numba", "scipy", "pandas", "matplotlib", "onnx"}
    assert not unused & imported_by("predict m.safetensors new.csv")
