PYTHON ?= python3
BIN := .venv/bin

.PHONY: test lint demo bench generated

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each set of extras, so that each is installed once.
.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest -q -n 2
