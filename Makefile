# Each target does all its own set-up, given Python 3.11 or later.
#
#   PYTHON=python3.13        the interpreter that a new environment is made from
#   VENV=.venv-3.13          where the environment is kept
#   TF="a/python b/python"   the TensorFlows for `bench`; others use the first, a 1.15.5
#   WORKLOADS="tiny mlp"     what `bench` or `gpu-check` runs; all by default
#   RUNNER="COMMAND"         runs whole programs for `bench`; see bench/programs.py
#   ARGS="..."               passed on to the target's command

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: test lint demo record exchange compare fuzz bench gpu-check

test: lint
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(VENV)/.installed-demo
	$(BIN)/headrace run examples/digits.py $(ARGS)

record: $(VENV)/.installed-dev
	$(BIN)/python tests/record.py $(if $(TF),--python $(firstword $(TF))) $(ARGS)

exchange: $(VENV)/.installed-dev
	@test -n "$(firstword $(TF) $(TF1_PYTHON))" || { echo 'Name TensorFlow 1.15.5: make exchange TF=PYTHON' >&2; exit 1; }
	TF1_PYTHON=$(firstword $(TF) $(TF1_PYTHON)) $(BIN)/pytest -s tests/saving/test_exchange.py tests/formats/test_exchange.py $(ARGS)

compare: $(VENV)/.installed-dev
	$(BIN)/python tests/compare.py $(if $(TF),--python $(firstword $(TF))) $(ARGS)

fuzz: $(VENV)/.installed-fuzz
	$(BIN)/python tests/fuzz.py $(ARGS)

bench: $(VENV)/.installed-dev
	$(BIN)/python bench/run.py $(WORKLOADS) $(ARGS) --tensorflow $(TF)
	$(if $(WORKLOADS),,$(BIN)/python bench/startup.py --tensorflow $(TF))
	$(if $(WORKLOADS),,$(BIN)/python bench/ops.py --tensorflow $(TF))
	$(if $(RUNNER),$(BIN)/python bench/programs.py --runner '$(RUNNER)' --tensorflow $(firstword $(TF)))

# Installs nothing, so that it needs no network: PYTHON has what the cuda and dev extras bring.
gpu-check:
	PYTHONPATH=src$${PYTHONPATH:+:$$PYTHONPATH} $(PYTHON) -m bench.gpu $(WORKLOADS) $(ARGS)

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo 'Headrace needs Python 3.11 or later. Name one: make PYTHON=python3.11' >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
