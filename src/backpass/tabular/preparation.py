"""From the rows that are learned from to what the members train on: folds, and blocks of encoded rows.

Whatever is learned from the target on the way, a row's own target never reaches its columns.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from backpass.tabular import seen
from backpass.tabular.beyond import beyond, recount
from backpass.tabular.blocks import Blocks, InMemory, block_of
from backpass.tabular.codes import with_codes
from backpass.tabular.copies import Copies, find_copies
from backpass.tabular.disk_blocks import spill
from backpass.tabular.encoding import Encoding, SparseEncoding
from backpass.tabular.features import Features
from backpass.tabular.folds import split
from backpass.tabular.job import TableJob
from backpass.tabular.level_means import LevelMeans
from backpass.tabular.mpi import Ranks
from backpass.tabular.recipe import Recipe
from backpass.tabular.rows import Rows
from backpass.tabular.selection import Selection
from backpass.tabular.target import Target
from backpass.tabular.word_fit import NO_USE, WordFit, fit_words


class Prepared(NamedTuple):
    job: TableJob
    encoding: Encoding | SparseEncoding  # with what it has learned
    encoded: Rows  # the training rows in memory, and then any validation rows
    copies: Copies
    sketch: np.ndarray  # of the training rows, as `tabular.seen` makes it
    left_out: dict[str, str]  # the texts of no use, and why


def prepare(
    given: Selection,
    blind: Any,
    target: Target,
    recipe: Recipe,
    members: int,
    ranks: Ranks,
    cleanup: ExitStack,
) -> Prepared:
    """`blind` is an encoding that has not seen the target. The blocks last until `cleanup` closes."""
    rows, validation, signals = given.rows, given.validation, target.signals(given.rows.Y)
    blind = with_codes(blind, rows, signals) if isinstance(blind, Encoding) else blind

    def encode(some: Rows) -> Rows:
        return replace(some, X=blind.matrix(some.X))

    def chunks() -> Iterator[Rows]:
        return (chunk for chunk in (given.chunks() if given.chunks else ()) if len(chunk.Y))

    copies = find_copies(plain := encode(rows), blind.number_count, is_sample=given.chunks is not None)
    if given.chunks:
        copies, lacking = recount(plain, copies, map(encode, chunks()), ranks)
    folds = split(rows, copies.originals, validation, members, recipe.seed)
    parts, held_parts = np.split(folds.parts, [len(rows.Y)])

    words = fit_words(blind, rows, folds, target, recipe.n_jobs) if blind.texts else WordFit()
    useful = {text.column for text in words.texts}
    if left_out := {text.column: NO_USE for text in blind.texts if text.column not in useful}:
        blind = blind.without(left_out)
        plain = encode(rows)
    means = LevelMeans(replace(blind, texts=words.texts) if useful else blind, target, folds)
    sketch = seen.empty_sketch(plain.X, copies.originals)

    def dealt() -> Iterator[tuple[Rows, np.ndarray]]:
        part_of = beyond(plain, copies, lacking, folds)
        for chunk in chunks():
            own_parts = part_of(own := encode(chunk))
            seen.add_rows(sketch, own.X)
            yield replace(own, X=words.widened(own.X, chunk.X, own_parts)), own_parts

    blocks: Blocks | None = None
    if given.chunks:
        blocks, target = spill(dealt(), target, means, recipe.seed, ranks, cleanup)
        ranks.add(sketch)
    else:
        means.add(plain.X, rows.Y, rows.weights, parts)
        seen.add_rows(sketch, plain.X)
    each = [replace(plain, X=words.widened(plain.X, rows.X, parts))]
    if validation:
        each.append(replace(validation, X=words.widened(encode(validation).X, validation.X, held_parts)))
    encoded, encoding = Rows.joined(each), means.settle(ranks)
    encoded = replace(encoded, X=(X := means.widened(encoded.X, folds.parts)))
    sample = block_of(X, target.for_network(encoded.Y), encoded.weights, folds.parts)
    features = Features(encoding, means, X, signals) if isinstance(encoding, Encoding) else None
    job = TableJob(recipe, folds, target, features, sample, blocks or InMemory(sample, recipe.seed), ranks)
    return Prepared(job, encoding, encoded, copies, sketch, left_out)
