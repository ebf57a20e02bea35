# Everything is installed inside the checkout: the C++ toolchain in .toolchain/, and assay itself in .venv/.
PYTHON ?= python3
TOOLCHAIN := .toolchain/env/bin
VENV := .venv/bin
PEERS := benchmarks/.cache/venv/bin
NPM := PATH="$(CURDIR)/$(TOOLCHAIN):$$PATH" npm --prefix web --silent
CXX_FILES = $(shell find src worker include examples tests benchmarks/*.cpp -regex '.*\.\(c\|h\|cpp\|hpp\)')
QUICK_TESTS := bad_input cases causes ci command_line compare convert convert_precision diff dump dynamic_axes engines explain \
  failures history idle_nodes inspect nothing_hides operators opsets optimize profiles python_api sample_folders schema serve \
  sim subgraphs tensor_files values verify

export ORT_DISABLE_TELEMETRY := 1
export HF_HUB_DISABLE_TELEMETRY := 1
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: all toolchain demo check test test-tools sanitize fuzz unit quick-lint lint format docs wheel zoo bench clean
.NOTPARALLEL:

all: $(VENV)/python
	@$(PYTHON) tools/builder.py --install .venv

toolchain:
	@$(PYTHON) tools/provision.py

$(VENV)/python: | toolchain
	$(TOOLCHAIN)/python -m venv .venv
	@cd .venv/lib/python3*/site-packages && echo ../../../../python > assay.pth

.venv/dev.stamp: pyproject.toml | $(VENV)/python
	$(TOOLCHAIN)/python -m pip --python $(VENV)/python install --quiet --group dev
	@touch $@

demo: all
	@sh examples/demo.sh $(VENV)/assay

check: unit quick-lint test-tools
	$(VENV)/pytest -q --numprocesses auto $(QUICK_TESTS:%=tests/test_%.py)

test: unit lint test-tools
	$(VENV)/pytest -q --numprocesses auto

test-tools: all .venv/dev.stamp
	@$(PYTHON) tools/provision.py --tests
	@$(VENV)/python tools/browser.py

sanitize: test-tools
	$(PYTHON) tools/sanitize.py $(ARGS)

fuzz: all .venv/dev.stamp
	$(PYTHON) tools/sanitize.py --fuzz $(ARGS)

unit: all
	@$(PYTHON) tools/builder.py test_programs
	build/tests/assay_tests --gtest_brief=1

quick-lint: all .venv/dev.stamp
	$(TOOLCHAIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(VENV)/ruff check --quiet
	$(VENV)/ruff format --check --quiet

lint: quick-lint
	$(VENV)/mypy
	$(NPM) run lint
	$(VENV)/python tools/tidy.py

format: .venv/dev.stamp
	@$(TOOLCHAIN)/clang-format -i $(CXX_FILES)
	@$(VENV)/ruff check --quiet --fix-only
	@$(VENV)/ruff format --quiet
	@$(NPM) run format

docs: unit .venv/dev.stamp
	$(VENV)/python tools/operator_table.py
	$(VENV)/python tools/generate.py

wheel: .venv/dev.stamp
	$(VENV)/hatchling build --target wheel

benchmarks/.cache/peers.stamp: benchmarks/requirements.txt | toolchain
	$(TOOLCHAIN)/python -m venv benchmarks/.cache/venv
	$(PEERS)/pip install --quiet --requirement $<
	@touch $@

zoo: benchmarks/.cache/peers.stamp
	$(PEERS)/python benchmarks/zoo.py

bench: all zoo
	@$(PYTHON) tools/provision.py --tests
	@$(PYTHON) tools/builder.py reference_time timed_runtime
	@$(PEERS)/python tools/browser.py
	$(PEERS)/python benchmarks/bench.py $(BENCH)

clean:
	rm -rf build dist
