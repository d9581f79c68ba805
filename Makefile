# Each target sets up its own environment in .venv. It needs only Python 3.11 or newer.

RECENT = import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$name -c '$(RECENT)' 2>/dev/null && echo $$name && break; done)
BIN = .venv/bin
PYTEST = $(BIN)/python -m pytest -n auto --maxprocesses 8 --dist worksteal -ra
# Some of every layer, without campaigns, outside solvers, the browser or timed faults.
QUICK = tests/model tests/files tests/exports tests/adapters/test_reading.py \
	tests/polynomial/test_lifts.py tests/polynomial/test_spot_checks.py tests/service/test_sdk.py
# Those that use the most of each library.
OLDEST = tests/files tests/model/test_mesh.py tests/model/test_session.py tests/service/test_sdk.py
LOWEST = .venv/lowest

.PHONY: demo test quick lint lowest benchmarks clean
.PRECIOUS: .venv/with-%

demo: .venv/installed
	$(BIN)/romcert demo

# Property tests draw the same examples only if sets keep their order.
test quick lowest: export PYTHONHASHSEED = 0

test: .venv/with-test
	$(PYTEST)

quick: .venv/with-test
	$(PYTEST) $(QUICK)

lint: .venv/with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/mypy --strict --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

# With the oldest libraries that pyproject.toml allows.
lowest: export NUMBA_CACHE_DIR = $(abspath $(LOWEST))/compiled
lowest: .venv/with-lint
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
		--requirement pyproject.toml --extra mesh
	$(BIN)/uv pip install --quiet --python $(LOWEST) --editable . hypothesis pytest-timeout
	$(LOWEST)/bin/romcert demo --plot $(LOWEST)/demo.png
	$(LOWEST)/bin/python -m pytest -q $(OLDEST)

benchmarks: .venv/with-benchmark
	$(BIN)/python -m benchmarks

clean:
	rm -rf .venv dist .hypothesis .*_cache

$(BIN)/pip:
	$(if $(PYTHON),,$(error No Python 3.11 or newer was found. Name one: make PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@ .venv/installed
