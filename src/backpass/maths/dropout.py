"""Dropout (Srivastava et al. 2014), with each coin a hash of where and when it is tossed.

No generator state is shared, so the units dropped do not depend on how rows are split among threads.
The integers here are unsigned and 32 bits wide.
"""

import numpy as np

from backpass.maths.formula import Numbers

COIN_BITS = 24  # float32 holds every integer of this many bits


def scramble(key: Numbers, number: Numbers) -> Numbers:
    """A new key for each (key, number), by MurmurHash3's finalising constants."""
    h = key + number * 0x9E3779B9
    h = (h ^ (h >> 16)) * 0x85EBCA6B
    h = (h ^ (h >> 13)) * 0xC2B2AE35
    return h ^ (h >> 16)


def row_key(seed: Numbers, step: Numbers, layer: Numbers, row: Numbers) -> Numbers:
    """The key of one row of a batch, in one layer, at the update numbered `step` from 0."""
    return scramble(scramble(scramble(seed, step), layer), row)


def coin(key: Numbers, unit: Numbers) -> Numbers:
    """A whole number below 2^COIN_BITS."""
    return scramble(key, unit) >> (32 - COIN_BITS)


def keep(coin: Numbers, rate: Numbers) -> Numbers:
    """The factor on a unit's value: 0 with probability `rate`, and else what leaves the mean unchanged."""
    return np.where(coin < rate * 2**COIN_BITS, 0.0, 1 / (1 - rate))
