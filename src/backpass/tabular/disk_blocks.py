"""Writing all of a streamed input, encoded, to a scratch file, from which each epoch reads it shuffled."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import IO

import numpy as np

from backpass.tables.files.scratch import scratch_file
from backpass.tabular.blocks import OnDisk
from backpass.tabular.level_means import LevelMeans
from backpass.tabular.mpi import Ranks
from backpass.tabular.rows import Rows
from backpass.tabular.target import Target


def spill(
    chunks: Iterable[tuple[Rows, np.ndarray]],
    target: Target,
    means: LevelMeans,
    seed: int,
    ranks: Ranks,
    cleanup: ExitStack,
) -> tuple[OnDisk, Target]:
    """Rows come with their parts. They are added to `means`, and the target's bounds come to hold them."""
    blocks, ends = OnDisk(seed, means.widened), []

    def write(file: IO[bytes]) -> None:
        blocks.file = file
        for rows, parts in chunks:
            blocks.add(rows.X, target.for_network(rows.Y), rows.weights, parts)
            means.add(rows.X, rows.Y, rows.weights, parts)
            ends.extend([rows.Y.min(axis=0), rows.Y.max(axis=0)])

    scratch_file(cleanup, write)
    blocks.settle(ranks)
    return blocks, target.around(np.array([end for own in ranks.gather(ends) for end in own]))
