"""tests/test_docs.py runs these examples."""

import inspect

import pytest

import backpass


@pytest.mark.parametrize("name", backpass.__all__)
def test_a_public_name_has_an_example(name):
    assert ">>>" in getattr(backpass, name).__doc__


@pytest.mark.parametrize("name", ["Network", "MLPClassifier", "MLPRegressor"])
def test_a_models_own_methods_have_examples(name):
    for method, found in inspect.getmembers(getattr(backpass, name), callable):
        is_ours = (
            found.__module__.startswith("backpass.")
            if inspect.isroutine(found) and method[0] != "_"
            else False
        )
        if is_ours and method != "from_record":
            assert ">>>" in found.__doc__, method
