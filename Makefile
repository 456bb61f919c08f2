PYTHON ?= python3
BENCH ?= site exporter health kubernetes window window_slurm
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# ansible-core 2.19 warns about DSA at every start.
export PYTHONWARNINGS := ignore:DSA is deprecated
PYTEST := .venv/bin/pytest --quiet

.PHONY: test test-all test-slow test-image lint unit molecule demo demo-roll bench docs setup setup-python
.NOTPARALLEL:

test: lint unit molecule

test-all: test test-slow

lint: setup-python
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --package ansible_collections.gpufleet.node.plugins
	.venv/bin/mypy tools
	PYTHONPATH=.collections .venv/bin/lint-imports --no-cache
	.venv/bin/antsibull-changelog lint-changelog-yaml --strict changelogs/changelog.yaml
	.venv/bin/ansible-lint

unit: setup-python
	$(PYTEST) --numprocesses 2 --timeout 180 tests/unit

molecule: setup
	.venv/bin/molecule test

# Three workers keep two cores busy, as a third of the time goes in waiting for daemons.
# On a broken shared host each test may wait for minutes, so a few failures end the run.
test-slow: setup
	@tools/install-packages tools/packages/*.txt
	$(PYTEST) --numprocesses 3 --dist loadgroup --no-loadscope-reorder --durations 20 --maxfail 3 tests/slow

# The main job on a public image, in place of the test host LIKE: debian12 or el9.
test-image: setup
	@tools/install-packages tools/packages/rocm.txt
	podman --runtime runc build --build-arg BASE=$(BASE) --tag localhost/gpufleet-public tests/rig
	GPUFLEET_IMAGE_DEBIAN12=localhost/gpufleet-public GPUFLEET_IMAGE_EL9=localhost/gpufleet-public \
		.venv/bin/pytest 'tests/slow/rocm/test_adoption.py::test_the_main_job_takes_over_from_amds_steps[$(LIKE)]'

demo: setup
	@cd tests && ../.venv/bin/python -m demo

demo-roll: setup
	@cd tests && ../.venv/bin/python -m demo.roll

bench: setup
	@tools/install-packages tools/packages/*.txt
	cd tests && for name in $(BENCH); do ../.venv/bin/python -m bench.$$name || exit; done

docs: setup-python
	PYTHONPATH=.collections .venv/bin/python tools/role_readme.py
	.venv/bin/antsibull-changelog generate
	@# It escapes all punctuation, which makes the file hard to read in a terminal.
	sed -i -E 's/\\(.)/\1/g; s|</?code>|`|g' CHANGELOG.md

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
