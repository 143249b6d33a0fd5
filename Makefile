PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint peers gpu

demo: .venv/.ready
	$(BIN)/manifold-scatter demo

test: .venv/.ready
	$(BIN)/pytest -q

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Installs the libraries that the scripts in benchmarks/ compare with.
peers: .venv/.ready
	$(BIN)/pip install --quiet -c constraints.txt -e ".[bench]"

# Runs in the current environment, which must have a CUDA build of torch.
gpu:
	$(PYTHON) -c "import torch; assert torch.cuda.is_available(), 'torch finds no CUDA device'"
	$(PYTHON) -m pytest -q -m cuda
	PYTHONPATH=. $(PYTHON) benchmarks/gpu.py

.venv/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@
