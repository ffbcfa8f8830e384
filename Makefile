# Each target sets up what it needs in .venv, once.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt

.PHONY: demo test lint install

demo: .venv/core-installed
	$(BIN)/tagvec demo

test: .venv/dev-installed
	$(BIN)/pytest $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/dev-installed

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"tagvec needs Python 3.11 or later; name one, as in: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# The demo does without the extras, one of which needs a C++ compiler.
.venv/core-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/core-installed
