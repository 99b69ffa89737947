PYTHON ?= python3
BIN := .venv/bin
# More workers than two cores, because the end-to-end tests often wait.
# They come first in the folders' order, which leaves the quick tests to fill the end.
PYTEST := $(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder

.PHONY: setup campaign campaign-operator campaign-operator-current bench test test-scale lint demo test-current test-provider test-live

# .venv/ with the package, the sandbox and the test tools.
setup: .venv/.has-test

test: setup
	$(BIN)/python -m steady_gke.sandbox.toolchain
	$(PYTEST) $(ARGS)

# What is too long for `make test`: large fleets, each kill on its own, and the manual's commands and snippets.
test-scale: setup
	$(BIN)/pytest -m slow -rP $(ARGS)

bench: setup
	PYTHONPATH=tests $(BIN)/python -m bench $(ARGS)

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tools/input_reference.py --check

# `make demo FAULT=quota` shows a failure, then the rerun that mends it.
demo: setup
	@PATH="$$PWD/$(BIN):$$PATH" sh tools/demo.sh "$$FAULT"

# 10,000 fault schedules on a fake clock. ARGS='--cli' plays 100 under the real CLI; ARGS='--seed N' replays one.
campaign: setup
	PYTHONPATH=tests $(BIN)/python -m campaign $(ARGS)

# 150 schedules of an operator's actions under the real CLI. ARGS='--seed N' replays one.
campaign-operator: setup
	PYTHONPATH=tests $(BIN)/python -m operator_campaign $(ARGS)

campaign-operator-current: setup
	PYTHONPATH=tests $(BIN)/python tools/current_pulumi.py $(BIN)/python -m operator_campaign $(ARGS)

# The end-to-end tests on a current Pulumi CLI, with the real Kubernetes plugin.
test-current: setup
	$(BIN)/python tools/current_pulumi.py $(PYTEST) $(or $(ARGS),tests/e2e)

# The tests marked `gcp_plugin`, with Terraform's google provider behind the sandbox's gcp plugin.
test-provider: setup
	$(BIN)/python tools/google_provider.py $(PYTEST) -m gcp_plugin $(ARGS)

# One small cluster in a real Google project, which costs money. docs/assumptions.md has the variables.
test-live: setup
	@$(BIN)/python tests/live/smoke.py

.venv/.has-lint: .venv/.has-test

.venv/.has-test .venv/.has-lint: .venv/.has-%: pyproject.toml
	$(PYTHON) tools/make_venv.py $*
	@touch $@
