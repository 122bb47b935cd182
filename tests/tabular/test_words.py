"""Learning from free text."""

import pickle
from contextlib import chdir

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import run
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

import backpass
from backpass import Classifier, InputError, Regressor
from backpass.tables import chunk, sample, stream
from backpass.tables.columns import Categories
from backpass.tabular import word_fit, words

pytestmark = pytest.mark.filterwarnings("ignore:.*unlike its training")
SMALL = {"width": 16, "depth": 1, "members": 2, "epochs": 30, "random_state": 0}
FILLERS = [f"w{number}" for number in range(150)]


def reviews(rows, seed=0):
    """Good and bad turn round after a not."""
    random = np.random.default_rng(seed)
    is_good, is_denied = random.random((2, rows)) < 0.5
    said = np.where(is_denied, "not ", "") + np.where(is_good, "good", "bad")
    texts = [" ".join([*random.choice(FILLERS, 4), x, *random.choice(FILLERS, 3)]) for x in said]
    y = (is_good != is_denied) != (random.random(rows) < 0.05)
    return pd.DataFrame({"review": texts, "size": random.normal(size=rows), "y": np.where(y, "yes", "no")})


TRAIN, NEW = reviews(500), reviews(1000, 1)


@pytest.fixture(scope="module")
def model():
    return Classifier(random_state=0).fit(TRAIN, "y")


def test_the_weights_of_terms_are_scikit_learns_tf_idf(monkeypatch):
    monkeypatch.setattr(words, "PIECE_CHARACTERS", 300)
    texts = [text.upper() + " w1, W1!" for text in TRAIN.review[:60]]
    found = word_fit._vocabulary("review", Categories.of(texts), 10**6)
    peer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(texts)
    assert set(found.terms) == peer.vocabulary_.keys()
    right = peer.transform([*NEW.review[:50], "", "unheard"])[:, list(map(peer.vocabulary_.get, found.terms))]
    ours = found.tf_idf(Categories.of([*NEW.review[:50], None, "unheard"]))
    np.testing.assert_allclose(ours.toarray(), right.toarray(), atol=1e-6)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Très BIEN", ["très", "bien", "très bien"]),
        ("Tre\u0300s", ["très"]),
        ("बहुत अच्छा", ["बहुत", "अच्छा", "बहुत अच्छा"]),
        ("很好iPad", ["很", "好", "ipad", "很 好", "好 ipad"]),
        ("ok\N{THUMBS UP SIGN}", ["ok", "\N{THUMBS UP SIGN}", "ok \N{THUMBS UP SIGN}"]),
        ("a\ud800", ["a"]),
        ("...", []),
    ],
)
def test_any_script_is_split_into_terms(text, terms):
    [(count, found)] = words.terms_of([text])
    assert (count, found["term"].to_list()) == (1, terms)


def test_text_is_learned_as_well_as_by_logistic_regression_and_the_score_is_true(model):
    peer = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=2), LogisticRegression(alpha=0.1))
    theirs = log_loss(NEW.y, peer.fit(TRAIN.review, TRAIN.y).predict_proba(NEW.review))
    assert (ours := log_loss(NEW.y, model.predict_proba(NEW))) < 1.05 * theirs
    assert model.metrics_["model"]["log_loss"] == pytest.approx(ours, rel=0.25)


def test_text_without_spaces_is_learned_for_several_classes_with_no_other_column():
    random, letters = np.random.default_rng(0), np.array([chr(0x4E00 + code) for code in range(200)])
    y = random.integers(3, size=600)
    texts = ["".join(random.choice(letters, 9)) + ["猫咪", "小狗", "金鱼"][kind] for kind in y]
    assert Classifier(**SMALL).fit({"t": texts[:300]}, y[:300]).score({"t": texts[300:]}, y[300:]) > 0.97


def test_words_add_what_a_stronger_column_leaves():
    y, new_y = (30 * x["size"] + (x.y == "yes") for x in (TRAIN, NEW))
    fitted = Regressor(random_state=0).fit(TRAIN[["review", "size"]][:300], y[:300])
    assert np.std(fitted.predict(NEW) - new_y) < 0.4  # it is 0.5 without them


def test_useless_text_is_left_out_and_flatters_nothing_even_if_its_rows_are_repeated():
    y = np.random.default_rng(9).random(500) < 0.5
    with pytest.warns(UserWarning, match="left out the column 'review': its words say nothing"):
        fitted = Classifier(**SMALL).fit(pd.concat([TRAIN[["review", "size"]]] * 2), np.tile(y, 2))
    assert list(fitted.left_out_) == ["review"] and len(fitted.predict({"size": [1.0]})) == 1
    alone = Classifier(**SMALL).fit(pd.concat([TRAIN[["review"]]] * 3), np.tile(y, 3))
    assert alone.metrics_["model"]["auc"] < 0.57


def test_text_with_no_term_twice_gives_a_constant_and_short_text_can_be_asked_for():
    unlike = {"t": [f"a{row} b{row} c{row}" for row in range(40)]}
    assert np.ptp(Regressor(**SMALL).fit(unlike, np.arange(40.0)).predict(unlike)) == 0
    tags = {"t": ["red big", "red small", "blue big", "blue tall"] * 20}
    fitted = Classifier(**SMALL, text="t").fit(tags, ["a", "a", "b", "b"] * 20)
    assert fitted.predict({"t": ["tiny RED", "Blue"]}).tolist() == ["a", "b"]
    with pytest.raises(InputError, match="cannot be free text and also"):
        Classifier(text="t", categorical="t").fit(tags, [0, 1] * 40)


def test_a_row_is_predicted_alike_alone_and_from_a_file_that_holds_no_rare_word(tmp_path):
    frame = TRAIN.copy()
    frame.loc[:1, "review"] = "zebediah was not good"
    fitted, rows = Classifier(**SMALL).fit(frame, "y"), NEW[:12].copy()
    rows.loc[:2, "review"] = None, "", "w1 " * 100_000
    right = fitted.predict_proba(rows)
    assert np.array_equal([fitted.predict_proba(rows[row : row + 1])[0] for row in range(12)], right)
    fitted.save(path := tmp_path / "m")
    assert b"not good" in path.read_bytes() and b"zebediah" not in path.read_bytes()
    for copy in backpass.load(path), pickle.loads(pickle.dumps(fitted)):
        assert np.array_equal(copy.predict_proba(pl.from_pandas(rows)), right)


def test_reasons_and_the_report_name_the_words(model, tmp_path):
    rows = NEW[:2].assign(review=["w1 w2 not good w3", "w1 w2 not bad w3"])
    found = model.attribute(rows, "yes")
    assert found.values.sum(axis=1) == pytest.approx(found.prediction - found.baseline, abs=1e-4)
    for terms, whole, best in zip(
        found.words["review"], found.values[:, 0], ["not good", "not bad"], strict=True
    ):
        assert next(iter(terms)) == best and sum(terms.values()) == pytest.approx(whole, rel=1e-3)
    report = model.report(NEW, "y")
    assert {some.towards: some.terms[0] for some in report.words} == {"no": "not good", "yes": "not bad"}
    assert "not good" in report.html and not any(text in report.html for text in NEW.review)
    assert not report.warnings
    with chdir(tmp_path):
        model.save("m.safetensors")
        rows.to_csv("rows.csv", index=False)
        assert ',review,"not good' in run("predict m.safetensors rows.csv --reasons 1").out


def test_onnx_is_refused_and_nothing_is_written(model, tmp_path):
    with pytest.raises(InputError, match='the words of column "review", which ONNX cannot'):
        model.to_onnx(tmp_path / "m.onnx")
    with chdir(tmp_path):
        model.save("m")
        assert run("export m -o m.onnx", status=1).err.startswith("error: the model reads the words")
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_streamed_text_is_learned_from_a_bounded_share_of_it(monkeypatch, tmp_path):
    monkeypatch.setattr(stream, "LARGE_CELLS", 1000)
    monkeypatch.setattr(chunk, "CHUNK_CELLS", 3000)
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 1500)
    monkeypatch.setattr(word_fit, "LEARNED_CHARACTERS", 80_000)
    reviews(5000).sort_values("y").to_parquet(tmp_path / "a.parquet", index=False)
    fitted = Classifier(**SMALL).fit(pl.scan_parquet(tmp_path / "a.parquet"), "y", validation=(TRAIN, "y"))
    assert fitted.model_.summary["rows"] == 5000 and fitted.score(NEW, "y") > 0.92
