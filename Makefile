PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo
COMPOSE := build/compose

.PHONY: demo test lint bench cluster-up cluster-down compose-tool clean

demo: .venv/has-hivemix
	$(BIN)/python examples/click_log.py $(DEMO) --rows 100000
	$(BIN)/hivemix train $(DEMO)/train.csv --label click --out $(DEMO)/model.parquet
	$(BIN)/hivemix evaluate $(DEMO)/model.parquet $(DEMO)/test.csv

test: lint compose-tool
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(ARGS)

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-tools
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ARGS)

cluster-up:
	$(PYTHON) -m cluster up $(ARGS)

cluster-down:
	$(PYTHON) -m cluster down

# A test validates docker-compose.yml. It skips, outside CI, if this finds no way to get the tool.
compose-tool:
	@if ! docker compose version >/dev/null 2>&1 && ! command -v docker-compose >/dev/null \
		&& ! test -x $(COMPOSE)/bin/docker-compose && command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix $(CURDIR)/$(COMPOSE) \
			--override-channels --channel conda-forge docker-compose; \
	fi

clean: cluster-down
	rm -rf .venv build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-hivemix: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-tools: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
