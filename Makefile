PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark scores

demo: .venv/installed
	$(BIN)/backpass train --example digits

test: .venv/installed-test
	$(BIN)/pytest -q -n 2 -rs

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-peers
	$(BIN)/python -m benchmarks --write

scores: .venv/installed-scores
	$(BIN)/python -m benchmarks.scores

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
