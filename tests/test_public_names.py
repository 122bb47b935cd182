"""tests/test_docs.py runs these examples."""

import inspect
import subprocess
import sys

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


@pytest.mark.parametrize("name", backpass.__all__)
def test_an_editor_can_show_every_methods_signature(name):
    for method, found in inspect.getmembers(getattr(backpass, name), inspect.isfunction):
        assert inspect.signature(found).parameters, method


def test_a_type_checker_knows_every_public_name_and_its_parameters(tmp_path):
    models = ["Classifier", "Regressor", "MLPClassifier", "MLPRegressor"]
    lines = [f"from backpass import {', '.join(backpass.__all__)}", "Classifier(width=3)"]
    (tmp_path / "use.py").write_text("\n".join([*lines, *(f"{model}(widht=3)" for model in models)]))
    # The libraries' own types take most of the time, and say nothing of these names.
    libraries = ",".join(f"{name}.*" for name in ("matplotlib", "narwhals", "onnx", "polars", "rich"))
    (tmp_path / "mypy.ini").write_text(f"[mypy]\n[mypy-{libraries}]\nfollow_imports = skip")
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "use.py"], capture_output=True, text=True, cwd=tmp_path
    )
    errors = [line for line in done.stdout.splitlines() if ": error: " in line]
    assert [error.split('"')[1:4:2] for error in errors] == [["widht", model] for model in models]
