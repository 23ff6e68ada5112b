PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-all lint

demo: $(VENV)/installed
	@$(BIN)/gatewright tools
	@folder=$$(mktemp -d) && cp -R examples/fifo "$$folder" && echo "Repairing a copy in $$folder/fifo" && \
	  $(BIN)/gatewright run "$$folder/fifo/harness.md"

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto --dist worksteal -q -m "not slow"

test-all: $(VENV)/installed-dev
	$(BIN)/pytest -n auto --dist worksteal -q

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e .
	@touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	@touch $@ $(VENV)/installed
