# docs/install.md explains these three.
PYTHON ?= python3
TORCH_BUILD ?=
TORCH_INDEX ?=

VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
TOOLS := $(VENV)/.tools-installed
UV := build/uv/bin/uv

# The locks are complete, so pip need not resolve anything.
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-compile
# pip would byte-compile on one core, and also the libraries' tests and hundreds of unused models.
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j 0 \
	-x 'site-packages/.*/tests/|/torch/testing/_internal/|/transformers/models/(?!auto/)\w+/' \
	$(VENV)/lib || true

.PHONY: run install test check quality bench cuda lock lower-bounds

run: $(READY)
	@$(BIN)/tx-tui

install:
	@rm -f $(READY)
	@$(MAKE) --no-print-directory $(READY)

# The tests start many processes, which would each compile the same modules.
test: $(TOOLS)
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal \
		$(or $(TESTS),-m 'not quality and not slow')

check: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Full-length runs, large inputs, and more examples of each property.
quality: $(TOOLS)
	$(BIN)/pytest -m quality
	$(BIN)/pytest -m hypothesis --hypothesis-profile thorough

bench: $(TOOLS)
	$(BIN)/python -m benchmarks.steps

cuda: $(TOOLS)
	$(BIN)/pytest -m cuda
	$(BIN)/python -m benchmarks.steps --device cuda

$(READY): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("tx-tui needs Python 3.11 or newer: make PYTHON=python3.12")'
	@$(PYTHON) -c 'import os, sys; os.name == "posix" or sys.exit("On Windows, tx-tui runs inside WSL: see docs/install.md")'
	@echo "Installing into $(VENV). This happens once, and takes a few minutes."
	@test -x $(BIN)/pip || $(PYTHON) -m venv --clear $(VENV)
	@grep -v '^torch==' requirements.lock > $(VENV)/libraries.txt
	@$(INSTALL) -r $(VENV)/libraries.txt -e .
	@$(BIN)/python scripts/install_torch.py --build '$(TORCH_BUILD)' --index '$(TORCH_INDEX)'
	@$(COMPILE)
	@$(BIN)/tx-tui doctor | grep '^gpu ' || true
	@touch $@

$(TOOLS): $(READY) requirements-dev.lock
	@echo "Adding the test tools."
	@$(INSTALL) -r requirements-dev.lock
	@$(COMPILE)
	@touch $@

$(UV):
	$(PYTHON) -m venv build/uv
	build/uv/bin/pip install --quiet --disable-pip-version-check 'uv>=0.13,<1'

# One set of versions for every Python and platform. Pins that still fit pyproject.toml stay,
# unless UPGRADE=1. torch always stays, and it pins its CUDA libraries itself.
RESOLVE := $(UV) pip compile pyproject.toml --quiet --universal --fork-strategy fewest \
	--python $(PYTHON) --python-version 3.11.0 --no-header --no-annotate
lock: $(UV)
	grep '^torch==' requirements.lock > build/torch.txt
	cat $(if $(UPGRADE),build/torch.txt,requirements.lock requirements-dev.lock) > build/all.txt
	$(RESOLVE) --constraint build/torch.txt --extra dev --output-file build/all.txt
	$(RESOLVE) --constraint build/all.txt --output-file build/run.txt
	grep -vxFf build/run.txt build/all.txt > requirements-dev.lock
	awk '/^nvidia-ml-py=/ || !/^(nvidia|cuda|triton)/' build/run.txt > requirements.lock

# The tests, or only TESTS, with each library at the oldest version that pyproject.toml allows.
lower-bounds: $(UV)
	sed -nE '/^dependencies/,/^]/s/^ *"([^>]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml > build/oldest.txt
	$(UV) venv --quiet --allow-existing --python $(PYTHON) build/oldest
	$(UV) pip install --quiet --python build/oldest -r build/oldest.txt -e '.[dev]'
	PYTHONDONTWRITEBYTECODE= build/oldest/bin/pytest $(or $(TESTS),-n auto --maxprocesses 8)
