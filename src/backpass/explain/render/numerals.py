"""Numbers as digits, and matrices cut down to the part that is shown."""

from collections.abc import Sequence

import numpy as np

from backpass.explain.expression import MAX_SHOWN, shown

MATRIX_WIDTH = 64  # characters: leaves room in 100 for a name, a sign and a function around it
LARGE = 1e6  # from here on a number has an exponent
NOISE = 5e-16  # what float64 rounding adds to a short sum of tidy numbers
ACROSS, DOWN, DIAGONAL, BLANK = "...", ":", "", "_"  # the cells that are not numbers


def numerals(values: Sequence[float], digits: int) -> list[str]:
    """The values with the same number of decimals: `digits`, or fewer if fewer say all of them exactly.

    They take exponents where decimals would show nothing but zeros.
    """
    if digits and 0 < max(map(abs, values)) < 0.5 * 10.0**-digits:
        return [_with_exponent(x, min(digits, 2)) for x in values]
    small = [float(x) for x in values if abs(x) < LARGE]
    exact = (d for d in range(digits) if all(abs(round(x, d) - x) <= NOISE * (1 + abs(x)) for x in small))
    decimals = next(exact, digits)
    return [f"{x:z.{decimals}f}" if abs(x) < LARGE else _with_exponent(x, digits) for x in values]


def _with_exponent(x: float, decimals: int) -> str:
    return np.format_float_scientific(x, decimals, unique=False, trim="-", exp_digits=1) if x else "0"


def cells(matrix: np.ndarray | None, shape: tuple[int, ...], digits: int) -> list[list[str]]:
    """The rows to print, with gaps where the matrix is too tall or too wide. None gives blanks."""
    rows = shown(shape[0])
    for most in range(MAX_SHOWN, 1, -1):
        columns = shown(shape[1], most)
        kept = np.ix_(*([i for i in indices if i is not None] for indices in (rows, columns)))
        if matrix is None:
            texts = [BLANK * (digits + 3)] * (kept[0].size * kept[1].size)
        else:
            texts = numerals(matrix[kept].ravel().tolist(), digits)
        if (max(map(len, texts)) + 2) * len(columns) <= MATRIX_WIDTH:
            break
    remaining = iter(texts)
    return [
        [
            (DIAGONAL if j is None else DOWN) if i is None else ACROSS if j is None else next(remaining)
            for j in columns
        ]
        for i in rows
    ]
