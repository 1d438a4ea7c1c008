PYTHON ?= python3
BIN := .venv/bin
TRSPNC := $(BIN)/trspnc

.PHONY: demo lint test bench generated

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each set of extras, so that each is installed once.
.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -m compileall -q trspn_dsl
	touch $@

# Compile, learn from simulated records, plan, and report. The results go to out/.
demo: .venv/installed-report
	mkdir -p out
	$(TRSPNC) compile specs/vsd.dbn -o out/
	$(TRSPNC) solve specs/vsd.dbn -o out/vsd.plan
	$(TRSPNC) report specs/vsd.dbn --plan out/vsd.plan -o out/vsd.html
	$(TRSPNC) sample specs/sepsis_world.dbn --subjects 2000 --length 9 --seed 0 -o out/sepsis.csv
	$(TRSPNC) fit specs/sepsis.dbn out/sepsis.csv -o out/sepsis.yaml
	$(TRSPNC) predict specs/sepsis.dbn out/sepsis.csv --params out/sepsis.yaml -o out/predictions.csv
	$(TRSPNC) solve specs/sepsis.dbn --params out/sepsis.yaml --gap 0.01 -o out/sepsis.plan
	$(TRSPNC) report specs/sepsis.dbn --params out/sepsis.yaml --data out/sepsis.csv --plan out/sepsis.plan -o out/sepsis.html

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest -q -n 2

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks

generated: .venv/installed-test
	for spec in specs/*.dbn; do $(TRSPNC) compile $$spec || exit; done
