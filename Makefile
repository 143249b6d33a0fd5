PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.ready
	$(BIN)/manifold-scatter demo

test: .venv/.ready
	$(BIN)/pytest -q

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.ready
	$(BIN)/pip install --quiet -c constraints.txt -e ".[bench]"

.venv/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@
