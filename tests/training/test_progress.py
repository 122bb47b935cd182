import io
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import backpass

X = np.random.default_rng(0).normal(size=(100, 2))
SMALL = {"width": 8, "members": 2, "epochs": 20, "random_state": 0}


def fit(**options):
    return backpass.Regressor(**SMALL, **options).fit(X, X[:, 0])


def test_the_library_is_silent_and_a_log_gets_plain_lines(capsys):
    fit()
    assert capsys.readouterr() == ("", "")
    fit(verbose=True)
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", 10)
    assert err.replace("\n", "").isprintable()


def test_a_terminal_gets_a_bar_and_a_callback_keeps_stdout(monkeypatch, capsys):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    backpass.Regressor(**SMALL, verbose=True).fit(X, X[:, 0], callback=lambda e: print("x") or e.number == 5)
    assert "epoch 5/20" in terminal.getvalue()
    assert " left" in terminal.getvalue()
    assert capsys.readouterr().out == "x\n" * 5


def test_a_notebook_gets_one_bar_that_is_updated(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    fit(verbose=True)
    shown = capsys.readouterr().err
    assert shown.count("\n") == 1 and "epoch 20/20" in shown.split("\r")[-1]


def test_a_callback_that_logs_changes_nothing():
    log = io.StringIO()
    model = backpass.Regressor(**SMALL).fit(X, X[:, 0], callback=lambda epoch: log.write(f"{epoch.number} "))
    assert log.getvalue().split() == [str(number) for number in range(1, 21)]
    assert np.array_equal(model.predict(X), fit().predict(X))


def test_a_stopped_network_is_the_one_trained_for_that_long():
    stopped, brief, costs = backpass.Network([2, 3, 1], seed=0), backpass.Network([2, 3, 1], seed=0), []
    y = X[:, 0] > 0
    stopped.fit(X, y, epochs=50, callback=lambda epoch: costs.append(stopped.cost(X, y)) or epoch.number == 7)
    assert np.array_equal(stopped.W[0], brief.fit(X, y, epochs=7).W[0])
    assert costs[:-1] == pytest.approx(brief.history[1:])
