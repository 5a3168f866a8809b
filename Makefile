PYTHON ?= python3
BIN := .venv/bin
CORES ?= $(shell getconf _NPROCESSORS_ONLN)
# The tests start hundreds of processes, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-oldest lint bench

demo: .venv/installed
	$(BIN)/logbridge import --to tensorboard examples/logs
	@echo "To view them from this folder, run: $(BIN)/tensorboard --logdir tb_logs"

test: .venv/installed-dev
	$(BIN)/pytest -q -n $(CORES) --dist worksteal -m 'not slow and not optin'

# Many of these wait for a server or a rate limit, so there are more workers than cores.
test-slow: .venv/installed-dev
	$(BIN)/pytest -q -n $$(($(CORES) + 1)) --dist worksteal -m 'slow and not optin'

test-oldest: .venv-oldest/installed .venv-oldest-wandb/installed
	.venv-oldest/bin/pytest -q -n auto tests/core tests/plugins tests/promises tests/remote
	.venv-oldest-wandb/bin/pytest -q -n auto tests/plugins/wandb

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/installed-dev
	$(BIN)/python benchmarks/$(or $(ONLY),wide).py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[dev]'
	touch .venv/installed $@

.venv-oldest/installed: pyproject.toml tests/oldest.txt
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet --requirement tests/oldest.txt --editable '.[all]'
	touch $@

# The oldest wandb that uploads needs a newer protobuf than the other floors do.
.venv-oldest-wandb/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest-wandb
	.venv-oldest-wandb/bin/python -m pip install --quiet wandb==0.31.0 mlflow tensorboardX pytest-xdist --editable .
	touch $@
