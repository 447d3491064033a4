# Every target makes its own virtual environment first. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint bench fit deploy-files

demo: $(VENV)/has-product
	@$(BIN)/steadywatch demo $(ARGS)

test: $(VENV)/has-test
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-test
	$(BIN)/python -m benchmarks $(ARGS)

fit: $(VENV)/has-product
	$(BIN)/python -m steadywatch.sim.fitting $(ARGS)

deploy-files: $(VENV)/has-test
	$(BIN)/python -m deploy.generate

$(VENV)/has-product: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	@echo "Installing into $(VENV), then compiling the detectors. This takes a minute or two, once." >&2
	@$(PYTHON) -m venv $(VENV)
	@$(INSTALL) .
	@$(BIN)/python -c 'from steadywatch.detectors.detector import warm_up; warm_up()'
	@touch $@

# One extra of pyproject.toml: test, lint or fleet.
$(VENV)/has-%: $(VENV)/has-product
	$(INSTALL) '.[$*]'
	@touch $@
