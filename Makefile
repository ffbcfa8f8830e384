# Each target sets up what it needs in .venv, once.
PYTHON ?= python3
BIN := .venv/bin
IN_VENV := PATH="$(CURDIR)/$(BIN):$$PATH"
CONFIG ?= service/tagvec.toml
# One BLAS thread per process, or they would fight over the cores.
PARALLEL_PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4

.PHONY: setup demo test test-all test-slow test-service airflow lint install

setup: .venv/vision-installed

demo: .venv/core-installed
	$(BIN)/tagvec demo

# The quick suite.
test: .venv/dev-installed
	$(PARALLEL_PYTEST) --dist worksteal -m 'not slow and not service' $(ARGS)

# All that `make test` leaves out. The cluster's tests stay together in one of the processes.
test-all: .venv/dev-installed
	$(PARALLEL_PYTEST) --dist loadgroup -m 'slow or service' $(ARGS)

test-slow: .venv/dev-installed
	$(PARALLEL_PYTEST) --dist loadgroup -m 'slow and not service' $(ARGS)

# Needs PostgreSQL, Redis and SeaweedFS; docs/explanation/architecture.md says where from.
test-service: .venv/dev-installed
	$(BIN)/pytest tests/service -m service $(ARGS)

airflow: .venv/service-installed
	@test -f "$(CONFIG)" || { echo "name a config, as in: make airflow CONFIG=my.toml"; exit 1; }
	$(BIN)/python docker/secrets
	set -a; . ./.env; $(IN_VENV) AIRFLOW_HOME="$(CURDIR)/airflow-home" TAGVEC_CONFIG="$(abspath $(CONFIG))" \
		exec docker/start standalone

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

install: .venv/dev-installed

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"tagvec needs Python 3.11 or later; name one, as in: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# The demo does without torch.
.venv/core-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[server]' \
		--config-settings editable_mode=compat
	touch $@

.venv/vision-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[server,vision]' \
		--config-settings editable_mode=compat
	touch $@ .venv/core-installed

.venv/service-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(IN_VENV) docker/install
	touch $@ .venv/core-installed .venv/vision-installed

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(IN_VENV) docker/install dev
	touch $@ .venv/core-installed .venv/vision-installed .venv/service-installed
