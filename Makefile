PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs bench clean

demo: $(VENV)/.installed-test
	$(BIN)/mvatool train configs/quickstart.yaml
	$(BIN)/mvatool apply results/quickstart sample_data/data.root -o results/data_scores.root --force
	@echo "Plots: results/quickstart/plots/"
	@echo "Report: results/quickstart/report.html"
	@echo "Scores of the new file: results/data_scores.root"

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest --numprocesses 2

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-test
	$(BIN)/python docs/generate.py

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks --write $(ONLY)

clean:
	rm -rf $(VENV) results dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
