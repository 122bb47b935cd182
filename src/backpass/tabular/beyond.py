"""The parts of the rows that lie beyond a streamed input's sample. All the rows here are encoded.

Only sampled rows are held out. Any other row joins the part of a sampled row whose copy it is, or whose group
or time it shares, so that this row's judges do not train on it.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from backpass.tabular.copies import Copies, are_loose, mixed, row_keys, times_over, turns, whole_keys
from backpass.tabular.folds import PURGED, RING, SPARE, Folds, periods_of
from backpass.tabular.mpi import Ranks
from backpass.tabular.rows import NO_GROUP, Rows

FEW = 0.02  # of the sampled rows: too few for their copies to move a score


def recount(sample: Rows, copies: Copies, chunks: Iterable[Rows], ranks: Ranks) -> tuple[Copies, np.ndarray]:
    """A sample cannot show that the whole table comes again. Where it may, this counts in the `chunks`.

    Also returns, for each sampled row, how many equal rows of this rank's share it lacks of its copies.
    """
    lacking, unsampled = np.zeros((2, len(sample.Y)), np.int64)
    if copies.by_count.mean() < FEW:
        return copies, lacking
    keys, loose, twins = whole_keys(sample), np.flatnonzero(are_loose(sample))[::-1], _twins(sample)
    _, lasts, sampled = np.unique(keys[loose], return_index=True, return_counts=True)
    for rows in chunks:
        np.add.at(unsampled, twins(rows)[1], 1)
    of_ranks = np.array(ranks.gather(unsampled[loose[lasts]]))
    times = times_over(sampled + of_ranks.sum(axis=0))
    lacking[loose[lasts]] = np.maximum(-sampled % times - of_ranks[: ranks.rank].sum(axis=0), 0)
    return copies.repeated(keys, times), lacking


def beyond(sample: Rows, copies: Copies, lacking: np.ndarray, folds: Folds) -> Callable[[Rows], np.ndarray]:
    """From each chunk, once, to its rows' parts. `copies` and `lacking` are as `recount` gives them."""
    parts, lacking, twins = folds.parts[: len(sample.Y)], lacking.copy(), _twins(sample)
    of_place, by_roles = _lookup(sample.places, parts), _by_roles(sample, folds)
    of_features = _lookup(row_keys(sample.X)[copies.by_features], parts[copies.by_features])
    of_whole = _lookup(whole_keys(sample)[copies.by_target], parts[copies.by_target])
    # Copies of rows that are not sampled share a part too, or a level's mean would give their target away.
    are_copies = (copies.by_features | copies.by_target).mean() > 1 - FEW

    def part_of(rows: Rows) -> np.ndarray:
        keys = whole_keys(rows)
        units: Any = keys if are_copies else rows.places
        if rows.groups is not None:
            units = np.where(rows.groups == NO_GROUP, units.astype(np.int64), rows.groups)
        dealt = by_roles(rows, RING + (mixed(units) % np.uint64(SPARE)).astype(np.int64))
        if lacking.any():
            found, lasts = twins(rows)
            is_taken = turns(lasts) < lacking[lasts]
            dealt[found[is_taken]] = parts[lasts[is_taken]]
            np.subtract.at(lacking, lasts[is_taken], 1)
        return of_place(rows.places, of_features(row_keys(rows.X), of_whole(keys, dealt)))

    return part_of


def _by_roles(sample: Rows, folds: Folds) -> Callable[[Any, np.ndarray], np.ndarray]:
    """From rows, and the parts that they were dealt, to the parts that their groups and times call for."""
    parts, times, groups = folds.parts[: len(sample.Y)], sample.times, sample.groups
    is_split = folds.ring > 1 or folds.by_time  # and not validated on other rows
    if is_split and groups is not None:
        latest = np.inf if times is None else times[periods_of(times)[0] == 0].min()
        is_telling = (groups != NO_GROUP) & (times is None or (times < latest) | (parts == 0))
        of_group = _lookup(groups[is_telling], parts[is_telling])
        if times is None:
            return lambda rows, dealt: of_group(rows.groups, dealt)
        return lambda rows, dealt: np.where(rows.times >= latest, PURGED, of_group(rows.groups, dealt))
    if is_split and times is not None:
        known, firsts = np.unique(times, return_index=True)
        return lambda rows, _: parts[firsts[known.searchsorted(rows.times).clip(max=len(known) - 1)]]
    return lambda _, dealt: dealt


def _twins(sample: Rows) -> Callable[[Rows], tuple[np.ndarray, np.ndarray]]:
    """From a chunk to its loose rows that are not sampled but equal some that are, and the last of those."""
    loose = np.flatnonzero(are_loose(sample))[::-1]
    last_of = _lookup(whole_keys(sample)[loose], loose)
    is_sampled = _lookup(sample.places, np.ones(len(sample.Y), bool))

    def twins(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        lasts = last_of(whole_keys(rows), np.full(len(rows.Y), -1))
        found = np.flatnonzero((lasts >= 0) & are_loose(rows) & ~is_sampled(rows.places, False))
        return found, lasts[found]

    return twins


def _lookup(keys: Any, values: np.ndarray) -> Callable[..., np.ndarray]:
    """From keys to the first of their values, with a default for each key that is not among these."""
    known, firsts = np.unique(keys, return_index=True)

    def found(keys: np.ndarray, default: np.ndarray) -> np.ndarray:
        if not len(known):
            return default
        nearest = known.searchsorted(keys).clip(max=len(known) - 1)
        return np.where(known[nearest] == keys, values[firsts[nearest]], default)

    return found
