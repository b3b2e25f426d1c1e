PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: run test check quality bench cuda lock

run: $(READY)
	@$(BIN)/tx-tui

test: $(READY)
	$(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Full-length runs and large inputs.
quality: $(READY)
	$(BIN)/pytest -m quality

bench: $(READY)
	$(BIN)/python -m benchmarks.steps

cuda: $(READY)
	$(BIN)/pytest -m cuda
	$(BIN)/python -m benchmarks.steps --device cuda

$(READY): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("tx-tui needs Python 3.11 or newer: make PYTHON=python3.12")'
	@echo "Installing into $(VENV). This happens once, and takes a few minutes."
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements.lock -e .
	@touch $@

# Pins the newest versions that pyproject.toml allows, but for torch. Its CUDA libraries differ
# from platform to platform, and torch pins them itself.
lock:
	rm -rf build/lock
	$(PYTHON) -m venv build/lock
	build/lock/bin/pip install --quiet "$$(grep '^torch==' requirements.lock)" -e '.[dev]'
	build/lock/bin/pip freeze --exclude-editable | sed 's/+.*//' \
		| awk '/^nvidia-ml-py=/ || !/^(nvidia|cuda|triton)/' > requirements.lock
	rm -rf build/lock
