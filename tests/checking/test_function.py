import doctest
import importlib
import json
import pkgutil
from dataclasses import dataclass

import numpy as np
import pytest
from checking.students import LAYER_BUGS, THETA_BUGS, Student, sigmoid
from checking.survey import function_case

import backpass
from backpass import checking
from backpass.checking import check
from backpass.errors import InputError
from backpass.maths.activations import ACTIVATIONS, Activation

TWO = ["sigmoid"] * 2
right = Student(TWO).layer_form


def week_three(W, b, X, Y):
    """The deep-learning course's planar classifier: tanh, then one sigmoid output."""
    (W1, W2), (b1, b2), m = W, b, X.shape[1]
    A1 = np.tanh(W1 @ X + b1)
    dZ2 = sigmoid(W2 @ A1 + b2) - Y
    dZ1 = W2.T * dZ2 * (1 - A1**2)
    return {"dW1": dZ1 @ X.T / m, "db1": dZ1.mean(1, keepdims=True), "dW2": dZ2 @ A1.T / m, "db2": dZ2.mean()}


def week_four(backward, epsilon=0.0):
    """Its deep network, which starts from dAL and uses one `sigmoid_backward` in every layer."""

    def gradients(W, b, X, Y):
        caches, A, dW, db = [], X, [], []
        for w, v in zip(W, b, strict=True):
            caches.append((A, w, w @ A + v))
            A = sigmoid(caches[-1][2])
        dA = -(Y / (A + epsilon) - (1 - Y) / (1 - A + epsilon))
        for A_prev, w, Z in reversed(caches):
            dZ = backward(dA, Z)
            dW.insert(0, dZ @ A_prev.T / X.shape[1])
            db.insert(0, dZ.mean(axis=1, keepdims=True))
            dA = w.T @ dZ
        return dW, db

    return gradients


def sigmoid_backward(dA, Z):
    return dA * sigmoid(Z) * (1 - sigmoid(Z))


def test_check_is_a_public_name():
    assert backpass.check is check


@pytest.mark.parametrize(
    ("form", "bug", "name"),
    [("layer_form", *bug) for bug in LAYER_BUGS.items()]
    + [("theta_form", *bug) for bug in THETA_BUGS.items()],
)
def test_each_bug_is_named(form, bug, name):
    assert check(getattr(Student(TWO, bugs={bug: None}), form), TWO).mistakes == [name]


@pytest.mark.parametrize(
    ("count", "seed"), [(0, s) for s in range(12)] + [(1, s) for s in range(6)] + [(2, 0), (2, 1)]
)
def test_random_students_get_their_own_bugs_named_and_no_others(count, seed):
    report, expected, _ = function_case(count, seed)
    assert (report.ok, set(report.mistakes)) == (not count, expected)


def test_a_bug_in_one_layer_is_placed_there_with_its_formula():
    report = check(Student(["sigmoid"] * 3, bugs={"prime_of_a": [1]}).layer_form)
    assert (report.first_wrong, report.findings[0].layers) == ("dW1", [1])
    assert "dZ[l] = dA[l] * g'(Z[l])" in str(report)


def test_mistakes_that_coincide_on_a_square_matrix_are_told_apart_or_listed():
    gradients = Student(["sigmoid"] * 3, bugs={"fortran_order": [2]}).layer_form
    assert check(gradients).mistakes == ["unroll_order"]
    report = check(gradients, layers=[3, 4, 4, 2])
    assert report.mistakes == [] and sorted(report.alternatives) == [
        ["gradient_transposed"],
        ["unroll_order"],
    ]


def test_theta_form_is_corrected_in_theta_notation():
    assert "delta(l+1)" in str(check(Student(TWO, bugs={"drop_last_column": None}).theta_form, TWO))


@pytest.mark.parametrize(
    "bugs",
    [("no_penalty", "fortran_order"), ("penalise_bias", "half_penalty"), ("drop_last_delta", "no_mean")],
)
def test_bugs_that_act_on_each_other_are_both_named(bugs):
    report = check(Student(TWO, bugs=dict.fromkeys(bugs)).theta_form, TWO)
    assert set(report.mistakes) == {THETA_BUGS[bug] for bug in bugs}


def test_an_unknown_mistake_has_a_place_and_a_ratio_but_no_name():
    def gradients(W, b, X, Y, l2):
        dW, db = right(W, b, X, Y, l2)
        return [1.37 * dW[0], dW[1]], db

    report = check(gradients, TWO)
    assert (report.verdict, report.mistakes, report.first_wrong) == ("unknown", [], "dW1")
    assert report.ratio == pytest.approx(1.37)


def test_gradients_of_nan_are_wrong_and_still_make_json():
    report = check(lambda W, b, X, Y: ([w * np.nan for w in W], b), ["sigmoid"])
    assert (report.ok, report.mistakes) == (False, [])
    json.dumps(report.to_dict(), allow_nan=False)


def test_code_for_two_layers_and_one_output_is_right_on_those():
    report = check(week_three, ["tanh", "sigmoid"])
    assert report.ok and "3-5-1" in report.checked


def test_right_code_for_other_activations_is_told_which_to_ask_for():
    report = check(week_three)
    assert report.mistakes == ["other_activation"] and "tanh,sigmoid" in str(report)


def test_code_that_starts_from_dA_with_an_epsilon_is_right():
    assert check(week_four(sigmoid_backward, 1e-7)).ok


def test_a_shared_derivative_is_blamed_in_the_output_layer_too():
    report = check(week_four(lambda dA, Z: dA * Z * (1 - Z)))
    assert (report.mistakes, report.findings[0].layers) == (["slope_from_z"], [1, 2, 3])


def test_code_for_any_depth_is_not_excused_by_passing_on_two_layers():
    def gradients(W, b, X, Y):
        assert len(W) < 3
        return week_four(sigmoid_backward)(W, b, X, Y)

    assert check(gradients).verdict == "unusable"


def test_code_for_one_shape_needs_its_sizes():
    def gradients(Theta, X, Y):
        return Student(TWO).theta_form([Theta[0].reshape(3, 4), Theta[1].reshape(1, 4)], X, Y, 0)

    assert "--layers" in str(check(gradients))
    assert check(gradients, layers=[3, 3, 1]).ok


@pytest.mark.parametrize("divides_in_place", [False, True])
def test_sums_kept_between_calls_are_named(divides_in_place):
    def gradients(Theta, X, Y, Delta={}):  # noqa: B006 - this is the bug
        m = X.shape[1]
        for l, D in enumerate(Student(TWO).theta_form(Theta, X, Y, 0)):
            Delta[l] = (Delta.get(l, 0) + m * D) / (m if divides_in_place else 1)
        return [D / (1 if divides_in_place else m) for D in Delta.values()]

    assert check(gradients, TWO).mistakes == ["accumulator_not_cleared"]


def test_an_early_update_in_place_is_named_even_at_a_tiny_rate():
    def gradients(W, b, X, Y):
        A1, m = sigmoid(W[0] @ X + b[0]), X.shape[1]
        dZ2 = sigmoid(W[1] @ A1 + b[1]) - Y
        W[1] -= 1e-4 * (dW2 := dZ2 @ A1.T / m)
        dZ1 = W[1].T @ dZ2 * A1 * (1 - A1)
        return [dZ1 @ X.T / m, dW2], [dZ1.mean(1), dZ2.mean(1)]

    text = " ".join(str(report := check(gradients)).split())
    assert report.mistakes == ["updated_weights"]
    assert "was 0.0001." in text and "changes its argument W" in text and "keepdims" in text


def test_layers_listed_backwards_are_named():
    assert check(lambda W, b, X, Y: [part[::-1] for part in right(W, b, X, Y, 0)], TWO).mistakes == [
        "layers_reversed"
    ]


def overwrites(W, b, X, Y):
    result = right(W, b, X, Y, 0)
    X[:] = 0
    return result


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda W, b, X, Y: 1 / 0, "ZeroDivisionError at line"),
        (lambda W, b, X, Y: exit(3), "SystemExit"),
        (lambda W, b, X, Y: None, "returned None"),
        (lambda W, b, X, Y: (["a"], b), "array of numbers"),
        (lambda W, b, X, Y: ([W[0][:, 1:]], b), "dW1 is 2x2, but it must be 2x3"),
        (lambda Theta, X, Y: Theta[0].ravel(), "a list of 1 arrays"),
        (lambda Theta, X, Y: [Theta[0] * np.random.default_rng().random()], "different results"),
    ],
)
def test_a_function_that_gives_no_gradients_is_explained(function, words):
    report = check(function, ["sigmoid"])
    assert (report.verdict, report.mistakes) == ("unusable", []) and words in " ".join(str(report).split())


def test_right_gradients_do_not_excuse_changed_arguments():
    report = check(overwrites, TWO)
    assert not report.ok and "changes its argument X" in str(report)


@pytest.mark.parametrize(
    ("function", "with_l2"),
    [
        (lambda W, b, X, Y, *, lambd=0: right(W, b, X, Y, lambd), True),
        (lambda W, b, X, Y, rate=0.1: right(W, b, X, Y, 0), False),
        (lambda *arguments: right(*arguments), True),
        (lambda p, q, r, s: Student(TWO).theta_form(p, q, r, s), True),
        (lambda T, X, y, lambda_: (0.7, Student(TWO).theta_form(T, X, y, lambda_)), True),
    ],
)
def test_the_form_and_the_penalty_are_found_from_the_signature(function, with_l2):
    report = check(function, TWO)
    assert report.ok and ("with and without l2" in report.checked) == with_l2


def test_a_new_activation_needs_no_other_edit():
    @dataclass(frozen=True)
    class Sine(Activation):
        name = "sine"

        def value(self, z):
            return np.sin(z)

        def slope(self, z, a):
            return np.cos(z)

    def gradients(W, b, X, Y, twice=False):
        A1 = np.sin(Z1 := W[0] @ X + b[0])
        dZ2 = (sigmoid(W[1] @ A1 + b[1]) - Y) / X.shape[1]
        dZ1 = W[1].T @ dZ2 * np.cos(A1 if twice else Z1)
        return [dZ1 @ X.T, dZ2 @ A1.T], [dZ1.sum(1), dZ2.sum(1)]

    try:
        assert check(gradients, ["sine", "sigmoid"]).ok
        wrong = check(lambda W, b, X, Y: gradients(W, b, X, Y, True), ["sine", "sigmoid"])
        assert wrong.mistakes == ["activation_twice"]
    finally:
        del ACTIVATIONS["sine"]


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (3, {}, "needs a function"),
        (lambda x: x, {}, "takes \\(x\\)"),
        (right, {"activations": "sigmod"}, "did you mean"),
        (right, {"activations": []}, "empty"),
        (right, {"layers": [900, 900, 1]}, "smaller layers"),
        (right, {"seed": -1}, "seed"),
    ],
)
def test_bad_settings_are_refused(function, options, words):
    with pytest.raises(InputError, match=words):
        check(function, **options)


def test_docstring_examples_hold():
    for module in pkgutil.walk_packages(checking.__path__, f"{checking.__name__}."):
        assert not doctest.testmod(importlib.import_module(module.name)).failed
