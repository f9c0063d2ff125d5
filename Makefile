# Short names for the usual work; CMake does the building. On Debian and Ubuntu each target installs the packages
# that it needs. Elsewhere it names what is missing.
BUILD ?= build
VENV ?= .venv
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=

PYTHON := $(VENV)/bin/python
GENERATOR = $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja)
# Under sudo the user still does the building, or $(BUILD) would be left with files that only root can change.
AS_OWNER = $(if $(filter $(shell stat -c %U .),$(SUDO_USER)),sudo -H -u $(SUDO_USER))

.PHONY: all cuda demo test test-python test-install wheel deb lint format installable install clean configure
.NOTPARALLEL:

all: configure
	cmake --build $(BUILD) --parallel $(JOBS) --target pellucid_program

cuda: all
	cmake --build $(BUILD) --parallel $(JOBS) --target cuda

configure:
	@scripts/setup build
	@scripts/setup codecs || echo "Going on without HEIC and AVIF."
	cmake -S . -B $(BUILD) $(GENERATOR) --log-level=WARNING $(CMAKE_FLAGS)

demo: all
	@scripts/setup demo
	demo/run $(BUILD)/pellucid $(BUILD)/demo

test: configure $(VENV)/ready
	@scripts/setup test
	cmake --build $(BUILD) --parallel $(JOBS)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error
	PELLUCID_PROGRAM=$(abspath $(BUILD))/pellucid $(PYTHON) -m pytest -q -rs -n $(JOBS) tests/cli

# The Python package, its examples and training. This brings PyTorch into the environment.
test-python: all $(VENV)/ready-for-python
	SKBUILD_BUILD_DIR=$(BUILD)-python $(PYTHON) -m pip install --quiet --disable-pip-version-check .
	PELLUCID_PROGRAM=$(abspath $(BUILD))/pellucid OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
		$(PYTHON) -m pytest -q -rs -n $(JOBS) tests/python tests/train

# Every way of installing, each in a clean place.
test-install: installable wheel
	@scripts/setup package
	tests/install/c $(BUILD)
	PATH=$(abspath $(VENV))/bin:$$PATH tests/install/python dist

wheel: $(VENV)/ready
	@scripts/setup build
	rm -f dist/pellucid-*
	PATH=$(abspath $(VENV))/bin:$$PATH scripts/wheel dist

lint: configure $(VENV)/ready
	@scripts/setup lint
	scripts/lint $(BUILD) $(VENV) $(JOBS)

format: $(VENV)/ready
	$(VENV)/bin/clang-format -i $$(git ls-files '*.c' '*.h' '*.cu')
	$(VENV)/bin/ruff format

# `sudo make install` leaves a manifest that the next installation could not overwrite.
installable: configure
	@rm -f $(BUILD)/install_manifest.txt
	cmake --build $(BUILD) --parallel $(JOBS) --target installable

# Without ldconfig, programs would not find the new library in /usr/local/lib.
install:
	@$(AS_OWNER) $(MAKE) --no-print-directory installable $(MAKEOVERRIDES)
	cmake --install $(BUILD) $(if $(PREFIX),--prefix $(PREFIX))
	@if [ "$$(id -u)" = 0 ] && [ -z "$(DESTDIR)" ] && [ -w /etc ]; then PATH=$$PATH:/sbin ldconfig; fi

deb: installable
	@scripts/setup package
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/deb
	mkdir -p dist && mv $(BUILD)/deb/*.deb dist

clean:
	rm -rf $(BUILD) $(BUILD)-python

$(VENV)/ready: tests/requirements.txt
	@scripts/setup python
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

$(VENV)/ready-for-python: tests/python/requirements.txt $(VENV)/ready
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	@touch $@
