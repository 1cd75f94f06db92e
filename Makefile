# Each target sets up what it needs in .venv. The machine needs only Python 3.11 or later, git and make.
# Pass options on with ARGS, as in: make demo ARGS="--port 8500"

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt

export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: help demo test test-tools lint web bench constraints

help:
	@echo "make demo          serve the example agent"
	@echo "make test          run the tests"
	@echo "make test-tools    install what some tests skip without: models, an S3 server, npm packages"
	@echo "make lint          check format, lint, types and import rules"
	@echo "make web           build the web app again (needs Node)"
	@echo "make bench         measure Roadstead against MLflow's servers"
	@echo "make constraints   pin the dependencies again (ARGS=--upgrade for the newest)"

demo: .venv/.runtime-installed
	$(BIN)/roadstead demo $(ARGS)

# The tests start hundreds of processes, which would each compile the source if Python may not write bytecode.
test: .venv/.dev-installed
	@$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n 3 --dist loadgroup $(ARGS)

# PyTorch comes through pip, which may be set up to find a CPU build. uv would fetch gigabytes of CUDA.
test-tools: .venv/.dev-installed web/node_modules tests/snippets/node_modules
	$(BIN)/python -m pip install --quiet -c constraints.txt torch
	$(INSTALL) --editable ".[dev,local]"
	scripts/install_test_model
	scripts/install_test_s3

lint: .venv/.dev-installed
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

web: .venv/.dev-installed web/node_modules
	npm run --prefix web types
	npm run --prefix web build

bench: .venv/.dev-installed
	@$(BIN)/python -m compileall -q src
	@$(BIN)/python -m benchmarks $(ARGS)

constraints: | $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt $(ARGS)

%/node_modules: %/package-lock.json
	npm ci --prefix $*
	@touch $@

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
