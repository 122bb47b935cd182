import json

import numpy as np
import pytest

from backpass.errors import InputError
from backpass.explain import spec as spec_module
from backpass.explain.spec import document_of, read_document, read_spec, spec_of
from backpass.maths.losses import Huber

GOOD = {"W": [[[1, 2], [3, 4], [5, 6]], [[1, 2, 3]]], "b": [[1, 2, 3], [4]], "X": [[1, 2]], "Y": [[1]]}
TOML = """
activations = ["relu", "identity"]
loss = { name = "huber", delta = 2 }
Theta = [[[1, 1, 2], [2, 3, 4], [3, 5, 6]], [[4, 1, 2, 3]]]
X = [[1, 2], [3, 4], [5, 6]]
Y = [7, 8, 9]
"""


def test_toml_with_theta_has_the_biases_in_column_zero_and_an_example_per_row(tmp_path):
    (path := tmp_path / "net.toml").write_text(TOML)
    spec = read_spec(path)
    assert [W.tolist() for W in spec.W] == GOOD["W"] and [b.ravel().tolist() for b in spec.b] == GOOD["b"]
    assert spec.X.tolist() == [[1, 3, 5], [2, 4, 6]] and spec.Y.tolist() == [[7, 8, 9]]
    assert spec.architecture.loss == Huber(2.0)
    assert spec_of(document_of(spec)).architecture == spec.architecture


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_without_a_suffix_and_as_editors_save_it(tmp_path, encoding):
    (path := tmp_path / "net").write_text(json.dumps(GOOD), encoding)
    assert read_document(path) == GOOD


def test_a_written_spec_reads_back_the_same(varied_spec):
    for spec in map(varied_spec, range(10)):
        again = spec_of(json.loads(json.dumps(document_of(spec))))
        np.testing.assert_allclose(again.trace().dW[1], spec.trace().dW[1], atol=1e-14)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learning_rat": 1}, "unknown key 'learning_rat': did you mean 'learning_rate'"),
        ({"X": None}, "X is missing"),
        ({"b": None}, "W and b, or as Theta alone; found W"),
        ({"W": [[[1, 2]] * 3, [[1], [2], [3]]]}, "W2 is 3x1, but 3x3 was expected"),
        ({"W": [[1, 2], [3, 4]]}, "W1 must be a matrix"),
        ({"W": [[[1, 2], [3]]]}, "row 2 has 1 numbers"),
        ({"W": [[[1]]] * 65}, "the most is 64"),
        ({"b": [[1, 2], [4]]}, "a list of 3 was expected"),
        ({"X": [[1], [2]]}, "has 1 numbers, but the first layer's weights expect 2"),
        ({"X": [[1, "2"]]}, "X, row 1: '2' is not a finite number"),
        ({"X": [[1, float("nan")]]}, "nan is not a finite number"),
        ({"X": [[1, 10**400]]}, "is not a finite number"),
        ({"Y": [[1], [0]]}, "X has 1 examples but Y has 2"),
        ({"Y": [[3]]}, "targets from 0 to 1"),
        ({"activations": ["relu"]}, "need 2 activations"),
        ({"loss": {"name": "huber", "delt": 1}}, "did you mean 'delta'"),
        ({"reduction": ["mean"]}, "unknown reduction"),
        ({"learning_rate": 0}, "above 0"),
    ],
)
def test_a_mistake_is_named_with_what_was_expected(change, message):
    with pytest.raises(InputError, match=f"^net.json: .*{message}"):
        spec_of({key: value for key, value in (GOOD | change).items() if value is not None}, "net.json")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'{"X": [1,]}', "not valid JSON.*line 1"),
        ("a.toml", b"X = ", "not valid TOML"),
        ("a.json", b"[1]", "must hold keys"),
        ("a.json", b"\x89PNG\xff", "not text"),
        ("a.json", b'{"X":' + b"[" * 9 + b"]" * 9 + b"}", "more than 8 deep"),
        ("a.json", b'{"X":' + b"[" * 400_000 + b"]" * 400_000 + b"}", "more than 8 deep"),
        ("a.toml", b"X = " + b"[" * 50_000, "more than 8 deep"),
        ("a.toml", b"X" + b'."a,b"' * 50_000 + b" = 1", "more than 8 deep"),
        ("a.toml", b" " * 900_000, "MiB of TOML: use JSON"),
        ("a.json", b" " * (2 << 20), "larger than 1 MiB"),
    ],
    ids=range(10),
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(spec_module, "MAX_BYTES", 1 << 20)
    monkeypatch.setattr(spec_module, "MAX_TOML_BYTES", 1 << 19)
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_document(path)
