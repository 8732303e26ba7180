PYTHON ?= python3
# Installed first, so that a machine with a CPU-only build of this version uses it.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: install demo test lint wheel

install: .venv/installed

demo: install
	$(BIN)/trackstress demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel: install
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)'
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
