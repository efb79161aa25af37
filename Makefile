PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo docs test test-oldest lint install clean

demo: install
	$(BIN)/eqtlnet demo --out demo

docs: install
	$(BIN)/python docs/make_tables.py

test: .venv/.test
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

# The same tests, with the oldest release of each dependency that pyproject.toml allows.
test-oldest: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/oldest
	$(BIN)/uv pip compile --quiet --python build/oldest --resolution lowest-direct pyproject.toml -o build/oldest/pins.txt
	$(BIN)/uv pip install --quiet --python build/oldest --constraint build/oldest/pins.txt ".[test]"
	build/oldest/bin/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src

install: .venv/.installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.test .venv/.lint: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

clean:
	rm -rf .venv demo build dist
