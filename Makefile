PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test bench quality million workloads

demo: .venv/.product
	$(BIN)/dygrace demo --out dygrace-demo

test: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

bench: .venv/.tools
	$(BIN)/python -m benchmarks

quality million workloads: .venv/.tools
	$(BIN)/python -m benchmarks.$@

.venv/.product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.tools: .venv/.product
	$(INSTALL) --editable '.[test,bench]'
	touch $@
