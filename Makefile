PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A conda environment with ROOT, which only the full tests and the benchmarks need. The tests
# hold imported models to the Reader of 6.38.
export MVATOOL_ROOT ?= $(abspath $(VENV))-root
OLDEST := $(VENV)-oldest
FUZZED := expression job_text job_keys option_string weight_file imported_model

.PHONY: demo test test-oldest fuzz lint docs bench clean

demo: $(VENV)/.installed-test
	$(BIN)/mvatool train configs/quickstart.yaml
	$(BIN)/mvatool apply results/quickstart sample_data/data.root -o results/data_scores.root --force
	@echo "Plots: results/quickstart/plots/"
	@echo "Report: results/quickstart/report.html"
	@echo "Scores of the new file: results/data_scores.root"

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest --numprocesses 2 $(ONLY)

# With the oldest version of each library that pyproject.toml admits.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet uv
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct \
		--only-binary :all: --requirements pyproject.toml --extra test --extra cluster --extra onnx
	$(OLDEST)/bin/python -m pytest --numprocesses 2 $(ONLY)

fuzz: $(VENV)/.installed-fuzz
	for target in $(or $(ONLY),$(FUZZED)); do $(BIN)/python -m tests.fuzz $$target || exit; done

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-test
	$(BIN)/python docs/generate.py

bench: $(VENV)/.installed-bench $(MVATOOL_ROOT)/bin/root
	$(BIN)/python -m benchmarks --write $(ONLY)

clean:
	rm -rf $(VENV) $(OLDEST) results dist

%/bin/root:
	micromamba create -y -q -p $* -c conda-forge root_base=6.38 python=3.14

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
