# The everyday commands. CMake does the building; docs/contributing.md says more.

BUILD := build/release
ENV := build/env
PYTHON := $(ENV)/bin/python
WERROR := OFF
JOBS := $(shell getconf _NPROCESSORS_ONLN)
WITH_PROGRAMS := PATH="$(CURDIR)/$(ENV)/bin:$(CURDIR)/$(BUILD)/examples:$$PATH"
CONFIGURE := cmake -S . --log-level=WARNING
TSAN := -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS_RELEASE=-O1 -DWICK_SANITIZE=thread -DWICK_ISAS=portable

# Lets the build folders, and other checkouts, share compiled objects.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1
MAKEFLAGS += --no-print-directory

.PHONY: run library examples install checked python test test-full gpu-check bench lint format generate clean

# Builds wick, evaluates an expression on a file that it makes, and runs a program from PyTorch.
run: library
	@$(BUILD)/examples/wick-first-run $(BUILD)
	@echo
	$(BUILD)/wick eval 'sinh(sin(w)) * 0.5' w=$(BUILD)/weights.safetensors:wte.weight
	@echo
	$(BUILD)/wick inspect examples/life.pt2
	@echo
	$(BUILD)/wick run examples/life.pt2

# Where glslc cannot be installed, CMake warns and leaves Vulkan out.
library:
	@tools/install-packages build
	@tools/install-packages vulkan || true
	@$(CONFIGURE) -B $(BUILD)
	@cmake --build $(BUILD) -j $(JOBS)

examples:
	@tools/install-packages examples
	@$(MAKE) library

install: library
	cmake --install $(BUILD) $(if $(PREFIX),--prefix $(PREFIX))

# The library with its C tests, benchmarks and accuracy tool.
checked:
	@tools/install-packages build test examples vulkan lavapipe
	@$(CONFIGURE) -B $(BUILD) -DWICK_BUILD_TESTS=ON -DWICK_BUILD_TOOLS=ON -DWICK_WERROR=$(WERROR)
	@cmake --build $(BUILD) -j $(JOBS)

$(ENV)/ready: requirements-dev.txt tools/make-python-env
	tools/make-python-env $(ENV)
	@touch $@

# Installs the package, as a user would, beside PyTorch. Under the compiler's usual name, ccache
# has its kernels from the other build.
python: $(ENV)/ready
	@tools/install-packages build vulkan
	CC=$(CC) $(PYTHON) -m pip install --quiet --root-user-action=ignore --no-build-isolation -Cbuild-dir=build/wheel \
		-Ccmake.define.WICK_WERROR=$(WERROR) .

test: checked python
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	$(WITH_PROGRAMS) $(PYTHON) -m pytest -q -n $(JOBS) -m "not slow"

test-full: test
	$(WITH_PROGRAMS) $(PYTHON) -m pytest -q -n $(JOBS) -m slow
	$(BUILD)/tools/accuracy/wick-accuracy --full
	tests/cuda/check full
	tests/vulkan/check full
	$(CONFIGURE) -B build/tsan -DWICK_BUILD_TESTS=ON $(TSAN)
	cmake --build build/tsan -j $(JOBS) --target test_shared_weights
	WICK_TEST_SECONDS=60 build/tsan/tests/test_shared_weights

# Installs nothing, so that it works on a machine with no network.
gpu-check:
	@$(if $(wildcard $(PYTHON)),$(PYTHON),python3) tests/gpu_check.py $(DEVICES) \
		$(if $(LOGS),--logs "$(LOGS)")

# Run nothing else meanwhile.
bench: checked python
	$(BUILD)/bench/wick-bench-math
	$(BUILD)/bench/wick-bench-overhead
	$(BUILD)/bench/wick-bench-bandwidth
	$(BUILD)/bench/wick-bench-products
	$(BUILD)/bench/wick-bench-packing
	$(PYTHON) bench/speed.py
	PATH="$(CURDIR)/$(BUILD):$$PATH" $(PYTHON) bench/files.py --folder build
	$(PYTHON) bench/sweep.py --json build/sweep.json
	for suite in published families; do $(PYTHON) bench/models.py $$suite; done | tee build/models.txt
	$(PYTHON) bench/chart.py build/models.txt build/sweep.json docs/speed.svg
	$(PYTHON) bench/train.py
	WICK_VULKAN_SOFTWARE=1 $(PYTHON) bench/variance.py vulkan

lint: $(ENV)/ready
	@tools/install-packages build test examples lint vulkan lavapipe
	tools/lint $(ENV)

format: $(ENV)/ready
	git ls-files '*.c' '*.h' '*.cpp' '*.cuh' | xargs clang-format -i
	$(ENV)/bin/ruff format

generate:
	python3 tools/generate

clean:
	rm -rf build
