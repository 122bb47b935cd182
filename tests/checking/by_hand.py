"""A person with a calculator, who rounds every figure before using it. The arithmetic is not backpass's."""

from itertools import pairwise

import numpy as np
from checking.students import sigmoid

HAND_BUGS = {
    "y_minus_a": "sign_flipped",
    "output_prime": "output_slope_added",
    "prime_of_a": "activation_twice",
    "z_times_one_minus_z": "slope_from_z",
    "no_prime": "slope_missing",
    "update_first": "updated_weights",
    "no_mean": "mean_missing",
    "no_penalty": "penalty_missing",
    "penalise_bias": "bias_penalised",
    "no_bias": "bias_missing",
    "ascent": "sign_flipped",
    "log10": "log_base_10",
}
ROUNDINGS = {
    "4 decimals": lambda x: np.round(x, 4),
    "3 decimals": lambda x: np.round(x, 3),
    "4 decimals, cut off": lambda x: np.trunc(np.round(x * 1e4, 6)) / 1e4,
    "4 figures": np.vectorize(lambda x: float(f"{x:.4g}")),
}


def exercise(rng):
    """A SPEC in tenths, with sigmoid layers."""
    sizes, m = [[3, 3, 1], [2, 2, 2], [2, 4, 3, 2]][rng.integers(3)], int(rng.integers(2, 4))

    def tenths(*shape):
        return (rng.integers(1, 10, shape) * rng.choice([-1, 1], shape) / 10).tolist()

    return {
        "W": [tenths(units, inputs) for inputs, units in pairwise(sizes)],
        "b": [tenths(units) for units in sizes[1:]],
        "X": tenths(m, sizes[0]),
        "Y": rng.integers(0, 2, (m, sizes[-1])).tolist(),
        "l2": 0.3,
        "learning_rate": 0.5,
    }


def worked(spec, r=ROUNDINGS["4 decimals"], bug=None, typo=None):
    """The answers. `typo` is a key and an amount by which its first entry is miscopied."""
    sheet, L, m, rate = {}, len(spec["W"]), len(spec["X"]), spec["learning_rate"]
    W = {l: np.array(w) for l, w in enumerate(spec["W"], 1)}
    b = {l: np.array(v)[:, None] for l, v in enumerate(spec["b"], 1)}
    Z, A, Y, l2 = {}, {0: np.array(spec["X"]).T}, np.array(spec["Y"]).T, spec["l2"]

    def write(key, value):
        value = np.array(value, float)
        value.flat[0] += typo[1] if typo and typo[0] == key else 0
        sheet[key] = r(value).tolist()
        return r(value)

    for l in W:
        Z[l] = write(f"Z{l}", W[l] @ A[l - 1] + b[l] * (bug != "no_bias"))
        A[l] = write(f"A{l}", sigmoid(Z[l]))
    log = np.log10 if bug == "log10" else np.log
    losses = -r(log(np.where(Y == 1, A[L], 1 - A[L])))
    write("J", losses.sum() / m + l2 / (2 * m) * sum((w**2).sum() for w in W.values()))
    dZ = Y - A[L] if bug == "y_minus_a" else (A[L] - Y) * (A[L] * (1 - A[L]) if bug == "output_prime" else 1)
    for l in range(L, 0, -1):
        dZ, k, sign = write(f"dZ{l}", dZ), 1 if bug == "no_mean" else m, -1 if bug == "ascent" else 1
        products = r(dZ[:, None, :] * A[l - 1][None, :, :]).sum(axis=2)
        dW = write(f"dW{l}", products / k + r(l2 / m * W[l]) * (bug != "no_penalty"))
        db = write(f"db{l}", dZ.sum(axis=1, keepdims=True) / k + l2 / m * b[l] * (bug == "penalise_bias"))
        new = write(f"W{l}_new", W[l] - sign * rate * dW)
        write(f"b{l}_new", b[l] - sign * rate * db)
        if l > 1:
            a = {"prime_of_a": sigmoid(A[l - 1]), "z_times_one_minus_z": Z[l - 1]}.get(bug, A[l - 1])
            dZ = r((new if bug == "update_first" else W[l]).T @ dZ) * (
                1 if bug == "no_prime" else r(a * (1 - a))
            )
    return sheet
