PYTHON ?= python3
BENCH ?= site exporter kubernetes
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# ansible-core 2.19 warns about DSA at every start.
export PYTHONWARNINGS := ignore:DSA is deprecated
PYTEST := .venv/bin/pytest --numprocesses 2 --quiet
SLOW_SCENARIOS := $(filter-out default,$(notdir $(patsubst %/,%,$(dir $(wildcard molecule/*/molecule.yml)))))

.PHONY: test test-all test-slow lint unit molecule demo bench docs setup setup-python
.NOTPARALLEL:

test: lint unit molecule

test-all: test test-slow

lint: setup-python
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --package ansible_collections.gpufleet.node.plugins
	.venv/bin/mypy tools
	.venv/bin/ansible-lint

unit: setup-python
	$(PYTEST) tests/unit

molecule: setup
	.venv/bin/molecule test

test-slow: setup
	@tools/install-packages tools/packages/*.txt
	$(PYTEST) --dist loadgroup tests/slow
	set -e; for name in $(SLOW_SCENARIOS); do .venv/bin/molecule test --scenario-name $$name; done

demo: setup
	@cd tests && ../.venv/bin/python -m demo

bench: setup
	@tools/install-packages tools/packages/*.txt
	cd tests && for name in $(BENCH); do ../.venv/bin/python -m bench.$$name || exit; done

docs: setup-python
	.venv/bin/python tools/role_readme.py

setup: setup-python
	@tools/install-packages tools/packages/hosts.txt

setup-python: .venv/requirements-dev.txt
	@tools/install-packages tools/packages/unit.txt

.venv/requirements-dev.txt: requirements-dev.txt
	@tools/install-packages tools/packages/unit.txt
	@echo "Installing Ansible and the test tools into .venv"
	@$(PYTHON) -m venv .venv
	@.venv/bin/pip install --quiet --requirement $<
	@cp $< $@
