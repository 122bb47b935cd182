"""JAX at its fastest: the data already on its device, and each epoch one compiled scan."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.workloads import Workload

Job = Callable[[], Any]


def _parts(w: Workload) -> tuple[Any, ...]:
    """JAX, the network's logits, its loss, and one step of Adam."""
    import jax
    import optax

    jax.config.update("jax_enable_x64", w.dtype == "float64")
    g, adam = getattr(jax.nn, w.activation.replace("logistic", "sigmoid")), optax.adam(0.001)

    def logits(weights: Any, A: Any, key: Any = None) -> Any:
        for l, (W, b) in enumerate(weights[:-1]):
            A = g(A @ W + b)
            if w.dropout and key is not None:
                A *= jax.random.bernoulli(jax.random.fold_in(key, l), 1 - w.dropout, A.shape) / (
                    1 - w.dropout
                )
        return A @ weights[-1][0] + weights[-1][1]

    def loss(weights: Any, X: Any, y: Any, key: Any = None) -> Any:
        return optax.softmax_cross_entropy_with_integer_labels(logits(weights, X, key), y).mean()

    def step(state: Any, X: Any, y: Any, key: Any = None) -> Any:
        change, moments = adam.update(jax.grad(loss)(state[0], X, y, key), state[1])
        return optax.apply_updates(state[0], change), moments

    def start() -> Any:
        weights = jax.device_put(w.weights())
        return weights, adam.init(weights)

    return jax, logits, loss, step, start


def fit(w: Workload) -> Job:
    jax, logits, _, step, start = _parts(w)
    (X, y), random = jax.device_put(w.data()), np.random.default_rng(0)

    @jax.jit
    def epoch(state: Any, X: Any, y: Any, batches: Any) -> Any:
        def one(state: Any, rows: Any) -> Any:
            return step(state, X[rows], y[rows], jax.random.key(rows[0]) if w.dropout else None), None

        state, _ = jax.lax.scan(one, state, batches)
        return state, (logits(state[0], X[w.rows :]).argmax(1) == y[w.rows :]).mean()

    def job() -> None:
        state = start()
        for _ in range(w.epochs):
            state, score = epoch(
                state, X, y, random.permutation(w.rows).astype(np.int32).reshape(-1, w.batch)
            )
            if w.validated:
                float(score)
        jax.block_until_ready(state)

    return job


def step(w: Workload) -> Job:
    jax, _, _, step, start = _parts(w)
    (X, y), compiled, state = w.data(), jax.jit(step, donate_argnums=0), start()

    def job() -> None:
        nonlocal state
        state = jax.block_until_ready(compiled(state, X, y))

    return job


def gradient(w: Workload) -> Job:
    jax, _, loss, _, start = _parts(w)
    from jax.flatten_util import ravel_pytree

    (X, y), (flat, unflatten) = jax.device_put(w.data()), ravel_pytree(start()[0])
    compiled = jax.jit(jax.value_and_grad(lambda flat, X, y: loss(unflatten(flat), X, y)))
    flat = np.array(flat)
    return lambda: [np.asarray(part) for part in compiled(flat, X, y)]
