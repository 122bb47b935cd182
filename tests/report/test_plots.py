import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import metrics

from backpass import InputError, plots
from backpass.report.drawing import COLOURS
from backpass.report.findings import Effect

RANDOM = np.random.default_rng(0)
CLASSES = ["$\\nonsense$", "_b", "<c>"]
P = RANDOM.dirichlet([1, 1, 1], 6000)
Y = np.array(CLASSES)[(RANDOM.random((len(P), 1)) > P.cumsum(axis=1)).sum(axis=1)]


@pytest.fixture
def ax():
    yield (axes := Figure().add_subplot())
    axes.figure.savefig(io.BytesIO())  # fails if a label is taken for a formula


def test_the_confusion_matrix_has_scikit_learns_counts(ax):
    assert plots.confusion(Y, P, CLASSES, ax=ax) is ax
    counts = metrics.confusion_matrix(Y, np.array(CLASSES)[P.argmax(axis=1)], labels=CLASSES)
    assert [text.get_text() for text in ax.texts] == [f"{count:,}" for count in counts.flat]


@pytest.mark.parametrize(
    ("plot", "score"),
    [(plots.roc, metrics.roc_auc_score), (plots.precision_recall, metrics.average_precision_score)],
)
def test_the_legend_has_scikit_learns_areas(ax, plot, score):
    weights, tied = RANDOM.random(len(Y)), P.round(1)
    legend = plot(Y, tied, CLASSES, weights, ax=ax).get_legend()
    assert {text.get_text() for text in legend.get_texts()} == {
        f"{name} ({score(np.equal(Y, name), p, sample_weight=weights):.3f})"
        for name, p in zip(CLASSES, tied.T, strict=True)
    }


def test_true_probabilities_lie_on_the_diagonal(ax):
    x, y = plots.calibration(Y, P, CLASSES, ax=ax).containers[0].lines[0].get_data()
    np.testing.assert_allclose(np.array(x, float), np.array(y, float), atol=0.05)


def test_probabilities_of_the_wrong_shape_are_refused(ax):
    with pytest.raises(InputError, match="rows x classes"):
        plots.roc(Y, P[:, 0], CLASSES, ax=ax)


def test_a_class_has_one_colour_in_every_plot():
    y, P = ["a", "b", "c", "c"], [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]
    effect = Effect("x", [1, 2], {"b": np.zeros(2), "c": np.ones(2)}, codes=[1, 2])
    curves = plots.roc, plots.precision_recall
    drawn = [plot(y, P, list("abc"), ax=Figure().add_subplot()) for plot in curves]
    for ax in *drawn, plots.effect(effect, ax=Figure().add_subplot()):
        legend = ax.get_legend()
        for text, line in zip(legend.get_texts(), legend.get_lines(), strict=True):
            assert line.get_color() == COLOURS["abc".index(text.get_text()[0])]
