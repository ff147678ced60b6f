PYTHON ?= python3
BIN := .venv/bin
QUICK := $(BIN)/pytest -q -m "not engines" -n auto --maxprocesses 4
KERNELS := setup.py $(wildcard src/deciban/kernels/*.p[xy][dx] src/deciban/kernels/*/*.p[xy][dx])
SANITIZER = $(shell $(CC) -print-file-name=libasan.so) $(shell $(CC) -print-file-name=libstdc++.so.6)

.PHONY: demo test test-checked test-all lint docs bench constraints

demo: .venv/.core
	$(BIN)/deciban train examples/tickets.csv --target team -o tickets.deciban
	$(BIN)/deciban predict tickets.deciban examples/tickets.csv --keep id -o predictions.csv
	$(BIN)/deciban predict tickets.deciban --text "I was charged twice for my seats"
	$(BIN)/deciban explain tickets.deciban --text "I was charged twice for my seats"

test: .venv/.test
	$(QUICK)

# Builds the kernels again, with every index checked and under AddressSanitizer. Needs gcc.
test-checked: .venv/.test
	DECIBAN_CHECKED=1 $(BIN)/pip install -q --no-deps --upgrade --target build/checked/site .
	DECIBAN_CHECKED=1 PYTHONPATH=$(CURDIR)/build/checked/site PYTHONMALLOC=malloc \
		LD_PRELOAD="$(SANITIZER)" ASAN_OPTIONS=detect_leaks=0 \
		$(QUICK) --capture=sys -W error::pytest.PytestUnraisableExceptionWarning \
		tests/kernels tests/counts tests/families tests/views

# Also needs Java, PostgreSQL and browsers.
test-all: test test-checked .venv/.engines
	$(BIN)/pytest -q -m engines

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

docs: .venv/.docs
	$(BIN)/python docs/build.py

bench: .venv/.bench
	$(BIN)/python benchmarks/speed.py "$(or $(DATA),$(error Name the folder of data sets: make bench DATA=folder))"

# Pins what is installed. pip list prints versions only, never where they came from.
constraints:
	$(BIN)/pip list --format=freeze --exclude deciban --exclude pip --exclude setuptools > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt $(KERNELS) | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e .
	$(BIN)/python -m compileall -q src
	@touch $@

# By name, pip adds an extra to the installed copy. By path, it would compile the kernels again.
.venv/.%: .venv/.core
	$(BIN)/pip show -q deciban
	$(BIN)/pip install -q -c constraints.txt "deciban[$*]"
	@touch $@
