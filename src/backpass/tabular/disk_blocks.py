"""Writing all of a streamed input, encoded, to a scratch file, from which each epoch reads it shuffled."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import IO

import numpy as np

from backpass.tables.files.scratch import scratch_file
from backpass.tabular import seen
from backpass.tabular.blocks import OnDisk
from backpass.tabular.level_means import LevelMeans
from backpass.tabular.mpi import Ranks
from backpass.tabular.rows import Rows
from backpass.tabular.target import Target


def spill(
    chunks: Iterable[Rows],
    target: Target,
    part_of: Callable[[Rows], np.ndarray],
    means: LevelMeans,
    sketch: np.ndarray,
    seed: int,
    ranks: Ranks,
    cleanup: ExitStack,
) -> tuple[OnDisk, Target]:
    """The rows are also added to `means` and `sketch`, and the target's bounds come to hold them all."""
    blocks, ends = OnDisk(seed, means.widened), []

    def write(file: IO[bytes]) -> None:
        blocks.file = file
        for rows in chunks:
            parts = part_of(rows)
            blocks.add(rows.X, target.for_network(rows.Y), rows.weights, parts)
            means.add(rows.X, rows.Y, rows.weights, parts)
            seen.add_rows(sketch, rows.X)
            ends.extend([rows.Y.min(axis=0), rows.Y.max(axis=0)])

    scratch_file(cleanup, write)
    blocks.settle(ranks)
    ranks.add(sketch)
    return blocks, target.around(np.array([end for own in ranks.gather(ends) for end in own]))
