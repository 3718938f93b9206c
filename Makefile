PYTHON ?= python3
BIN := .venv/bin
CRONCTL := CRONCTL_STATE_DIR=examples/.cronctl/state $(BIN)/cronctl

.PHONY: demo test lint test-integration bench docs

demo: .venv/installed-base
	$(CRONCTL) validate --strict -C examples
	$(CRONCTL) apply -C examples --yes
	$(CRONCTL) run disk-space -C examples
	$(CRONCTL) list -C examples
	@echo "To keep them running: $(BIN)/cronctl serve -C examples"

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Real OpenClaw gateways, Temporal, Chromium and actionlint; see docs/contributing.md.
test-integration: .venv/installed-dev
	scripts/install-tools test
	$(BIN)/python scripts/offline.py $(BIN)/pytest -q -n 2 --dist loadgroup -m integration
	$(BIN)/pytest -q -n 2 -m packaging

bench: .venv/installed-dev .venv/installed-bench
	scripts/install-tools bench
	$(BIN)/python scripts/offline.py $(BIN)/python -m benchmarks $(ONLY)

docs: .venv/installed-dev
	$(BIN)/python -m scripts.reference

.venv/installed-%: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cronctl needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@
