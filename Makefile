PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: install demo test lint

install: $(VENV)/.all

demo: $(VENV)/.elastic
	$(BIN)/asrbench run suites/demo.yaml

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.elastic: EXTRAS := elastic
$(VENV)/.all: EXTRAS := all
$(VENV)/.dev: EXTRAS := all,dev
$(VENV)/.elastic $(VENV)/.all $(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]"
	touch $@
