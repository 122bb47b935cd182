"""What the plots have in common."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from backpass.wording import short

# Okabe and Ito's colours, which stay apart for colour-blind readers, and three more.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#8c613c", "#222222")
BLUE, ORANGE = COLOURS[:2]
GREY = "#9aa3ad"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": "--", "zorder": 1}
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a user's $x$ is not a formula
MAX_POINTS = 2000


def of_class(code: int) -> dict[str, Any]:
    """A class's line, which is the same in every plot."""
    lap, place = divmod(code, len(COLOURS))
    return {"color": COLOURS[place], "linestyle": ("-", "--", ":", "-.")[lap % 4]}


def axes(ax: Axes | None, xlabel: object = "", ylabel: object = "") -> Axes:
    """The given axes, or those of a new pyplot figure, with their labels."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    ax.set_xlabel(short(xlabel, 48), **LITERAL)
    ax.set_ylabel(short(ylabel, 40), **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def name_ticks(axis: Any, names: Sequence[Any], most: int, **style: Any) -> None:
    axis.set_ticks(range(len(names)), [short(name, most) for name in names], **LITERAL, **style)
    axis.set_tick_params(length=0)


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], place: Any = "best") -> None:
    """The words are set afterwards, since matplotlib hides a label that begins with an underscore."""
    box = ax.legend([artist for artist, _ in entries], ["x"] * len(entries), loc=place, fontsize="small")
    box.get_frame().set_linewidth(0)
    for text, (_, words) in zip(box.get_texts(), entries, strict=True):
        text.set(text=words, **LITERAL)


def some(count: int, most: int = MAX_POINTS) -> np.ndarray:
    """Up to `most` places from all through `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def dots(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    kept = some(len(x))
    size, alpha = (5, 0.6) if len(kept) < 300 else (3, 0.35)
    ax.plot(
        x[kept], y[kept], "o", color=BLUE, markersize=size, markeredgewidth=0, alpha=alpha, rasterized=True
    )
