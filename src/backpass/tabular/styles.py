"""The members that train by AdamW: the style of each kind, and of each trial of a search."""

from typing import Any, NamedTuple

import numpy as np


class Style(NamedTuple):
    bins: int = 16  # quantile bins of each number
    bin_height: float = 0.25
    thresholds: int = 32  # the most steps in each number, placed where the target changes
    step_height: float = 1
    joint: bool = False  # whether it also has steps that show only on one side of another column's threshold
    head_start: float = 1  # of the columns that say most by themselves, from 0 to 1
    focus: float = 0.7  # how strongly training magnifies the inputs that it finds useful, from 0 to 1
    by_kind: bool = False  # whether it treats a column's bins, its steps and its value apart
    first_size: float = 0.3  # of the first weights, so that the focus soon sees which columns matter
    width: int = 128
    depth: int = 3
    activation: str = "relu"
    dropout: float = 0.0
    decay: float = 15  # at the peak rate, an idle weight would shrink by e this many times in all the steps
    rate: float = 1  # these three are factors on what the table's size calls for
    length: float = 1
    batch: float = 1


# These were picked from some 60 styles, for what their blend gains in the least time on the manual's tables.
_NARROW = Style(width=64, depth=2, head_start=0.5, focus=1, by_kind=True, decay=8, length=0.4)
_JOINT = _NARROW._replace(thresholds=16, joint=True, batch=0.5)
_BINS = _NARROW._replace(bins=32, bin_height=0.3, step_height=0.5, head_start=1, focus=0.7, first_size=1)
_CURVES = _NARROW._replace(bins=8, bin_height=0.15, thresholds=0, by_kind=False, first_size=1, decay=15)
_LONG: dict[str, Any] = {"activation": "silu", "rate": 3, "length": 1.2, "by_kind": True}
KINDS = {
    "steps": _JOINT._replace(bins=0, head_start=0, decay=30, length=0.25),
    "sharp": _JOINT._replace(bins=4, bin_height=0.3, activation="silu", rate=3),
    "bins": _BINS._replace(by_kind=False, decay=4),
    "curves": _CURVES._replace(depth=3, rate=2, length=0.6),
    "long_bins": _BINS._replace(**_LONG, joint=True),
    "long_curves": _CURVES._replace(
        **_LONG, width=128, bins=4, thresholds=8, step_height=0.15, head_start=0.25, focus=0.6, dropout=0.1
    ),
}
# Each short kind, with the long one that may follow it.
SHORT = {"steps": "long_bins", "sharp": "long_bins", "bins": "long_bins", "curves": "long_curves"}
MIXED = "mixed"  # the kind whose members each have another of the `STYLES`

# Sharp members find thresholds, as trees do. Smooth ones lean on the numbers themselves.
_SMOOTH = Style(8, 0.05, 16, 0.2, head_start=0.5, first_size=1, activation="silu", rate=2)
STYLES = (
    Style(by_kind=True),
    _SMOOTH,
    Style(24, thresholds=0, head_start=0.5),
    Style(8, head_start=0.5, focus=1, by_kind=True),
    _SMOOTH._replace(bins=16, bin_height=0.1, thresholds=32, step_height=0.4, decay=8),
    Style(16, 0.7, 16, head_start=0, focus=0.5, by_kind=True),
    Style(32, 0.15, decay=30, rate=1.5),
    _SMOOTH._replace(bins=4, thresholds=32, head_start=0.25, focus=0.6),
    Style(24, thresholds=8, step_height=0.5, focus=1, by_kind=True),
    Style(8, 0.05, step_height=0.4, head_start=0.5, first_size=1),
    Style(activation="silu", rate=2, decay=8, by_kind=True),
    Style(4, 0.1, step_height=2, focus=0.9, depth=2),
)

_BARE = {"bins": 0, "thresholds": 0, "head_start": 0, "first_size": 1, "focus": 0.4}
_FAINT = {"bins": 8, "bin_height": 0.05, "step_height": 0.2, "head_start": 0.25, "first_size": 1}
_STEPPED = {"bins": 8, "thresholds": 32, "step_height": 2, "by_kind": True, "joint": True}
_SILU, _RELU = {"activation": "silu", "rate": 2}, {"activation": "relu", "rate": 1}
# A trial takes one choice from each of these, and each member's own style for the rest. Clean data gains from
# long training on few inputs, and noisy data from short training that is held back.
VARIATIONS: tuple[tuple[dict[str, Any], ...], ...] = (
    (
        _BARE | _SILU | {"length": 2},
        _STEPPED | _SILU | {"length": 0.6, "width": 64},
        _FAINT | _SILU | {"length": 2, "width": 64, "focus": 1},
        {"length": 1, "width": 96, "by_kind": True, "joint": True},
        {"length": 0.8, "width": 32, "bins": 32, "bin_height": 0.7},
        _FAINT | _SILU | {"length": 1.5},
        _STEPPED | _RELU | {"length": 0.3, "width": 64, "batch": 0.5},
        _BARE | _RELU | {"length": 1, "width": 192},
    ),
    ({"decay": 15}, {"decay": 35}, {"decay": 6}),
    ({"dropout": 0.1}, {}, {}, {"dropout": 0.2}, {}),
    ({}, {"depth": 4}, {"depth": 2}, {}),
)


def trial(number: int) -> str:
    """Its kind's name."""
    return f"trial_{number}"


def trial_of(kind: str) -> int:
    """0 for the kinds that need no search."""
    return int(kind.removeprefix("trial_")) if kind.startswith("trial_") else 0


def style_of(kind: str, member: int) -> Style:
    """The trials go round each list of choices, shuffled after the first lap."""
    if kind in KINDS:
        return KINDS[kind]
    style = STYLES[member % len(STYLES)]
    for place, choices in enumerate(() if kind == MIXED else VARIATIONS):
        lap, step = divmod(trial_of(kind) - 1, len(choices))
        index = np.random.default_rng([place, lap]).permutation(len(choices))[step] if lap else step
        style = style._replace(**choices[index])
    return style
