PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: install demo lint test test-cluster test-wheel test-slurm test-image test-lowest soak bench

install: .venv/installed

# pip rather than uv, and a pinned torch: either of the others may fetch gigabytes of CUDA.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/spgrow run studies/quickstart.toml

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# This and the next three make hosts from namespaces, which needs root. docs/clusters.md lists their packages.
test-cluster: install
	$(BIN)/pytest -m 'cluster and not slurm and not image' --numprocesses 2 --dist loadfile tests/infra

test-slurm: install
	$(BIN)/pytest -m slurm tests/infra

test-image: install
	$(BIN)/pytest -m image tests/infra

soak: install
	$(BIN)/python infra/soak.py

test-lowest:
	$(PYTHON) -m venv --clear build/lowest
	$(PYTHON) infra/lowest.py >build/lowest/constraints.txt
	build/lowest/bin/pip install --quiet --no-compile -c build/lowest/constraints.txt --editable '.[dev]'
	build/lowest/bin/pytest --numprocesses 2 --dist loadfile -W default

test-wheel: install
	$(BIN)/pytest -m wheel tests/test_wheel.py

bench: install
	$(PIP) --editable '.[bench]'
	$(BIN)/python -m benchmarks
