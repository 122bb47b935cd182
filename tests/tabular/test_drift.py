"""A column that is unlike its training is named."""

import numpy as np
import pandas as pd
import pytest
from commands import run
from tables.reading import shrink

from backpass import Regressor

pytestmark = pytest.mark.filterwarnings("error")
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "side": RANDOM.choice(["North", "South"], 400),
        "months": RANDOM.integers(1, 72, 400),
        "shop": [f"s{n}" for n in RANDOM.integers(300, size=400)],
        "rare": np.where(RANDOM.random(400) < 0.9, np.nan, RANDOM.random(400)),
    }
)


@pytest.fixture(scope="module")
def model():
    return Regressor(random_state=0, epochs=1, members=1).fit(FRAME, FRAME.months + RANDOM.normal(0, 20, 400))


def test_rows_like_those_of_training_get_no_word(model):
    for rows in FRAME, FRAME[:1].assign(months=np.nan, shop="new"), FRAME[:9].assign(rare=np.nan):
        assert np.isfinite(model.predict(rows)).all()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"side": FRAME.side.str[0]}, '"side".*no level that the model knows in 400 of 400'),
        ({"shop": "new"}, '"shop".*no level'),
        ({"months": FRAME.months * 30}, '"months".*far outside 1 to 71'),
        ({"months": np.nan}, '"months".*missing in every row'),
        ({"side": None}, '"side".*missing in every row'),
    ],
)
def test_a_column_unlike_its_training_is_named_at_the_callers_line(model, change, said):
    with pytest.warns(UserWarning, match=said) as caught:
        model.predict(FRAME.assign(**change))
    assert [warning.filename for warning in caught] == [__file__]


def test_one_row_and_an_array_are_watched_too(model):
    with pytest.warns(UserWarning, match='"side"'):
        model.predict(FRAME[:1].assign(side="Nroth"))
    X = RANDOM.normal(size=(100, 2))
    with pytest.warns(UserWarning, match='"2".*far outside'):
        Regressor(epochs=1, members=1).fit(X, X[:, 0]).predict(X * [1, 1000])


def test_the_command_judges_all_the_chunks_together(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shrink(monkeypatch, cells=100)
    model.save("m")
    FRAME.assign(y=1, side="N", months=FRAME.months.where(FRAME.index > 300)).to_csv("a.csv", index=False)
    for command in "predict m a.csv", "evaluate m a.csv --target y":
        assert run(command).err.count("unlike its training") == 1
