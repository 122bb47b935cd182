"""Whatever a SPEC or a file of answers holds, the outcome is a result or an InputError."""

import json
import random
from pathlib import Path

import pytest
from mutating import mutate

from backpass import InputError
from backpass.checking import check_answers, check_differences, read_answers
from backpass.explain.explanation import FORMATS, explain
from backpass.explain.notations import NOTATIONS
from backpass.explain.spec import document_of, read_spec

pytestmark = pytest.mark.filterwarnings("error")
TOML = b"""activations = ["relu", "identity"]
loss = { name = "huber", delta = 2 }
learning_rate = 0.1
Theta = [[[1, 1.5, 2], [2, -3, 4e0]], [[4, 1, 2]]]
X = [[1, 2], [3, 4]]
Y = [7, 8]
"""


def show(path, chance):
    spec = read_spec(path)
    options = {"notation": chance.choice(list(NOTATIONS)), "derive": chance.random() < 0.5}
    assert explain(spec, **options).render(chance.choice(FORMATS)).encode()
    assert json.dumps(check_differences(spec).to_dict(), allow_nan=False)


def changed_spec(spec, path, chance):
    mutate(document := document_of(spec), chance)
    path.write_text(json.dumps(document))
    show(path, chance)


def changed_bytes(_, path, chance):
    place = chance.randrange(len(TOML))
    new = chance.choice([b"", b"9", b"e300", b"nan", b"-", b"[", b"1979-05-27", chance.randbytes(1)])
    path.write_bytes(TOML[:place] + new + TOML[place + chance.randrange(2) :])
    show(path, chance)


def changed_answers(spec, path, chance):
    right = json.loads(explain(spec).json())
    others = ["a2", "delta2", "D1", "Delta1", "Theta1_new", "h", "x", "y", "z2"]
    keys = chance.sample(list(right), 3)
    answers = {key if chance.randrange(4) else chance.choice(others): right[key] for key in keys}
    mutate(answers, chance)
    path.write_text(json.dumps(answers))
    report = check_answers(spec, read_answers(path, spec))
    assert str(report) and json.dumps(report.to_dict(), allow_nan=False)


@pytest.mark.parametrize("trial", [changed_spec, changed_bytes, changed_answers])
def test_a_changed_file_is_understood_or_refused(trial, varied_spec, tmp_path: Path):
    refused = 0
    for seed in range(60):
        try:
            trial(varied_spec(seed), tmp_path / "file", random.Random(seed))
        except InputError:
            refused += 1
    assert 0 < refused < 60
