import math
import re

import numpy as np
import pytest

from backpass.explain.exercise import exercise
from backpass.explain.explanation import explain
from backpass.explain.expression import Value, op
from backpass.explain.render.numerals import cells, numerals
from backpass.explain.render.text import TextPrinter


@pytest.mark.parametrize("notation", ["theta", "layer", "index"])
def test_every_line_fits_100_columns(varied_spec, notation):
    for seed in range(9):
        options = {"digits": [4, 9, 15, 0, 2][seed % 5], "blank": seed % 6 == 5, "derive": True}
        weight = "W1[1,1]" if seed % 4 == 3 else None
        text = explain(varied_spec(seed, 12, 9), notation=notation, weight=weight, **options).text()
        assert [line for line in text.splitlines() if len(line) > 100] == []


def test_a_product_is_laid_out_with_aligned_matrices():
    expected = """\
    Z[1] = W[1] A[0] + b[1]                         (3x3) (3x1) + (3x1) → 3x1

           [  0.8   0.6   0.9 ]   [ -0.5 ]   [ -0.1 ]   [ -0.71 ]
         = [ -0.5  -0.6  -0.9 ] · [  0.1 ] + [  0.7 ] = [  1.16 ]
           [ -0.7  -0.6  -0.5 ]   [ -0.3 ]   [  0.7 ]   [  1.14 ]
"""
    assert expected.replace("x", "\N{MULTIPLICATION SIGN}") in explain(exercise()).text()


def test_printed_brackets_keep_the_meaning():
    random = np.random.default_rng(0)

    def tree(depth):
        if depth == 0 or random.random() < 0.2:
            number = float(random.choice([-7, -3, 2, 5])) + 0.25
            return Value(number), number
        (left, x), (right, y) = tree(depth - 1), tree(depth - 1)
        choices = [
            (left + right, x + y),
            (left - right, x - y),
            (left * right, x * y),
            (-left, -x),
            (left**2, x * x),
        ]
        choices += [(op("/", left, right), x / y)] if abs(y) > 1e-3 else []
        return choices[random.integers(len(choices))]

    for _ in range(400):
        expression, expected = tree(4)
        text = TextPrinter(4, 100).whole(expression).lines[0]
        assert math.isclose(eval(text.replace("·", "*").replace("^", "**")), expected, abs_tol=1e-6), text


@pytest.mark.parametrize(
    ("values", "digits", "expected"),
    [
        ([0.1 + 0.2, -2.0], 4, ["0.3", "-2.0"]),
        ([1 / 3, -1e-9], 4, ["0.3333", "0.0000"]),
        ([1.234e-7, 0.0], 4, ["1.23e-7", "0"]),
        ([2.5e9, 1.0], 2, ["2.5e+9", "1"]),
        ([0.6], 0, ["1"]),
    ],
)
def test_numbers_are_tidy_and_never_all_zeros(values, digits, expected):
    assert numerals(values, digits) == expected


def test_a_large_matrix_keeps_its_corners():
    shown = cells(np.arange(2000.0).reshape(40, 50), (40, 50), 4)
    assert shown[0] == ["0", "1", "2", "...", "49"]
    assert shown[-2:] == [[":", ":", ":", "", ":"], ["1950", "1951", "1952", "...", "1999"]]


@pytest.mark.parametrize("notation", ["theta", "layer", "index"])
def test_derive_shows_why_the_output_error_is_a_minus_y(notation):
    assert "a (1 - a) = a - y" in explain(exercise(), notation=notation, derive=True).text()
    assert re.search(
        r"= a_s - y_s", explain(exercise([2, 3], 0, ["softmax"]), notation=notation, derive=True).text()
    )
    assert "Why" not in explain(exercise(), notation=notation).text()
