# Short names for the usual work; CMake does the building. On Debian and Ubuntu each target installs the packages
# that it needs. Elsewhere it names what is missing.
BUILD ?= build
VENV ?= .venv
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=

PYTHON := $(VENV)/bin/python
GENERATOR = $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja)

.PHONY: all demo test lint format install clean configure
.NOTPARALLEL:

all: configure
	cmake --build $(BUILD) --parallel $(JOBS) --target pellucid_program

configure:
	@scripts/setup build
	cmake -S . -B $(BUILD) $(GENERATOR) --log-level=WARNING $(CMAKE_FLAGS)

demo: all
	@scripts/setup demo
	demo/run $(BUILD)/pellucid $(BUILD)/demo

test: configure $(VENV)/ready
	@scripts/setup test
	cmake --build $(BUILD) --parallel $(JOBS)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error
	PELLUCID_PROGRAM=$(abspath $(BUILD))/pellucid $(PYTHON) -m pytest -q -rs -n $(JOBS) tests/cli

lint: configure $(VENV)/ready
	@scripts/setup lint
	scripts/lint $(BUILD) $(VENV) $(JOBS)

format: $(VENV)/ready
	$(VENV)/bin/clang-format -i $$(git ls-files '*.c' '*.h' '*.cu')
	$(VENV)/bin/ruff format

install: configure
	cmake --build $(BUILD) --parallel $(JOBS)
	cmake --install $(BUILD) $(if $(PREFIX),--prefix $(PREFIX))

clean:
	rm -rf $(BUILD)

$(VENV)/ready: tests/requirements.txt
	@scripts/setup python
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@
