# Needs only Python 3.15+ and make. Choose an interpreter with `make PYTHON=python3.15 ...`,
# and pass options on with `make test ARGS="-k markov"`.
PYTHON ?= python3
ARGS ?=

BIN := .venv/bin
INSTALLED := .venv/.installed
UV_HOME := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/touchline/uv
# uv links torch's gigabytes from its cache, where pip would copy them into every checkout.
UV := $(or $(shell command -v uv),$(UV_HOME)/bin/uv)

.PHONY: demo test slow chaos lint bench services services-down install compiled

demo: install
	@$(BIN)/touchline demo $(ARGS)

test: compiled
	$(BIN)/pytest -n 2 --dist worksteal -m "not chaos and not slow" $(ARGS)

slow: compiled
	$(BIN)/pytest -n 2 --dist worksteal -m "slow and not chaos" $(ARGS)

# One at a time: these tests start servers of their own and depend on timeouts.
chaos: compiled
	$(BIN)/pytest -m chaos $(ARGS)

# Tests start hundreds of processes, which should not each compile the code again.
compiled: install
	@$(BIN)/python -m compileall -q cli models offline streamer
	@$(BIN)/python -m touchline.streamer.engine.warming

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy -p touchline $(addprefix -p ,$(wildcard scripts benchmarks))
	$(BIN)/lint-imports
	$(BIN)/deno lint --quiet
	$(BIN)/deno fmt --quiet --check

bench: install
	@$(BIN)/python -m benchmarks $(ARGS)

services: install
	@$(BIN)/python -m scripts.services up

services-down: install
	@$(BIN)/python -m scripts.services down

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null || { \
		echo "Touchline needs Python 3.15 or newer, but '$(PYTHON) --version' says:" \
			"$$($(PYTHON) --version 2>&1)"; \
		echo "Name a newer one, as in: make PYTHON=python3.15 $(MAKECMDGOALS)"; exit 1; } >&2
	@test -x "$(UV)" || $(PYTHON) -m pip install --quiet --upgrade --target "$(UV_HOME)" uv || \
		{ $(PYTHON) -m venv "$(UV_HOME)" && "$(UV_HOME)/bin/pip" install --quiet uv; }
	@test -x $(BIN)/python || \
		"$(UV)" venv --allow-existing --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')" .venv
	@"$(UV)" pip install --compile-bytecode --python $(BIN)/python --editable ".[avro,faust,postgres]" --group dev
	@touch $@
