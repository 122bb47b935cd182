"""Whatever a step shows is evaluated here afresh, and must give the result that it shows."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pytest
from scipy.special import expit, softmax

from backpass.explain.exercise import exercise
from backpass.explain.explanation import explain
from backpass.explain.expression import Call, Constant, Op, Quantity, Sum, Value, numbers_of, parse
from backpass.explain.steps import Equation
from backpass.maths import activations, losses

FUNCTIONS = {
    **{"exp": np.exp, "log": np.log, "abs": np.abs, "sign": np.sign, "max": np.maximum, "clip": np.clip},
    **{"sigmoid": expit, "tanh": np.tanh, "softmax": lambda z: softmax(z, axis=0), "identity": lambda z: z},
    "relu": lambda z: z * (z > 0),
    "leaky-relu": lambda z: np.maximum(z, z / 100),
    "elu": lambda z: np.where(z > 0, z, np.exp(z) - 1),
    "gelu": lambda z: z / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3))),
    "silu": lambda z: z / (1 + np.exp(-z)),
    "softplus": lambda z: np.logaddexp(0, z),
    "loss'": lambda a, y: np.sign(a - y) / 2,
}
OPERATORS = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "@": np.matmul, "**": np.power},
    **{"negative": np.negative, ">": np.greater, "<": np.less, "<=": np.less_equal, "!=": np.not_equal},
    "stack": lambda *parts: np.vstack(parts),
    "cases": lambda *parts: np.select(parts[1::2], parts[:-1:2], parts[-1]),
}
NOTATIONS = ["theta", "layer", "index"]


def derivative(f, x):
    return (f(x + 1e-6) - f(x - 1e-6)) / 2e-6


def evaluate(e):
    match e:
        case Constant(value) | Value(value):
            return value
        case Sum("i", term):
            return evaluate(term).sum(axis=1, keepdims=True)
        case Call(name, (z,)) if name.endswith("'"):
            return derivative(FUNCTIONS[name[:-1]], evaluate(z))
        case Call(name, operands):
            return FUNCTIONS[name](*map(evaluate, operands))
        case Op(name, operands):
            return OPERATORS[name](*map(evaluate, operands))
    raise ArithmeticError(e)


def steps(explanation):
    return [step for section in explanation.worksheet().sections for step in section.steps]


def equations(explanation):
    return [block for step in steps(explanation) for block in step.blocks if isinstance(block, Equation)]


@pytest.mark.parametrize("weight", [None, "W1[1,1]", "b1[1]"])
@pytest.mark.parametrize("notation", NOTATIONS)
def test_the_numbers_put_in_give_the_result(varied_spec, notation, weight):
    for seed in range(14):
        checked = 0
        for equation in equations(explain(varied_spec(seed), notation=notation, weight=weight)):
            for working in equation.working:
                if "Gap" not in repr(working):
                    found = np.broadcast_to(evaluate(working), np.shape(equation.result.value))
                    np.testing.assert_allclose(
                        found, equation.result.value, atol=1e-5, err_msg=repr(equation)
                    )
                    checked += 1
        assert checked >= 7


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("seed", range(7))
def test_a_followed_gradient_is_the_slope_of_the_cost(varied_spec, notation, seed):
    spec = varied_spec(seed)
    row, column = spec.W[0].shape

    def cost(w):
        first = spec.W[0].copy()
        first[-1, -1] = w
        return replace(spec, W=[first, *spec.W[1:]]).trace().J

    followed = steps(explain(spec, notation=notation, weight=f"W1[{row},{column}]"))
    gradient = next(step for step in followed if step.key == "gradient").blocks[-1].result.value
    assert gradient == pytest.approx(derivative(cost, spec.W[0][-1, -1]), abs=1e-7)
    errors = [step.key for step in followed if step.key.startswith("dZ")]
    assert errors == [f"dZ{l}" for l in range(len(spec.W), 0, -1)]


def printed(formula, owner, **arrays):
    names = {name: Value(value) for name, value in (asdict(owner) | arrays).items()}
    return evaluate(parse(formula, names, lambda term: Value(printed(term, owner, **arrays).sum(axis=0))))


@pytest.mark.parametrize("g", [kind() for kind in activations.ACTIVATIONS.values()], ids=lambda g: g.name)
def test_an_activations_printed_formulas_are_its_arithmetic(g):
    z = np.random.default_rng(0).normal(0, 2, (3, 40))
    a = g.value(z)
    if g.printed:
        np.testing.assert_allclose(printed(g.printed, g, z=z), a, atol=1e-5)
    if g.printed_slope:
        np.testing.assert_allclose(printed(g.printed_slope, g, z=z, a=a), g.slope(z, a), atol=1e-5)


@pytest.mark.parametrize(
    ("loss", "output"),
    [
        (losses.CrossEntropy(), "sigmoid"),
        (losses.CrossEntropy(), "softmax"),
        (losses.Poisson(), "exp"),
        (losses.SquaredError(), "identity"),
        (losses.AbsoluteError(), "identity"),
        (losses.Huber(0.7), "identity"),
        (losses.Quantile(0.2), "identity"),
    ],
)
def test_a_losss_printed_formulas_are_its_value_and_its_derivative(loss, output):
    random, g = np.random.default_rng(0), activations.activation(output)
    z, y = random.normal(size=(3, 40)), random.dirichlet([1, 1, 1], 40).T
    a = g.value(z)
    np.testing.assert_allclose(printed(loss.printed(g), loss, a=a, y=y), loss.value(g, z, a, y), atol=1e-12)
    expected = derivative(lambda a: printed(loss.printed(g), loss, a=a, y=y), a)
    for form in loss.printed_slope(g):
        np.testing.assert_allclose(printed(form, loss, a=a, y=y), expected, rtol=1e-5, atol=1e-7)


def test_theta_adds_the_bias_unit_and_removes_its_error():
    by_key = {step.key: step.blocks[-1] for step in steps(explain(exercise(), notation="theta"))}
    assert by_key["bias1"].result.value[0, 0] == 1
    assert by_key["dZ1"].result.value.shape == (4, 1)
    np.testing.assert_array_equal(by_key["drop1"].result.value, by_key["dZ1"].result.value[1:])


def test_theta_accumulates_the_examples_one_by_one():
    explanation = explain(exercise([2, 2, 1], examples=3), notation="theta")
    totals = [step.blocks[-1].result.value for step in steps(explanation) if step.key == "Delta"]
    numbers = explanation.numbers
    inputs = np.vstack([np.ones(3), numbers["X"]])
    each = [np.outer(numbers["dZ1"][:, i], inputs[:, i]) for i in range(3)]
    np.testing.assert_allclose(totals, np.cumsum(each, axis=0))


def test_index_opens_with_the_two_summary_tables():
    forward, backward = (step.blocks[-1] for step in steps(explain(exercise(), notation="index"))[:2])
    assert forward.heads == (
        "layer",
        "name",
        "variable",
        "size",
        "element",
        "matrix formula",
        "element formula",
    )
    assert [row[2].name for row in forward.rows] == ["A", *["A", "Z", "W", "b"] * 2]
    assert [row[2].name for row in backward.rows] == ["dA", "dZ", "dW", "db"] * 2


def test_an_elided_loss_keeps_the_term_of_the_true_class():
    spec = replace(exercise([2, 30], activations=["softmax"]), Y=np.eye(30)[:, [17]])
    assert "... + 1 · log(" in " ".join(explain(spec).text().split())


def test_a_setting_is_never_rounded():
    assert numbers_of(Quantity(None, 0.00125, exact=True)) == Constant(0.00125)
    assert "- 0.00125 ·" in explain(replace(exercise(), learning_rate=0.00125), digits=2).text()


@pytest.fixture
def scratch_registries(monkeypatch):
    monkeypatch.setattr(activations, "ACTIVATIONS", {})
    monkeypatch.setattr(losses, "LOSSES", dict(losses.LOSSES))


@pytest.mark.parametrize("notation", NOTATIONS)
def test_formulas_that_print_nothing_of_their_own_are_shown_by_a_letter(scratch_registries, notation):
    @dataclass(frozen=True)
    class Sine(activations.Sigmoid):
        name = "sine"

        def value(self, z):
            return np.sin(z)

        def slope(self, z, a):
            return np.cos(z)

    @dataclass(frozen=True)
    class Quartic(losses.RegressionLoss):
        name = "quartic"

        def of(self, r):
            return r**4

        def slope(self, r):
            return 4 * r**3

    text = explain(exercise(activations=[Sine()], loss=Quartic()), notation=notation, derive=True).text()
    assert "= g(" in text and "g'(" in text and "loss'(" in text
    assert "e^" not in text and "(1 - a" not in text


def test_a_name_stays_text_in_every_format(scratch_registries):
    @dataclass(frozen=True)
    class Odd(activations.Tanh):
        name = "<b>\\input{x}$\x1b"

    explanation = explain(exercise(activations=[Odd()]))
    assert "\x1b" not in explanation.text()
    assert "\\input{" not in explanation.latex()
    assert "<b>" not in explanation.html() and "<b>" not in explanation.markdown()
