import numpy as np
import pytest
from checking.by_hand import HAND_BUGS, exercise, worked
from checking.survey import hand_case, outcome

from backpass.checking import check_answers
from backpass.checking.answers import answers_of
from backpass.errors import InputError
from backpass.explain.descent import Round
from backpass.explain.spec import spec_of

DOCUMENT = exercise(np.random.default_rng(1))
# Matt Mazur's "A Step by Step Backpropagation Example".
MAZUR = {
    "loss": "squared_error",
    "learning_rate": 0.5,
    "W": [[[0.15, 0.2], [0.25, 0.3]], [[0.4, 0.45], [0.5, 0.55]]],
    "b": [[0.35, 0.35], [0.6, 0.6]],
    "X": [0.05, 0.1],
    "Y": [0.01, 0.99],
}


def marked(answers, document=DOCUMENT):
    spec = spec_of(document)
    return check_answers(spec, answers_of(answers, spec))


@pytest.mark.parametrize(("kind", "result"), [("right", "passed"), ("typo", "located")])
@pytest.mark.parametrize("seed", range(6))
def test_rounding_is_allowed_and_a_typo_is_located_but_not_named(kind, result, seed):
    assert outcome(*hand_case(kind, seed)[:2]) == result


@pytest.mark.parametrize(("bug", "name"), HAND_BUGS.items())
def test_each_bug_is_named_from_four_decimals(bug, name):
    assert marked(worked(DOCUMENT, bug=bug)).mistakes == [name]


def test_what_follows_from_a_slip_is_carried():
    report = marked(worked(DOCUMENT, typo=("A1", 0.05)))
    assert [mark.name for mark in report.marks if mark.verdict == "wrong"] == ["A1"]
    assert {mark.name: mark.verdict for mark in report.marks}["Z2"] == "carried"


def test_published_figures_are_right_with_blanks_among_them():
    answers = {"A1": [0.593269992, 0.596884378], "J": 0.298371109, "dW2": [[0.082167041, None], [None, None]]}
    assert marked(answers, MAZUR).ok
    assert marked(answers | {"J": 0.2994}, MAZUR).first_wrong == "J"


def test_everything_that_explain_gives_is_right():
    for document in DOCUMENT, MAZUR:
        numbers = Round.of(spec_of(document))
        answers = {key: np.asarray(x).tolist() for key, x in (numbers.given() | numbers.found()).items()}
        assert marked(answers, document).ok


def test_theta_names_may_include_the_bias_unit():
    gradient = [[0.1385, 0.0822, 0.0827], [-0.0381, -0.0226, -0.0227]]
    answers = {
        "a(2)": [1, 0.5933, 0.5969],
        "h": [0.7514, 0.7729],
        "delta3": [0.1385, -0.0381],
        "D2": gradient,
    }
    assert marked(answers, MAZUR).ok
    report = marked({"delta3": [0.7414, -0.2171]}, MAZUR)
    assert report.mistakes == ["output_slope_dropped"] and "delta(3)" in str(report)


def test_two_short_digits_are_too_few_for_a_name():
    report = marked({"dZ2": [None, 0.04]}, MAZUR)
    assert (report.first_wrong, report.mistakes) == ("dZ2", [])


def test_a_wrong_shape_is_a_slip():
    assert "it is 1x3, not 2x1" in str(marked({"A1": [0.1, 0.2, 0.3]}, MAZUR))


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ({"dw1": 1}, "did you mean 'dW1'"),
        ({}, "nothing to mark"),
        ({"A1": [[1], [1, 2]]}, "rows of one length"),
        ({"J": "0.3"}, "not a finite number"),
        ({"J": [1, 2]}, "single number"),
        ({"A2": [1, 1], "h": [1, 1]}, "same thing"),
    ],
)
def test_unreadable_answers_are_refused(answers, words):
    with pytest.raises(InputError, match=words):
        marked(answers, MAZUR)
