"""Backpropagation as students write it, with switches for their bugs. Nothing here comes from backpass."""

import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def softmax(z):
    e = np.exp(z - z.max(axis=0))
    return e / e.sum(axis=0)


G = {
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "relu": lambda z: z * (z > 0),
    "leaky_relu": lambda z: np.maximum(z, 0.01 * z),
    "softplus": lambda z: np.log(1 + np.exp(z)),
    "identity": lambda z: z,
    "exp": np.exp,
    "softmax": softmax,
}
PRIME = {
    "sigmoid": lambda z: sigmoid(z) * (1 - sigmoid(z)),
    "tanh": lambda z: 1 / np.cosh(z) ** 2,
    "relu": lambda z: (z >= 0).astype(z.dtype),
    "leaky_relu": lambda z: np.where(z < 0, 0.01, 1).astype(z.dtype),
    "softplus": sigmoid,
    "identity": np.ones_like,
}
LOSS_PRIME = {"squared_error": lambda r: r, "absolute_error": np.sign, "huber": lambda r: np.clip(r, -1, 1)}

# Each bug with the name that it should be given.
SHARED = {
    "no_mean": "mean_missing",
    "mean_twice": "mean_twice",
    "y_minus_a": "sign_flipped",
    "prime_of_a": "activation_twice",
    "z_times_one_minus_z": "slope_from_z",
    "no_prime": "slope_missing",
    "output_prime": "output_slope_added",
    "no_output_prime": "output_slope_dropped",
    "no_transpose": "transpose_missing",
    "penalise_bias": "bias_penalised",
    "no_penalty": "penalty_missing",
    "penalty_without_m": "penalty_misscaled",
    "half_penalty": "penalty_misscaled",
    "fortran_order": "unroll_order",
}
LAYER_BUGS = SHARED | {"update_first": "updated_weights", "db_of_z": "db_from_z", "axis_0": "db_wrong_axis"}
THETA_BUGS = SHARED | {
    "drop_last_column": "wrong_bias_column",
    "drop_last_delta": "wrong_bias_column",
    "overwrite": "last_example_only",
    "update_first": "updated_weights",
}
ONLY_HIDDEN = {"prime_of_a", "z_times_one_minus_z", "no_prime", "no_transpose", "update_first"}
ONLY_HIDDEN |= {"drop_last_column", "drop_last_delta"}


class Student:
    """`bugs` maps a bug to the layers (from 1) that have it, or to None for all."""

    def __init__(self, activations, loss="cross_entropy", bugs=None, dtype=np.float64):
        self.activations, self.loss, self.bugs, self.dtype = activations, loss, bugs or {}, dtype

    def has(self, bug, l=None):
        return bug in self.bugs and (l is None or self.bugs[bug] is None or l in self.bugs[bug])

    def prime(self, z, a, l):
        name = self.activations[l - 1]
        if self.has("no_prime", l):
            return 1
        if self.has("z_times_one_minus_z", l):
            return {"sigmoid": z * (1 - z), "tanh": 1 - z**2}[name]
        return PRIME[name](a if self.has("prime_of_a", l) else z)

    def output_error(self, z, a, y):
        name = self.activations[-1]
        if self.loss in LOSS_PRIME:
            error = LOSS_PRIME[self.loss](a - y) * (1 if self.has("no_output_prime") else PRIME[name](z))
        elif self.has("no_output_prime"):
            error = -y / a if name == "softmax" else -(y / a - (1 - y) / (1 - a))
        else:
            error = (a - y) * (a * (1 - a) if self.has("output_prime") else 1)
        return -error if self.has("y_minus_a") else error

    def divisor(self, m, l):
        return (1 if self.has("no_mean", l) else m) * (m if self.has("mean_twice", l) else 1)

    def penalty(self, l2, m, l):
        if self.has("no_penalty", l):
            return 0
        return l2 / (1 if self.has("penalty_without_m", l) else m) / (2 if self.has("half_penalty", l) else 1)

    def layer_form(self, W, b, X, Y, l2):
        """Vectorised, as in the deep-learning course."""
        W, b = [w.astype(self.dtype) for w in W], [v.astype(self.dtype) for v in b]
        A, Z, m = [X.astype(self.dtype)], [], X.shape[1]
        for w, v, name in zip(W, b, self.activations, strict=True):
            Z.append(np.dot(w, A[-1]) + v)
            A.append(G[name](Z[-1]))
        dW, db, dZ = [], [], self.output_error(Z[-1], A[-1], Y.astype(self.dtype))
        for i in reversed(range(len(W))):
            l = i + 1
            dw = np.dot(dZ, A[i].T) / self.divisor(m, l) + self.penalty(l2, m, l) * W[i]
            summed = Z[i] if self.has("db_of_z", l) else dZ
            dv = np.sum(summed, axis=0 if self.has("axis_0", l) else 1, keepdims=True) / self.divisor(m, l)
            if self.has("penalise_bias", l):
                dv = dv + self.penalty(l2, m, l) * b[i]
            if i:
                w = W[i] - 0.05 * dw if self.has("update_first", i) else W[i]
                dZ = np.dot(w if self.has("no_transpose", i) else w.T, dZ) * self.prime(Z[i - 1], A[i], i)
            dW.insert(0, dw.flatten("F").reshape(dw.shape) if self.has("fortran_order", l) else dw)
            db.insert(0, dv)
        return dW, db

    def theta_form(self, Theta, X, Y, l2):
        """An example at a time, as in the machine-learning course."""
        Theta, m = [T.astype(self.dtype) for T in Theta], X.shape[1]
        Delta = [np.zeros_like(T) for T in Theta]
        for x, y in zip(X.T.astype(self.dtype), Y.T.astype(self.dtype), strict=True):
            a, z = [np.insert(x, 0, 1)], []
            for T, name in zip(Theta, self.activations, strict=True):
                z.append(T @ a[-1])
                a.append(np.insert(G[name](z[-1]), 0, 1))
            delta = self.output_error(z[-1], a[-1][1:], y)
            for i in reversed(range(len(Theta))):
                Delta[i] = np.outer(delta, a[i]) + (0 if self.has("overwrite", i + 1) else Delta[i])
                if i and self.has("drop_last_delta", i):
                    delta = (Theta[i].T @ delta * self.prime(np.insert(z[i - 1], 0, 1), a[i], i))[:-1]
                elif i:
                    T = Theta[i][:, :-1] if self.has("drop_last_column", i) else Theta[i][:, 1:]
                    if self.has("update_first", i):
                        T = T - 0.05 * np.outer(delta, a[i][1:])
                    delta = (
                        (T if self.has("no_transpose", i) else T.T)
                        @ delta
                        * self.prime(z[i - 1], a[i][1:], i)
                    )
        grads = []
        for l, (D, T) in enumerate(zip(Delta, Theta, strict=True), 1):
            D, start = D / self.divisor(m, l), 0 if self.has("penalise_bias", l) else 1
            D[:, start:] += self.penalty(l2, m, l) * T[:, start:]
            grads.append(D.flatten("F").reshape(D.shape) if self.has("fortran_order", l) else D)
        return grads
