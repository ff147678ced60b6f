PYTHON ?= python3
BIN := .venv/bin
QUICK := $(BIN)/pytest -q -m "not engines" -n auto --maxprocesses 4

.PHONY: demo test test-all lint docs bench constraints

demo: .venv/.core
	$(BIN)/deciban train examples/tickets.csv --target team -o tickets.deciban
	$(BIN)/deciban predict tickets.deciban examples/tickets.csv --keep id -o predictions.csv
	$(BIN)/deciban predict tickets.deciban --text "I was charged twice for my seats"
	$(BIN)/deciban explain tickets.deciban --text "I was charged twice for my seats"

test: .venv/.test
	$(QUICK)

# Also needs Java, PostgreSQL and Chromium. The last line checks every index that a kernel uses.
test-all: test .venv/.engines
	$(BIN)/pytest -q -m engines
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=build/bounds DECIBAN_KERNELS=compiled \
		$(QUICK) tests/kernels tests/counts tests/estimators tests/families

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

docs: .venv/.docs
	$(BIN)/mkdocs build --strict

bench: .venv/.bench
	$(BIN)/python benchmarks/speed.py "$(or $(DATA),$(error Name the folder of data sets: make bench DATA=folder))"

# Pins what is installed. pip list prints versions only, never where they came from.
constraints:
	$(BIN)/pip list --format=freeze --exclude deciban --exclude pip --exclude setuptools > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e .
	@touch $@

.venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e ".[$*]"
	@touch $@
