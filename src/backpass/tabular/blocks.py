"""The rows of an epoch, a block at a time. A turn is the training on one block.

Each block is a random part of all the rows, whatever their order, and depends only on the turn's number.
"""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import numpy as np

from backpass.engine.examples import Inputs
from backpass.tabular.folds import PARTS
from backpass.tabular.mpi import Ranks

MAX_ROWS = 1 << 18  # a member's turn then takes about half a second
MAX_BYTES = 1 << 26
MIN_ROWS = 5000


class Block(NamedTuple):
    inputs: Inputs
    Y: np.ndarray
    weights: np.ndarray | None  # None if they are all 1
    parts: np.ndarray  # as `tabular.folds` deals them


def _count(rows: int, columns: int) -> int:
    return math.ceil(rows / min(MAX_ROWS, max(MIN_ROWS, MAX_BYTES // (4 * columns))))


def block_of(X: Any, Y: np.ndarray, weights: np.ndarray | None, parts: np.ndarray) -> Block:
    (inputs := Inputs(X, X.shape[1], np.dtype(np.float32))).finite()
    return Block(inputs, Y, None if weights is None or (weights == 1).all() else weights, parts)


class Blocks(ABC):
    count: int  # in an epoch
    part_rows: np.ndarray  # how many rows each part has on all the ranks
    share = 1.0  # of those that this rank has

    @abstractmethod
    def load(self, turn: int) -> Block: ...

    @abstractmethod
    def digest(self) -> str:
        """Of this rank's rows."""


class InMemory(Blocks):
    def __init__(self, whole: Block, seed: int) -> None:
        self._whole, self._seed, inputs = whole, seed, whole.inputs
        is_cut = inputs.dense is not None and inputs.rows > 2 * MAX_ROWS
        self.count = _count(inputs.rows, inputs.columns) if is_cut else 1
        self.part_rows = np.bincount(whole.parts, minlength=PARTS)
        self._shuffled: tuple[int, np.ndarray] = -1, np.empty(0)

    def load(self, turn: int) -> Block:
        if self.count == 1:
            return self._whole
        epoch, index = divmod(turn, self.count)
        known, order = self._shuffled
        if known != epoch:
            order = np.random.default_rng([self._seed, epoch]).permutation(len(self._whole.Y))
            self._shuffled = epoch, order
        rows, (inputs, Y, weights, parts) = np.sort(order[index :: self.count]), self._whole
        X = inputs.finite().take(rows, axis=0)
        return block_of(X, Y.take(rows, axis=0), None if weights is None else weights[rows], parts[rows])

    def digest(self) -> str:
        inputs, *others = self._whole
        X = [inputs.starts, inputs.indices, inputs.values] if inputs.dense is None else [inputs.dense]
        digest = hashlib.sha256()
        for array in (*X, *others):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()


class OnDisk(Blocks):
    """Rows in a scratch file, as runs that are each shuffled. A block takes a like share of every run."""

    file: IO[bytes]

    def __init__(self, seed: int, widened: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        """`widened(X, parts)` adds the columns that are known only once all the rows have come."""
        self._seed, self._widened, self._digest = seed, widened, hashlib.sha256()
        self._record: Any = None
        self._runs: list[int] = []
        self.part_rows = np.zeros(PARTS, np.int64)

    def add(self, X: np.ndarray, Y: np.ndarray, weights: np.ndarray, parts: np.ndarray) -> None:
        fields = [("weight", "f8"), ("Y", Y.dtype, Y.shape[1:]), ("part", "i4"), ("X", "f4", X.shape[1:])]
        self._record = np.dtype(fields, align=True)
        places = np.random.default_rng([self._seed, 0, len(self._runs)]).permutation(len(Y))
        run = np.zeros(len(Y), self._record)
        for name, values in ("X", X), ("Y", Y), ("weight", weights), ("part", parts):
            run[name][places] = values
        self.file.write(run.view(np.uint8).data)
        self.file.flush()
        self._digest.update(run.view(np.uint8).data)
        self._runs.append(len(run))
        self.part_rows += np.bincount(parts, minlength=PARTS)

    def settle(self, ranks: Ranks) -> None:
        """After the last run. Every rank takes the same number of turns."""
        rows, self._record = sum(self._runs), next(x for x in ranks.gather(self._record) if x is not None)
        self.count = max(ranks.gather(_count(rows, self._record["X"].shape[0])))
        self.share = rows / ranks.add(self.part_rows).sum()

    def load(self, turn: int) -> Block:
        epoch, index = divmod(turn, self.count)
        sizes = np.array(self._runs, np.int64)
        # Each epoch starts at another place in each run, and so brings other rows together.
        random = np.random.default_rng([self._seed, 1, epoch])
        offsets, phases = random.integers(sizes), random.integers(self.count, size=len(sizes))
        first, stop = ((sizes * (index + end) + phases) // self.count for end in (0, 1))
        records, filled = np.empty((stop - first).sum(), self._record), 0
        runs = zip(sizes.cumsum() - sizes, sizes, (first + offsets) % sizes, stop - first, strict=True)
        for start, size, place, count in runs:
            before_end = min(count, size - place)
            for source, rows in (start + place, before_end), (start, count - before_end):
                self.file.seek(source * self._record.itemsize)
                self.file.readinto(records[filled : (filled := filled + rows)].view(np.uint8))  # type: ignore[attr-defined]
        parts = records["part"].copy()
        X = self._widened(records["X"], parts)
        return block_of(X, records["Y"].copy(), records["weight"].copy(), parts)

    def digest(self) -> str:
        return self._digest.hexdigest()
