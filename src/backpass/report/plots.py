"""The report's plots. Each draws on `ax`, or on a new figure, and returns the axes.

For classes, `y` has a label for each row, `P` is rows x classes as `predict_proba` gives it, and `classes`
names its columns. `y` may also be rows x labels of 0 and 1.

>>> y, P = ["no", "yes", "yes"], [[0.8, 0.2], [0.3, 0.7], [0.6, 0.4]]
>>> confusion(y, P, ["no", "yes"]).get_xlabel(), roc(y, P, ["no", "yes"]).get_xlabel()
('predicted', 'false positive rate')
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import MaxNLocator

from backpass.errors import require
from backpass.report import drawing
from backpass.report.drawing import BLUE, COLOURS, GREY, GUIDE, ORANGE, axes, legend, name_ticks, some
from backpass.report.findings import Effect, Surface
from backpass.wording import short

MAX_CLASSES = 30  # in a confusion matrix; beyond that, those with the most mistakes
MAX_CURVES = 40
NAMED_CURVES = 5
CURVE_POINTS = 300
MAX_BARS = 20
CALIBRATION_BINS, ROWS_PER_BIN = 10, 100


def loss_curves(training: Sequence[float], validation: Sequence[Any] = (), *, ax: Axes | None = None) -> Axes:
    """A loss for each epoch, on the training rows and on the validation rows.

    >>> len(loss_curves([0.9, 0.5, 0.4], [0.8, 0.6, 0.6]).lines)
    2
    """
    ax, entries = axes(ax, "epoch", "loss"), []
    for losses, name, colour in (training, "training", BLUE), (validation, "validation", ORANGE):
        if count := len(losses):
            [line] = ax.plot(
                range(1, count + 1), np.array(losses, float), ".-" if count < 25 else "-", c=colour
            )
            entries.append((line, name))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    legend(ax, entries, "upper right")
    return ax


def _marks(y: Any, P: Any, classes: Sequence[Any], weights: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows x classes of truths, then P and the weights as arrays."""
    y, P = np.asarray(y), np.asarray(P, float)
    fits = P.shape == (len(y), len(classes)) and y.shape[1:] in ((), P.shape[1:])
    require(fits, f"P must have the shape {(len(y), len(classes))}, rows x classes, and it has {P.shape}")
    if y.ndim == 1:
        known = {label: code for code, label in enumerate(classes)}
        y = np.array([known.get(label, -1) for label in y.tolist()])[:, None] == np.arange(len(classes))
    return y > 0, P, np.ones(len(y)) if weights is None else np.asarray(weights, float)


def confusion(y: Any, P: Any, classes: Sequence[Any], *, ax: Axes | None = None) -> Axes:
    """Rows counted by their actual and their likeliest class. The shade is the share of the actual class."""
    require(np.ndim(y) == 1, "a confusion matrix needs one class for each row")
    marks, P, _ = _marks(y, P, classes, None)
    rows, actual = np.nonzero(marks)
    given, totals = P.argmax(axis=1)[rows], marks.sum(axis=0)
    mistakes = np.bincount(np.r_[actual, given], np.tile(actual != given, 2), len(classes))
    kept = np.sort(np.argsort(-mistakes, kind="stable")[:MAX_CLASSES])
    counts = np.array([np.bincount(given[actual == code], minlength=len(classes))[kept] for code in kept])
    shades = np.sqrt(counts / np.maximum(totals[kept], 1)[:, None])  # the root keeps rare mistakes visible
    ax, names = axes(ax, "predicted", "actual"), [classes[code] for code in kept]
    ax.imshow(shades, cmap="Blues", vmin=0, vmax=1.1, aspect="auto", interpolation="none")
    size = 11 if len(kept) <= 5 else 8.5 if len(kept) <= 12 else 7
    for row, column in np.argwhere(counts | (len(kept) <= 5)):
        colour = "white" if shades[row, column] > 0.65 else "#1c2733"
        count = f"{counts[row, column]:,}"
        ax.text(column, row, count, ha="center", va="center", size=size, color=colour, in_layout=False)
    is_crowded = len(kept) * max(len(str(name)) for name in names) > (36 if len(kept) <= 12 else 60)
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    name_ticks(ax.xaxis, names, 20, **slant)
    name_ticks(ax.yaxis, names, 20)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    return ax


def _thresholds(y: Any, P: Any, classes: Sequence[Any], weights: Any) -> Iterator[tuple[Any, Any, Any]]:
    """For each class against the rest: the true and the false positives as the threshold falls."""
    marks, P, weights = _marks(y, P, classes, weights)
    commonest = np.sort(np.argsort(-marks.sum(axis=0), kind="stable")[:MAX_CURVES])
    for code in [1] if len(classes) == 2 and np.ndim(y) == 1 else commonest:
        _, places = np.unique(-P[:, code], return_inverse=True)
        true, false = (
            np.bincount(places, weights * among).cumsum() for among in (marks[:, code], ~marks[:, code])
        )
        if true[-1] and false[-1]:
            yield (code, classes[code]), true, false


def _curves(ax: Axes, curves: Iterator[tuple[Any, Any, Any]], shape: Callable[..., Any], place: str) -> Axes:
    """The weakest classes are coloured and named, and the others are grey."""
    entries, drawn = [], sorted(((*shape(*counts), name) for name, *counts in curves), key=lambda c: c[2])
    for rank, (x, y, area, (code, name)) in enumerate(drawn):
        travelled = np.cumsum(np.abs(np.diff(x, prepend=0)) + np.abs(np.diff(y, prepend=y[0])))
        kept = np.unique(np.r_[0, travelled.searchsorted(np.linspace(0, travelled[-1], CURVE_POINTS))])
        if rank < NAMED_CURVES:
            [line] = ax.plot(x[kept], y[kept], **drawing.of_class(code), zorder=3)
            entries.append((line, f"{short(name, 22)} ({area:.3f})"))
        else:
            [line] = ax.plot(x[kept], y[kept], color=GREY, linewidth=0.6)
    if len(drawn) > NAMED_CURVES:
        entries.append((line, f"{len(drawn) - NAMED_CURVES} better"))
    if entries:
        legend(ax, entries, place)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return ax


def roc(y: Any, P: Any, classes: Sequence[Any], weights: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each class against the rest, or the second of two. The legend gives the area under the curve."""

    def shape(true: np.ndarray, false: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
        across, up = np.r_[0, false / false[-1]], np.r_[0, true / true[-1]]
        return across, up, np.trapezoid(up, across)

    ax = axes(ax, "false positive rate", "true positive rate")
    ax.plot([0, 1], [0, 1], **GUIDE)
    return _curves(ax, _thresholds(y, P, classes, weights), shape, "lower right")


def precision_recall(
    y: Any, P: Any, classes: Sequence[Any], weights: Any = None, *, ax: Axes | None = None
) -> Axes:
    """As `roc`. The legend gives the average precision."""

    def shape(true: np.ndarray, false: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
        recall, precision = true / true[-1], true / np.maximum(true + false, np.finfo(float).tiny)
        return np.r_[0, recall], np.r_[precision[0], precision], np.diff(recall, prepend=0) @ precision

    return _curves(axes(ax, "recall", "precision"), _thresholds(y, P, classes, weights), shape, "lower left")


def calibration(
    y: Any, P: Any, classes: Sequence[Any], weights: Any = None, *, ax: Axes | None = None
) -> Axes:
    """How often what was given a probability came true, with two standard errors each way.

    The probability is the second class's of two, the likeliest class's of more, or every label's.
    """
    marks, P, weights = _marks(y, P, classes, weights)
    if np.ndim(y) == 2:
        p, came, weights, label = P.ravel(), marks.ravel(), weights.repeat(P.shape[1]), "a label"
    else:
        chosen = np.arange(len(P)), 1 if len(classes) == 2 else P.argmax(axis=1)
        p, came, label = P[chosen], marks[chosen], classes[1] if len(classes) == 2 else "the likeliest class"
    count = np.clip(len(p) // ROWS_PER_BIN, 4, CALIBRATION_BINS)
    bins = np.minimum(p * count, count - 1).astype(int)
    rows, mass, promised, kept = (np.bincount(bins, x) for x in (None, weights, weights * p, weights * came))
    used = mass > 0
    given, seen = promised[used] / mass[used], kept[used] / mass[used]
    ax = axes(ax, f"probability of {short(label, 30)}", "share that came true")
    ax.plot([0, 1], [0, 1], **GUIDE)
    colour = COLOURS[1] if len(classes) == 2 and np.ndim(y) == 1 else "#5b6875"
    errors = 2 * np.sqrt(np.maximum(given * (1 - given), 0) / rows[used])
    ax.errorbar(given, seen, errors, fmt="o-", color=colour, markersize=4, elinewidth=0.8)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return ax


def _numbers(y: Any, predicted: Any) -> tuple[np.ndarray, np.ndarray]:
    y, predicted = np.asarray(y, float).ravel(), np.asarray(predicted, float).ravel()
    require(
        len(y) == len(predicted) > 0, f"y has {len(y)} numbers, and the predictions have {len(predicted)}"
    )
    return y, predicted


def predicted_actual(y: Any, predicted: Any, *, ax: Axes | None = None) -> Axes:
    """A dot for each row, or for 2,000 from all through them. Both arguments have a number a row.

    >>> predicted_actual([1, 2, 3], [1.1, 1.8, 3.3]).get_ylabel()
    'predicted'
    """
    (y, predicted), ax = _numbers(y, predicted), axes(ax, "actual", "predicted")
    drawing.dots(ax, y, predicted)
    ax.axline((y.mean(), y.mean()), slope=1, color=ORANGE, linewidth=1, linestyle="--")
    return ax


def residuals(y: Any, predicted: Any, *, ax: Axes | None = None) -> Axes:
    """As `predicted_actual`, for the errors. The line is their mean among rows with similar predictions."""
    (y, predicted), ax = _numbers(y, predicted), axes(ax, "predicted", "actual \N{MINUS SIGN} predicted")
    drawing.dots(ax, predicted, y - predicted)
    ax.axhline(0, **GUIDE)
    groups = np.array_split(np.argsort(predicted), np.clip(len(y) // 30, 1, 15))
    ax.plot(
        *np.transpose([(predicted[g].mean(), (y[g] - predicted[g]).mean()) for g in groups]), color=ORANGE
    )
    return ax


def importance(rises: Mapping[str, float], loss: str = "loss", *, ax: Axes | None = None) -> Axes:
    """A bar for each of the 20 columns whose shuffling costs most, from a report's `importance`.

    >>> [label.get_text() for label in importance({"age": 0.1, "plan": 0.4}).get_yticklabels()]
    ['plan', 'age']
    """
    ax = axes(ax, f"rise in {loss} when shuffled")
    names = sorted(rises, key=lambda name: -rises[name])[:MAX_BARS]
    bars = ax.barh(range(len(names)), [rises[name] for name in names], 0.7, color=BLUE)
    ax.bar_label(
        bars, fmt=lambda x: f"{x:,.0f}" if x >= 100 else f"{x:.3g}" * bool(x > 0), padding=3, size="small"
    )
    name_ticks(ax.yaxis, names, 40)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.margins(x=0.1)
    ax.grid(False, axis="y")
    return ax


def effect(effect: Effect, label: str = "mean prediction", *, ax: Axes | None = None) -> Axes:
    """How the prediction moves with one column, from one of a report's `effects`.

    >>> effect(Effect("age", [20, 40, 60], {"yes": np.array([0.1, 0.3, 0.2])})).get_xlabel()
    'age'
    """
    values, entries = np.asarray(effect.values), []
    is_named = values.dtype.kind in "OU"
    ax = axes(ax, label) if is_named else axes(ax, effect.column, label)
    codes = effect.codes or range(len(effect.curves))
    for code, (name, curve) in zip(codes, effect.curves.items(), strict=True):
        points = (curve, range(len(values))) if is_named else (values, curve)
        style = drawing.of_class(code)
        style |= {"marker": "o", "linestyle": ""} if is_named else {"marker": "."}
        entries.append((ax.plot(*points, **style)[0], short(name, 18)))
    if is_named:
        name_ticks(ax.yaxis, values.tolist(), 18)
        room = 0.15 * len(entries) * len(values) * (len(entries) > 1)  # for the legend
        ax.set_ylim(len(values) - 0.5, -0.5 - room)
    elif values.dtype.kind == "M":
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    if len(entries) > 1:
        legend(ax, entries, "upper right" if is_named else "best")
    return ax


def boundary(surface: Surface, classes: Sequence[Any] = (), *, ax: Axes | None = None) -> Axes:
    """A model of two columns, from a report's `surface`: the likeliest of `classes`, or else the number."""
    ax, P, kept = axes(ax, *surface.names), surface.predicted, some(len(surface.points), 800)
    where: dict[str, Any] = {
        "extent": (*surface.x[[0, -1]], *surface.y[[0, -1]]),
        "origin": "lower",
        "interpolation": "bilinear",
        "aspect": "auto",
    }
    style: dict[str, Any] = {"s": 14, "edgecolors": "white", "linewidths": 0.4, "rasterized": True}
    (x, y), targets = surface.points[kept].T, surface.targets[kept]
    if len(classes):
        palette = np.array(
            [to_rgb(COLOURS[code % len(COLOURS)]) for code in range(len(classes))] + [to_rgb(GREY)]
        )
        ax.imshow(1 - (1 - palette[P.argmax(axis=2)]) * 0.4 * P.max(axis=2, keepdims=True) ** 2, **where)
        ax.scatter(x, y, c=palette[targets], **style)
        if len(classes) <= len(COLOURS):
            keys = [ax.plot([], [], "o", color=colour)[0] for colour in COLOURS[: len(classes)]]
            legend(
                ax, [(key, short(name, 22)) for key, name in zip(keys, classes, strict=True)], "upper right"
            )
    else:
        image = ax.imshow(P[..., 0], **where)
        ax.scatter(x, y, c=targets, vmin=P.min(), vmax=P.max(), **style)
        ax.figure.colorbar(image, ax=ax)
    ax.set(xlim=surface.x[[0, -1]], ylim=surface.y[[0, -1]])
    ax.grid(False)
    return ax
