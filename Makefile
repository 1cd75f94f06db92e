# Each target sets up what it needs in .venv. The machine needs only Python 3.11 or later, git and make.
# Pass options on with ARGS, as in: make demo ARGS="--port 8500"

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt

export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: help demo test test-model lint bench constraints

help:
	@echo "make demo          serve the example agent"
	@echo "make test          run the tests"
	@echo "make test-model    install the small real model that one test needs (about 1 GB)"
	@echo "make lint          check format, lint, types and import rules"
	@echo "make bench         measure Roadstead against MLflow's servers"
	@echo "make constraints   pin the dependencies again (ARGS=--upgrade for the newest)"

demo: .venv/.runtime-installed
	$(BIN)/roadstead demo $(ARGS)

test: .venv/.dev-installed
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

test-model: | $(BIN)/uv
	scripts/install_test_model

lint: .venv/.dev-installed
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev-installed
	@$(BIN)/python -m benchmarks $(ARGS)

constraints: | $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt $(ARGS)

$(BIN)/uv:
	@$(PYTHON) scripts/make_venv.py

.venv/.runtime-installed: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing Roadstead into .venv" >&2
	@$(INSTALL) --editable .
	@touch $@

.venv/.dev-installed: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing Roadstead and its development tools into .venv" >&2
	@$(INSTALL) --editable ".[dev]"
	@touch $@ .venv/.runtime-installed
