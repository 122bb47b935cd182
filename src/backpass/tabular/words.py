"""Free text as TF-IDF weights of its terms, and the scores that a linear network makes of those.

A term is a word, or two words in a row. In a script without spaces each character counts as a word.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from backpass.tables.columns import Categories
from backpass.tables.kinds.identifiers import UNSPACED

WORD = rf"[{UNSPACED}]|[\w--[{UNSPACED}]]+|\p{{Emoji_Presentation}}"
MAX_CHARACTERS = 50_000  # that are read of a text
PIECE_CHARACTERS = 1 << 20  # that are split into terms at a time


@dataclass(frozen=True, eq=False)
class Words:
    """Of one column. Until they are learned there are no terms and no scores."""

    column: str
    terms: Sequence[str] = ()
    rarities: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))  # each term's IDF
    weights: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))  # terms x scores

    @cached_property
    def _vocabulary(self) -> Any:
        import polars as pl

        return pl.Enum(self.terms)

    def _pieces(self, texts: Sequence[str]) -> Iterator[Any]:
        from scipy.sparse import csr_array

        for count, found in terms_of(texts):
            codes = found["term"].cast(self._vocabulary, strict=False).to_physical()
            cells = found["text"].filter(codes.is_not_null()).to_numpy(), codes.drop_nulls().to_numpy()
            X = csr_array((np.ones(len(cells[0]), np.float32), cells), (count, len(self.terms)))
            X.data = (1 + np.log(X.data)) * self.rarities[X.indices]
            X.data /= np.sqrt(X.power(2).sum(axis=1)).repeat(np.diff(X.indptr))
            yield X

    def tf_idf(self, values: Categories) -> Any:
        """Sparse rows x terms. A row has the length 1, or else no term."""
        from scipy.sparse import vstack

        return vstack(list(self._pieces([*values.levels, ""])), "csr")[values.codes]

    def scores(self, values: Categories, weights: np.ndarray) -> np.ndarray:
        """Rows x scores, by some weights of terms x scores."""
        return np.concatenate([X @ weights for X in self._pieces([*values.levels, ""])])[values.codes]


def _encoded(text: str) -> bytes:
    return text[:MAX_CHARACTERS].encode(errors="replace")


def keys_of(values: Categories) -> np.ndarray:
    """A finite float32 for each row, which is the same for the same text, and so shows a row's copies."""
    keys = np.fromiter((zlib.crc32(_encoded(text)) >> 2 for text in values.levels), np.uint32)
    return values.per_row(keys, 0).view(np.float32)


def terms_of(texts: Sequence[str]) -> Iterator[tuple[int, Any]]:
    """For each piece of the texts: their count, and a frame of each `term` with its `text`'s number."""
    import polars as pl

    pieces = np.cumsum([min(len(text), MAX_CHARACTERS) + 1 for text in texts]) // PIECE_CHARACTERS
    text, term = pl.col("text"), pl.col("term")
    for first, stop in pairwise([*np.flatnonzero(np.diff(pieces, prepend=-1)).tolist(), len(texts)]):
        whole = pl.Series("term", list(map(_encoded, texts[first:stop])), pl.Binary).cast(pl.String)
        words = whole.str.normalize("NFKC").str.to_lowercase().str.extract_all(WORD).to_frame()
        words = words.with_row_index("text").explode("term").drop_nulls()
        pairs = words.with_columns(term + " " + term.shift(-1)).filter(text == text.shift(-1))
        yield stop - first, pl.concat([words, pairs])
