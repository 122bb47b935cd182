import json
import re
from dataclasses import replace

import numpy as np
import pytest

from backpass.errors import DivergenceError, InputError
from backpass.explain.exercise import exercise
from backpass.explain.explanation import explain

NOTATIONS = ["theta", "layer", "index"]


def test_it_prints_as_text_and_renders_as_maths_in_a_notebook():
    explanation = explain(exercise())
    assert str(explanation) == repr(explanation) == explanation.text().rstrip()
    assert "$$\n\\begin{aligned}\nZ^{[1]} &= W^{[1]}" in explanation._repr_markdown_()


def test_json_is_flat_and_exact_with_examples_as_columns(deep_spec):
    numbers, trace = json.loads(explain(deep_spec, digits=1, notation="theta").json()), deep_spec.trace()
    assert numbers["J"] == trace.J and numbers["dZ2"] == trace.dZ[2].tolist()
    assert np.shape(numbers["A1"]) == (5, 4) and np.shape(numbers["b1_new"]) == (5, 1)


def test_without_a_learning_rate_nothing_is_updated():
    explanation = explain(replace(exercise(), learning_rate=None))
    assert "Update" not in explanation.text() and "W1_new" not in explanation.numbers


def test_each_round_starts_where_the_last_one_ended(deep_spec):
    second, third = (explain(deep_spec, after=n).numbers for n in (1, 2))
    assert third["J"] == second["J_new"]
    np.testing.assert_array_equal(third["W2"], second["W2_new"])


def test_a_step_that_raises_the_cost_says_so():
    spec = replace(exercise([2, 1], activations=["identity"]), learning_rate=50)
    assert "try a smaller learning rate" in " ".join(explain(spec).text().split())


@pytest.mark.parametrize("weight", [None, "W1[1,2]"])
@pytest.mark.parametrize("examples", [1, 5])
def test_blank_gives_no_answer_away_in_any_format(examples, weight):
    spec = replace(exercise([2, 2, 1], examples=examples), l2=0.5)
    explanations = [explain(spec, notation=notation, blank=True, weight=weight) for notation in NOTATIONS]
    page = explanations[0].html()
    shown = [re.sub("<mspace.*?>", "", page[page.index("<article") :]), explanations[0].json()]
    shown += [explanation.render(format) for explanation in explanations for format in ("text", "latex")]
    assert all(re.findall(r"\d\.\d\d", text) == [] for text in shown)  # the given numbers are in tenths
    assert "_______" in shown[2] and "falls" not in shown[2]


@pytest.mark.parametrize("notation", NOTATIONS)
def test_symbolic_depends_on_the_shapes_alone(deep_spec, notation):
    other = replace(deep_spec, X=deep_spec.X / 3, W=[-W for W in deep_spec.W], l2=2.0, learning_rate=0.25)
    first, second = (
        explain(s, notation=notation, symbolic=True, derive=True).text() for s in (deep_spec, other)
    )
    assert first == second and "→ 5\N{MULTIPLICATION SIGN}" in first


@pytest.mark.parametrize("notation", NOTATIONS)
def test_a_large_network_is_elided(notation):
    explanation = explain(exercise([784, 128, 10], 0, ["relu", "softmax"], examples=1000), notation=notation)
    assert len(explanation.text().splitlines()) < 1200 and len(explanation.latex()) < 80_000


def test_save_chooses_the_format_by_the_suffix(tmp_path):
    explanation = explain(exercise())
    explanation.save(tmp_path / "pass.TEX")
    explanation.save(tmp_path / "pass", "markdown")
    assert (tmp_path / "pass.TEX").read_text() == explanation.latex()
    assert (tmp_path / "pass").read_text() == explanation.markdown()
    with pytest.raises(InputError, match=r"end it in \.txt"):
        explanation.save(tmp_path / "pass.pdf")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"notation": "teta"}, "did you mean 'theta'"),
        ({"digits": 16}, "from 0 to 15"),
        ({"digits": 2.5}, "whole number"),
        ({"after": -1}, "after must be"),
        ({"blank": True, "symbolic": True}, "choose one"),
        ({"weight": "W1"}, "write it like"),
        ({"weight": "b1[1,1]"}, "write it like"),
        ({"weight": "W3[1,1]"}, "layers of weights are 1 to 2"),
        ({"weight": "W1[1,0]"}, "rows 1 to 3 and columns 1 to 3"),
        ({"weight": "Theta2[2,0]"}, "rows 1 to 1 and columns 0 to 3"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        explain(exercise(), **options)


def test_column_zero_of_theta_is_the_bias():
    assert explain(exercise(), weight="Theta1[2, 0]").text() == explain(exercise(), weight="b1[2]").text()


@pytest.mark.filterwarnings("error")
def test_overflow_is_an_error_and_not_a_page_of_nans():
    linear = exercise([2, 2, 1], activations=["identity"])
    with pytest.raises(DivergenceError, match="learning rate below 100"):
        explain(replace(linear, learning_rate=100), after=50)
    with pytest.raises(InputError, match="scale down"):
        explain(replace(linear, X=linear.X * 1e300))
