import json
import os
import subprocess
import sys

import pytest

from backpass.cli import main

THETA = {"Theta": [[[0.1, 0.2]]], "X": [[1]], "Y": [[1]]}


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(arguments=""):
        monkeypatch.setattr(sys, "argv", ["backpass", "explain", *arguments.split()])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


def test_with_no_spec_it_explains_3_3_1_in_theta_notation(run):
    code, out, err = run()
    assert (code, err) == (0, "") and "3-3-1" in out and "z(2) = Θ(1) x" in out


def test_the_notation_follows_the_spec(run, tmp_path):
    (tmp_path / "theta.json").write_text(json.dumps(THETA))
    run("theta.json --save-spec layer.json")
    assert "Θ(1)" in run("theta.json")[1] and "W[1]" in run("layer.json")[1]


def test_a_saved_exercise_gives_the_same_numbers(run):
    options = "--layers 2,4,3 --seed 7 --activations tanh,softmax --examples 2 --l2 0.1 --learning-rate 2"
    made = json.loads(run(f"{options} --save-spec net.json --format json")[1])
    assert json.loads(run("net.json --format json")[1])["J_new"] == pytest.approx(made["J_new"], abs=1e-14)


def test_an_output_file_takes_its_format_from_its_suffix(run, tmp_path):
    assert run("-o pass.html") == (0, "", "wrote pass.html\n")
    assert (tmp_path / "pass.html").read_text("utf-8").lstrip().startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("net.json -o ./net.json", "--output would overwrite net.json"),
        ("net.json --save-spec net.json", "--save-spec would overwrite net.json"),
        ("net.json --seed 1", "--seed is for making an exercise"),
        ("net.json --after 3", "need a learning rate"),
        ("missing.json", "missing.json: No such file"),
        ("--layers 2;3", "--layers takes sizes with commas"),
        ("--format pdf", "unknown format 'pdf'"),
        ("--symbolic --format json", "JSON holds only numbers"),
        ("--l2 nan", "l2 must be 0 or more"),
    ],
)
def test_a_mistake_gets_one_line(run, tmp_path, arguments, message):
    (tmp_path / "net.json").write_text(json.dumps(THETA))
    code, out, err = run(arguments)
    assert (code, out, err.count("\n")) == (1, "", 1) and message in err
    assert json.loads((tmp_path / "net.json").read_text()) == THETA


def test_it_writes_utf8_in_any_locale_and_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "backpass", "explain"]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "δ(3)" in result.stdout.decode()
    imported = {line.split("|")[-1].strip() for line in result.stderr.decode().splitlines()}
    assert "numpy" in imported and not imported & {"numba", "scipy", "sklearn", "jinja2"}
