# Any Python will do here. It only installs uv, which finds or downloads the one in .python-version.
PYTHON ?= python3
UV := build/uv/bin/uv
BIN := .venv/bin
# Where Python cannot write its own bytecode, every process would otherwise spend seconds compiling PyG.
INSTALL := $(UV) pip install --quiet --python .venv --compile-bytecode --constraint constraints.txt
RESOLVE := $(UV) pip compile --quiet --python .venv --no-header --no-annotate --upgrade pyproject.toml

.PHONY: demo install test bench quality million workloads constraints

demo: install
	$(BIN)/dygrace demo --out dygrace-demo

install: .venv/.product

test: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

bench: .venv/.tools
	$(BIN)/python -m benchmarks

quality million workloads: .venv/.tools
	$(BIN)/python -m benchmarks.$@

constraints: .venv/.python | $(UV)
	$(RESOLVE) --all-extras --output-file constraints.txt
	$(RESOLVE) --no-deps --constraint constraints.txt --output-file jobs/constraints.txt

# Made from another folder: in this one, pyenv obeys .python-version and fails if it lacks that Python.
$(UV):
	cd / && $(PYTHON) -m venv --clear "$(CURDIR)/build/uv"
	build/uv/bin/pip install --quiet --disable-pip-version-check 'uv>=0.14,<0.15'

# An environment that has the right Python stays, with whatever else was installed in it.
.venv/.python: .python-version | $(UV)
	$(BIN)/python --version 2>&1 | grep -qF "Python $$(cat $<)." || $(UV) venv --quiet --clear --seed .venv
	touch $@

.venv/.product: .venv/.python pyproject.toml constraints.txt | $(UV)
	$(INSTALL) --editable .
	touch $@

.venv/.tools: .venv/.product | $(UV)
	$(INSTALL) --editable '.[test,bench]'
	touch $@
