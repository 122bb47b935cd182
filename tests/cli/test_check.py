import json
import sys

import pytest

from backpass.cli import main

SOURCE = """
import numpy as np
print("loading")

def gradients(W, b, X, Y):
    print("called")
    dZ = np.tanh(W[0] @ X + b[0])
    dZ = (dZ - Y) * (1 - dZ**2)
    return [dZ @ X.T / X.shape[1]], [dZ.mean(axis=1, keepdims=True)]

def summed(W, b, X, Y):
    return [[X.shape[1] * part[0]] for part in gradients(W, b, X, Y)]

def shouts(W, b, X, Y):
    raise ValueError("\\x1b[2J")

if __name__ == "__main__":
    raise SystemExit("run as a script")
"""
OPTIONS = ("--activations", "tanh", "--loss", "squared_error", "--layers", "3,2")
FILES = {
    "mine.py": SOURCE,
    "broken.py": "def gradients(:\n",
    "net.json": '{"W": [[[0.5]]], "b": [[0.1]], "X": [2], "Y": [1]}',
    "answers.toml": "A1 = 0.7503\ndZ1 = 0.2497",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["backpass", "check", *arguments])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code or 0, *capsys.readouterr()

    return run


def test_right_code_exits_with_0(run):
    status, out, _ = run("mine.py", *OPTIONS)
    assert status == 0 and out.startswith("Right")


def test_json_names_the_mistake_whatever_the_learner_prints(run):
    status, out, _ = run("mine.py", "--function", "summed", "--format", "json", *OPTIONS)
    assert (status, json.loads(out)["mistakes"], json.loads(out)["first_wrong"]) == (
        1,
        ["mean_missing"],
        "dW1",
    )


def test_an_exception_is_shown_as_plain_text_with_its_line(run):
    status, out, _ = run("mine.py", "--function", "shouts")
    assert status == 1 and "ValueError at line 15" in out and "\x1b" not in out


def test_a_spec_is_compared_with_finite_differences(run):
    status, out, _ = run("net.json")
    assert status == 0 and "finite differences" in out


def test_answers_are_marked(run):
    status, out, _ = run("net.json", "--answers", "answers.toml", "--format", "json")
    assert status == 1 and [mark["verdict"] for mark in json.loads(out)["marks"]] == ["right", "wrong"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.py"], "No such file"),
        (["broken.py"], "SyntaxError at line 1"),
        (["mine.py", "--function", "gradient"], "did you mean 'gradients'"),
        (["mine.py", "--layers", "3x3"], "sizes with commas"),
        (["mine.py", "--answers", "answers.toml"], "is a Python file"),
        (["net.json", "--loss", "huber"], "is for a Python file"),
    ],
)
def test_a_bad_command_gets_a_plain_error(run, arguments, words):
    status, out, err = run(*arguments)
    assert (status, out) == (1, "") and words in err
