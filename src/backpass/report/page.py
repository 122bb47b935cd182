"""The report: one web page that works offline, with no script."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from markupsafe import escape
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, ScalarFormatter

from backpass.files import replacing
from backpass.report import plots, verdict
from backpass.report.findings import Findings
from backpass.tabular.metrics import loss_key, score_name
from backpass.templating import template
from backpass.wording import figure, plain, short

HALF, THIRD, WHOLE = 4.8, 3.3, 9.6  # widths in inches, so that text has one size all over the page
MAX_OUTPUTS = 4  # of a regression, with plots of their own
INK = "#3b4754"
STYLE = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "svg.fonttype": "none",  # the browser's fonts have the scripts that matplotlib's lacks
    "svg.hashsalt": "backpass",  # the same findings give the same bytes
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": "#b8c0c9",
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "grid.color": "#eceff2",
    "xtick.color": "#b8c0c9",
    "ytick.color": "#b8c0c9",
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}


class Picture(NamedTuple):
    title: str
    caption: str
    address: str
    narrow: str  # of a wide picture, drawn again for a phone


class Report:
    """What was found about a model. It renders in a notebook, and `save` writes it as one HTML file.

    `verdict` is a sentence and `warnings` a list of them. `scores` is like a model's `metrics_`, and
    `intervals` has each score's. `slices` and `confusions` say where it errs, `layers` has each layer's
    health, and `words` the terms of a free text that matter.
    `backpass.plots` draws `importance`, each of the `effects`, and `surface`.
    """

    def __init__(self, findings: Findings) -> None:
        self._findings, self.scores, self.layers = findings, findings.scores, findings.layers
        self.verdict, self.warnings = verdict.headline(findings), verdict.warnings(findings)
        self.intervals = findings.intervals
        self.slices, self.confusions = findings.slices, findings.confusions
        self.words = findings.words
        self.importance, self.effects, self.surface = findings.importance, findings.effects, findings.surface

    def __repr__(self) -> str:
        return "\n".join([self.verdict, *self.warnings])

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles out of the notebook."""
        return (
            f'<iframe sandbox srcdoc="{escape(self.html)}" style="width:100%;height:800px;border:0"></iframe>'
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page."""
        page = self.html.encode(errors="backslashreplace")
        with replacing(path) as stream:
            stream.write(page)

    @cached_property
    def html(self) -> str:
        """The page's source."""
        found = self._findings
        with style.context(["default", STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            pictures = {
                "predictions": list(_numbers(found) if found.task == "regression" else _classes(found)),
                "importance": _importance(found),
                "effects": list(_effects(found)),
                "curves": _curves(found),
            }
        filters: dict[str, Any] = {"figure": figure, "plain": plain, "short": short, "score_name": score_name}
        filters |= {"count": "{:,}".format, "share": _share}
        return template("backpass.report", "report.html", filters).render(
            report=self, found=found, **pictures
        )


def _share(share: float | None) -> str:
    return "-" if share is None else "<0.1%" if 0 < share < 0.001 else f"{share:.1%}" if share else "0"


def _picture(
    title: str, caption: str, draw: Callable[..., Any], width: float = HALF, height: float = 3.4
) -> Picture:
    narrow = _drawn(draw, HALF, min(height, 1.3 * HALF)) if width == WHOLE else ""
    return Picture(title, caption, _drawn(draw, width, height), narrow)


def _drawn(draw: Callable[..., Any], width: float, height: float) -> str:
    canvas, drawn = Figure((width, height)), io.BytesIO()
    ax = canvas.add_subplot()
    ax.locator_params(nbins=4 if width == THIRD else 6)
    draw(ax=ax)
    for axis in ax.xaxis, ax.yaxis:
        if (
            type(axis.get_major_formatter()) is ScalarFormatter
            and 1e4 < max(map(abs, axis.get_view_interval())) < 1e15
        ):
            axis.set_major_formatter(EngFormatter(sep=""))
    # Laying out once here saves the trial drawing that savefig makes for a figure with a layout engine.
    canvas.tight_layout(pad=0.6)
    canvas.set_layout_engine(None)
    canvas.savefig(
        drawn, format="svg", dpi=160, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()


def _classes(found: Findings) -> Iterator[Picture]:
    count, is_single = len(found.classes), found.task == "classification"
    y = np.array([*found.classes, None], object)[found.Y] if is_single else found.Y
    given = y, found.predicted, found.classes
    if is_single:
        caption = "Counts of rows, shaded by their share of the actual class."
        if count > plots.MAX_CLASSES:
            caption += f" These are the {plots.MAX_CLASSES} of {count:,} classes with the most mistakes."
        is_large = count > 10 or (count > 4 and max(len(str(label)) for label in found.classes) > 8)
        size = (WHOLE, 2.6 + 0.17 * min(count, plots.MAX_CLASSES)) if is_large else ()
        yield _picture("Confusion matrix", caption, partial(plots.confusion, *given), *size)
    which = "" if is_single and count == 2 else "Each class against the rest, the weakest named first. "
    if count > plots.MAX_CURVES:
        which += f"These are the {plots.MAX_CURVES} commonest. "
    tilt = " Class weights raise the probabilities of the favoured classes above it on purpose."
    tilt *= found.summary.get("class_weights", False)
    for title, caption, plot in (
        ("Calibration", f"On the diagonal, a probability means what it says.{tilt}", plots.calibration),
        ("ROC", f"{which}In brackets is the area: 1 is perfect and 0.5 is chance.", plots.roc),
        ("Precision and recall", f"{which}In brackets is the average precision.", plots.precision_recall),
    ):
        width = THIRD if is_single and is_large else HALF
        yield _picture(title, caption, partial(plot, *given, found.weights), width, min(3.4, 0.95 * width))
    if found.surface:
        draw = partial(plots.boundary, found.surface, found.classes)
        yield _picture(
            "Decision boundary", "The likeliest class, paler where the model is unsure.", draw, WHOLE, 5.5
        )


def _numbers(found: Findings) -> Iterator[Picture]:
    for name, y, predicted in zip(found.classes[:MAX_OUTPUTS], found.Y.T, found.predicted.T, strict=False):
        which = f": {name}" if len(found.classes) > 1 else ""
        draw = partial(plots.predicted_actual, y, predicted)
        yield _picture(
            f"Predicted against actual{which}", "A perfect model puts every row on the line.", draw
        )
        caption = "The line is the mean error. Where it leaves zero, the model leans one way."
        yield _picture(f"Residuals{which}", caption, partial(plots.residuals, y, predicted))
    if found.surface:
        draw = partial(plots.boundary, found.surface)
        yield _picture(
            "Prediction surface", "The dots are rows, coloured by their actual value.", draw, WHOLE, 5.5
        )


def _importance(found: Findings) -> Picture:
    used = sum(not column.left_out for column in found.columns)
    shown = min(len(found.importance), plots.MAX_BARS)
    caption = (
        f"How much worse the predictions for {found.shuffled_rows:,} rows get when one column is shuffled. "
    )
    caption += "Columns that say the same thing share their importance."
    if used > shown:
        caption += f" These are the top {shown} of {used:,}."
    draw = partial(plots.importance, found.importance, score_name(loss_key(found.scores["model"])))
    return _picture("Permutation importance", caption, draw, WHOLE, 0.8 + 0.24 * shown)


def _effects(found: Findings) -> Iterator[Picture]:
    for effect in found.effects:
        label = "mean prediction" if found.task == "regression" else "mean probability"
        if found.task != "regression" and len(effect.curves) == 1:
            label = f"probability of {short(next(iter(effect.curves)), 12)}"
        draw = partial(plots.effect, effect._replace(column=""), label)
        caption = "From small steps in each row." if effect.is_local else "Among the rows with each value."
        yield _picture(short(effect.column, 60), caption, draw, THIRD, 2.6)


def _curves(found: Findings) -> Picture:
    draw = partial(plots.loss_curves, found.summary["training_loss"], found.summary["validation_loss"])
    caption = (
        "The mean over the networks" + ", on the standardised target" * (found.task == "regression") + "."
    )
    return _picture("Loss by epoch", caption, draw, HALF, 3)
