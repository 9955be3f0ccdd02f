PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := .venv/ready
# Most tests wait on a child process, so there are more workers than cores.
PYTEST := $(BIN)/python -m pytest -q -n 4 --dist worksteal
# The tests start hundreds of Python processes; each would otherwise compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test test-slow blind lint format spec interop windows bench fuzz

setup: $(READY)

$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation -e .
	touch $@

demo: $(READY)
	@cd examples/typescript && npm ci --silent && npm run --silent build
	@$(BIN)/python examples/demo.py

test: $(READY)
	$(PYTEST)

test-slow: $(READY)
	$(PYTEST) -m "slow and not interop"

blind: $(READY)
	$(BIN)/python -m tests.blind $(BLIND)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

spec: $(READY)
	$(BIN)/python -m tests.spec.generated_files

INTEROP ?= interop and not windows
interop: $(READY)
	$(BIN)/python -m pytest -q -m "$(INTEROP)"

windows: $(READY)
	$(BIN)/python -m pytest -q -m interop tests/interop/windows

bench: $(READY)
	$(BIN)/python -m tests.benchmarks

fuzz: $(READY)
	$(BIN)/python -m pip install --quiet -r fuzz/requirements.txt
	$(BIN)/python -m fuzz $(FUZZ)
