PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo
COMPOSE := build/compose
TORCH := build/torch
sysconfig = $$($(BIN)/python -c "import sysconfig; print(sysconfig.$(1))")
# Torch has a Python of its own, which borrows every other package from .venv. So the main suite
# sees what users without torch see. The wheels there must share the C++ library of conda's torch.
WITH_TORCH = PYTHONPATH="$(CURDIR):$(call sysconfig,get_path('platlib'))" \
	LD_LIBRARY_PATH="$(CURDIR)/$(TORCH)/lib$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" $(TORCH)/bin/python

.PHONY: demo test test-nets test-browser fuzz faults lint bench bench-stacking bench-prices bench-table cluster-up cluster-down compose-tool clean

demo: .venv/has-hivemix
	$(BIN)/python examples/click_log.py $(DEMO) --rows 100000
	$(BIN)/hivemix train $(DEMO)/train.csv --label click --out $(DEMO)/model.parquet
	$(BIN)/hivemix evaluate $(DEMO)/model.parquet $(DEMO)/test.csv

test: lint compose-tool test-nets
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --ignore tests/nets --ignore tests/faults \
		--ignore tests/browser $(ARGS)

test-nets: .venv/has-tools $(TORCH)/has-torch
	$(WITH_TORCH) -m pytest --numprocesses 2 tests/nets

# Needs Chromium on PATH.
test-browser: .venv/has-tools
	$(BIN)/pip install --quiet --editable ".[browser]"
	$(BIN)/pytest tests/browser $(ARGS)

# Each property test of a parser, on EXAMPLES new inputs, with every array access checked.
fuzz: .venv/has-tools
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -m hypothesis --hypothesis-profile long --timeout 0 tests/fuzz \
		tests/test_parsers.py tests/test_wire.py tests/test_mhash.py tests/test_sgd_script.py $(ARGS)

faults: .venv/has-tools
	$(BIN)/pytest -rP tests/faults $(ARGS)

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-tools
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ARGS)

bench-stacking: .venv/has-tools $(TORCH)/has-torch
	$(WITH_TORCH) -m benchmarks.stacking $(ARGS)

bench-prices: .venv/has-tools $(TORCH)/has-torch
	$(WITH_TORCH) -m benchmarks.prices $(ARGS)

# Needs liblinear-train on PATH.
bench-table: .venv/has-tools $(TORCH)/has-torch
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks.table $(ARGS)
	$(WITH_TORCH) -m benchmarks.table $(ARGS) --only nets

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

# PyPI's torch for Linux brings 5 GB of CUDA, so conda-forge's is taken where it can be.
$(TORCH)/has-torch: | $(BIN)/python
	rm -rf $(TORCH)
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix "$(CURDIR)/$(TORCH)" --override-channels \
			--channel conda-forge "python=$(call sysconfig,get_python_version())" pytorch-cpu; \
	else \
		$(BIN)/python -m venv $(TORCH) && $(TORCH)/bin/pip install --quiet torch; \
	fi
	touch $@
