"""The leading principal components of some columns, by a random projection (Halko et al. 2011)."""

import numpy as np

FAINTEST = 1e-4  # of the first component. Below it lies float32's rounding, which must not be magnified


def whitening(X: np.ndarray, count: int, random: np.random.Generator) -> tuple[np.ndarray, float]:
    """A matrix that makes so many components of centred rows, each of variance 1, and their share of X's."""
    basis = np.linalg.qr(X @ random.normal(size=(X.shape[1], 3 * count))).Q
    _, sizes, axes = np.linalg.svd(basis.T @ X, full_matrices=False)
    sizes, whole = sizes[:count], np.square(X).sum()
    if not whole:
        return axes[:count].T, 0.0
    return axes[:count].T * np.sqrt(len(X)) / np.maximum(sizes, FAINTEST * sizes[0]), sizes @ sizes / whole
