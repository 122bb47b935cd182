"""Arrays that would lead compiled code, ours or SciPy's, out of bounds."""

import numpy as np
import pytest
from scipy import sparse

from backpass import Classifier, InputError, MLPClassifier, Network

pytestmark = pytest.mark.filterwarnings("ignore")
DENSE, Y = np.arange(1.0, 25).reshape(6, 4), np.arange(6) % 2
FAR = 10**9
DAMAGE = {
    "csr": ["X.indices[3] = FAR", "X.indices[3] = -1", "X.indptr[2] = FAR", "X.data = X.data[:2]"],
    "csc": ["X.indices[3] = FAR", "X.indptr[2], X.indptr[-1] = FAR, 0", "X.indices = X.indices + 0.5"],
    "bsr": ["X.indices[0] = FAR", "X.indptr[1] = FAR", "X.data = X.data[:0]"],
    "coo": ["X.row[3] = FAR", "X.col[3] = -FAR", "X.data = X.data[:2]"],
    "lil": ["X.rows[1][0] = FAR", "X.data[1] += [1.0] * 10**6", "X.rows = X.rows[:2]"],
    "dia": ["X.offsets = X.offsets[:1]"],
    "dok": ["X._dict[FAR, 1] = 1.0"],
}


@pytest.fixture(scope="module")
def uses():
    net, mlp = Network([4, 1], seed=0), MLPClassifier(max_iter=1).fit(DENSE, Y)
    tables = [Classifier(epochs=1, members=1).fit(X, Y) for X in (DENSE, sparse.csr_array(DENSE))]
    return [
        net.predict,
        net.input_gradients,
        lambda X: net.explain(X, Y).numbers["A1"],
        lambda X: Network([4, 1], seed=0).fit(X, Y, epochs=1).W[0],
        mlp.predict_proba,
        lambda X: MLPClassifier(max_iter=1, random_state=0).fit(X, Y).coefs_[0],
        *(model.predict_proba for model in tables),
    ]


@pytest.mark.parametrize("form", DAMAGE)
def test_a_sparse_matrix_is_read_in_any_format_unless_it_is_malformed(uses, form):
    for use in uses:
        np.testing.assert_allclose(use(sparse.csr_array(DENSE).asformat(form)), use(DENSE), rtol=1e-6)
    for damage in DAMAGE[form]:
        exec(damage, {"X": (X := sparse.csr_array(DENSE).asformat(form)), "FAR": FAR})
        for use in [*uses, lambda y: MLPClassifier().fit(DENSE, y), lambda X: Classifier().fit(X, Y)]:
            with pytest.raises(InputError, match="malformed"):
                use(X)


@pytest.mark.parametrize("name", ["coefs_", "intercepts_"])
@pytest.mark.parametrize(
    "change",
    [
        lambda old: [old[0][:-1], old[1]],
        lambda old: old[::-1],
        lambda old: old[:1],
        lambda old: [],
        lambda old: None,
        lambda old: [[[1.0], [1.0, 2.0]], old[1]],
        lambda old: [old[0].astype(str), old[1]],
        lambda old: [1j * old[0], old[1]],
    ],
)
def test_weights_that_do_not_fit_are_named(name, change, tmp_path):
    mlp = MLPClassifier(max_iter=1).fit(DENSE, Y)
    setattr(mlp, name, change(getattr(mlp, name)))
    for use in mlp.predict, lambda X: mlp.partial_fit(X, Y), lambda _: mlp.save(tmp_path / "m"):
        with pytest.raises(InputError, match=name):
            use(DENSE)


def test_a_large_array_is_converted_and_differentiated_in_pieces():
    X = np.random.default_rng(0).normal(size=(9000, 64)).astype(np.float32)
    net, labels = Network([64, 30, 3], ["tanh", "softmax"], seed=0), np.arange(9000) % 3
    assert np.array_equal(net.predict(np.asfortranarray(X)), net.predict(X.astype(float)))
    np.testing.assert_allclose(net.input_gradients(X)[-5:], net.input_gradients(X[-5:]))
    np.testing.assert_allclose(net.input_gradients(X, labels)[-5:], net.input_gradients(X[-5:], labels[-5:]))
