PYTHON ?= python3
BIN := .venv/bin
INSTALL = $(BIN)/python -m pip install
DEMO := runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: setup demo test types pytest

setup: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	$(INSTALL) --constraint constraints.txt --no-deps sample-factory
	touch $@

demo: setup
	$(BIN)/visforage train apples --minutes 2 --out $(DEMO)
	$(BIN)/visforage evaluate $(DEMO) --references --lives 50
	$(BIN)/visforage watch $(DEMO) --video $(DEMO)/forager.mp4 --seconds 20

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(MAKE) --jobs 2 types pytest

types: setup
	$(BIN)/mypy

pytest: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal
