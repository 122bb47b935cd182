"""PyTorch at its fastest on a CPU: fused Adam, and no data loader."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.workloads import Workload

Job = Callable[[], Any]


class _Network:
    def __init__(self, w: Workload) -> None:
        import torch

        self.torch, self.w, self.g = torch, w, getattr(torch, w.activation.replace("logistic", "sigmoid"))
        self.layers = [[torch.from_numpy(part).requires_grad_() for part in layer] for layer in w.weights()]
        self.adam = torch.optim.Adam([part for layer in self.layers for part in layer], fused=True)

    def logits(self, A: Any, training: bool = True) -> Any:
        functional = self.torch.nn.functional
        for l, (W, b) in enumerate(self.layers):
            if l:
                A = functional.dropout(self.g(A), self.w.dropout, training) if self.w.dropout else self.g(A)
            if hasattr(A, "indptr"):  # a bag of embeddings is its quickest product with sparse rows
                indices, starts, values = map(self.torch.from_numpy, (A.indices, A.indptr[:-1], A.data))
                A = functional.embedding_bag(indices, W, starts, mode="sum", per_sample_weights=values) + b
            else:
                A = self.torch.addmm(b, self.torch.as_tensor(A), W)
        return A

    def differentiate(self, X: Any, y: np.ndarray) -> None:
        self.adam.zero_grad()
        self.torch.nn.functional.cross_entropy(self.logits(X), self.torch.from_numpy(y)).backward()

    def step(self, X: Any, y: np.ndarray) -> None:
        self.differentiate(X, y)
        self.adam.step()


def fit(w: Workload) -> Job:
    (X, y), random = w.data(), np.random.default_rng(0)

    def job() -> None:
        network = _Network(w)
        for _ in range(w.epochs):
            for rows in random.permutation(w.rows).reshape(-1, w.batch):
                network.step(X[rows], y[rows])
            if w.validated:
                with network.torch.no_grad():
                    np.mean(network.logits(X[w.rows :], False).argmax(1).numpy() == y[w.rows :])

    return job


def step(w: Workload) -> Job:
    network, (X, y) = _Network(w), w.data()
    return lambda: network.step(X, y)


def gradient(w: Workload) -> Job:
    network, (X, y) = _Network(w), w.data()
    return lambda: network.differentiate(X, y)
