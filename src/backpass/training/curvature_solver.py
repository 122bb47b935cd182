"""Solving with the Gauss-Newton matrix H = F^T F plus a diagonal, in the smaller of its two forms.

NumPy does it all, as its routines let other threads run, and SciPy's take longer to import than a small fit.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

SMALL = 32  # a triangle that is inverted whole


class Solution(NamedTuple):
    step: np.ndarray
    determined: Callable[[], np.ndarray]  # each parameter's share that the data decide, and not the diagonal


class Curvature:
    def __init__(self, factors: Iterable[np.ndarray], is_wide: bool) -> None:
        """`factors` are F's rows, some at a time. It `is_wide` if they are fewer than the parameters."""
        self._is_wide = is_wide
        self._matrix = np.concatenate(list(factors)) if is_wide else np.asarray(sum(F.T @ F for F in factors))
        self.largest = float(
            (np.square(self._matrix).sum(axis=0) if is_wide else self._matrix.diagonal()).max()
        )

    def solve(self, added: np.ndarray, downhill: np.ndarray) -> Solution:
        """(H + diag(added)) step = downhill. Raises `LinAlgError` if rounding leaves that without a root."""
        if not self._is_wide:
            R = _inverse_root(self._matrix + np.diag(added))
            return Solution(R.T @ (R @ downhill), lambda: 1 - added * np.square(R).sum(axis=0))
        G = self._matrix / np.sqrt(added)  # by Woodbury's identity
        B, scaled = _inverse_root(G @ G.T + np.eye(len(G))) @ G, downhill / np.sqrt(added)
        return Solution((scaled - B.T @ (B @ scaled)) / np.sqrt(added), lambda: np.square(B).sum(axis=0))


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """R, such that R^T R is the matrix's inverse."""
    return _inverted(np.linalg.cholesky(matrix))


def _inverted(L: np.ndarray) -> np.ndarray:
    """A lower triangle, in place. By halves, nearly all the work is matrix products."""
    if len(L) <= SMALL:
        L[:] = np.linalg.inv(L)
    else:
        half = len(L) // 2
        L[half:, :half] = -_inverted(L[half:, half:]) @ L[half:, :half] @ _inverted(L[:half, :half])
    return L
