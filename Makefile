# The system's Python if it will do: the test cluster's users cannot run one that lives in root's home.
PYTHON ?= $(shell /usr/bin/python3 -c 'import ensurepip, sys; assert sys.version_info >= (3, 10); print(sys.executable)' 2>/dev/null || echo python3)
BIN := $(CURDIR)/.venv/bin
# The cluster tests mostly wait, so more workers than cores pay off. Each starts a cluster of its own.
WORKERS ?= 4
ROOT := $(filter 0,$(shell id -u))
# As root the tests get a pid namespace, so nothing that they start can outlive them or signal this machine.
ISOLATE := $(if $(ROOT),unshare --pid --fork --mount-proc --kill-child tini --)
export PATH := $(BIN):$(PATH)

.PHONY: quick test test-all test-guest lab lint lint-python demo bench sandbox dist

# Needs no root and installs no system package.
quick: lint-python
	$(BIN)/pytest -q -n auto -m 'not slow and not installs' tests/unit

test: .venv/test-tools
	$(MAKE) --no-print-directory --jobs 2 --output-sync lint lab
	$(BIN)/python -m compileall -q plugins
	$(ISOLATE) $(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder $(SELECTION)

test-all:
	$(MAKE) --no-print-directory test SELECTION="-m ''"
	$(MAKE) --no-print-directory test-guest

# Version 2 cgroups and NFS, on an emulated machine.
test-guest: .venv/test-tools
	$(BIN)/python -m compileall -q plugins tests
	tests/lab/guest.sh pytest tests/guest

# The classic cluster's packages, and the current cluster's image.
lab:
	$(if $(ROOT),tests/lab/install.sh && tests/lab/image.sh)

lint-python: .venv/test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy extensions/eda

lint: lint-python
	ANSIBLE_COLLECTIONS_PATH=playbooks/collections $(BIN)/ansible-lint </dev/null 2>&1

demo: .venv/product
	@tests/demo/demo.sh

bench: .venv/test-tools
	$(BIN)/python -m compileall -q plugins
	$(BIN)/python -m benchmarks $(if $(CDEL),--cdel $(CDEL)) $(ONLY)

# `make sandbox RELEASE=current` gives Debian 13, with systemd and PAM.
sandbox: .venv/product
	@LAB_RELEASE=$(RELEASE) tests/lab/sandbox.sh

dist: .venv/test-tools
	$(BIN)/ansible-galaxy collection build --force --output-path dist </dev/null
	$(BIN)/python -m build --wheel --outdir dist

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test-tools: .venv/product
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@
