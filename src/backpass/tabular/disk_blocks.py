"""Encoding all of a streamed input into a scratch file, from which each epoch reads it shuffled."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import IO

import numpy as np

from backpass.tables.files.scratch import scratch_file
from backpass.tabular import folds
from backpass.tabular.blocks import Block, OnDisk
from backpass.tabular.encoding import Encoding, SparseEncoding
from backpass.tabular.mpi import Ranks
from backpass.tabular.rows import Rows
from backpass.tabular.target import Target


def spill(
    chunks: Iterable[Rows],
    sampled: Rows,
    sample: Block,
    encoding: Encoding | SparseEncoding,
    target: Target,
    seed: int,
    ranks: Ranks,
    cleanup: ExitStack,
) -> OnDisk:
    """A sampled row keeps its part, and the encoding that it has in `sample`, which never saw its target."""
    assert sampled.places is not None
    own = np.flatnonzero(sampled.places >= 0)
    places, parts = sampled.places[own], sample.parts[: len(sampled.Y)]
    part_of: Callable[[Rows], np.ndarray] = folds.beyond(sampled, parts)
    blocks = OnDisk(sample, seed)

    def write(file: IO[bytes]) -> None:
        blocks.file = file
        for rows in chunks:
            if len(rows.Y):
                assert rows.places is not None
                X, dealt = encoding.matrix(rows.X), part_of(rows)
                _, here, there = np.intersect1d(rows.places, places, assume_unique=True, return_indices=True)
                X[here], dealt[here] = sample.inputs.finite()[own[there]], parts[own[there]]
                blocks.add(X, target.for_network(rows.Y), rows.weights, dealt)

    scratch_file(cleanup, write)
    blocks.settle(ranks)
    return blocks
