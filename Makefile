PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

# The tools of development are installed without bytecode, most of which would never be used.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo serve kernels test lint bench soak pins

install: .venv/.installed

demo: install
	$(BIN)/steadyplant demo

serve: install
	$(BIN)/steadyplant serve

# Compiled once here, and not by each of the processes that the tests start.
kernels: install
	$(BIN)/python -c 'import steadyplant_worker.preload'

# More processes than cores, since the tests of faults mostly wait.
test: .venv/.installed-test kernels
	$(BIN)/pytest --numprocesses 3

lint: .venv/.installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

# DATA names a folder of public logs, and ONLY some of the benchmarks: see docs/benchmarks.md.
bench: .venv/.installed-bench kernels $(if $(DATA),.venv/jax-sysid/.installed)
	$(BIN)/python -m benchmarks $(if $(DATA),--data '$(DATA)') $(if $(ONLY),--only $(ONLY))

soak: .venv/.installed-test
	$(BIN)/python -m benchmarks.soak

# The versions that the Docker image installs: those that pip chooses today. Run the tests on them.
pins:
	$(PYTHON) -m venv --clear .venv/pins
	.venv/pins/bin/pip install --quiet '.[fmu]'
	.venv/pins/bin/pip freeze --exclude steadyplant > docker-constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@$(BIN)/python -m compileall -q app cli migrations steadyplant worker
	@touch $@

# With one of the extras: test or bench.
.venv/.installed-%: .venv/.installed
	$(INSTALL) --no-compile --editable '.[$*]'
	@touch $@

# This peer pins an old JAX and NumPy, so it has an environment of its own.
.venv/jax-sysid/.installed: | $(BIN)/pip
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet jax-sysid
	@touch $@
