# Each target does its own set-up. Those of one area are in make/<area>.mk.

VENV ?= .venv
BUILD ?= build/release
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
TESTS = ON
# Where tests repeat one another they run a sample, on this machine's instruction set. FULL=1 runs all.
FULL ?= $(filter test-all,$(MAKECMDGOALS))
HOST_ONLY = $(if $(FULL),OFF,ON)
# $(call one_in,k) before C++ tests runs one element type in k: see tests/cpp/suites/main.cc.
one_in = $(if $(FULL),,LANEWISE_SAMPLE=$(1))

# The extension module is built beside the Python sources, which makes them a working package.
# Byte code is always kept, or each process that a test starts would compile PyTorch again.
PYTHON = PYTHONPATH=python PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=$(CURDIR)/build/bytecode \
    $(VENV)/bin/python
CXX_FILES = $(shell find $(wildcard bench bindings examples include src tests) \
                -name '*.h' -o -name '*.cc' -o -name '*.cu' -o -name '*.cuh')

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help system-packages configure module test test-cpp test-python test-all lint tidy format \
    reference clean

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

system-packages:
	@scripts/install-packages
	@$(if $(filter ON,$(TESTS)),scripts/install-packages libopenblas-dev libgtest-dev libgmock-dev)

$(VENV)/bin/uv: | system-packages
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --upgrade uv

# deps-NAME installs the package's dependencies and the group NAME of pyproject.toml.
deps-%: $(VENV)/bin/uv
	$(VENV)/bin/uv pip install --system-certs --python $(VENV) -r pyproject.toml --group $*

configure: system-packages deps-build
	cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DLANEWISE_PYTHON=ON -DLANEWISE_TESTS=$(TESTS) \
	    -DLANEWISE_HOST_ONLY=$(HOST_ONLY) -DPython_EXECUTABLE=$(abspath $(VENV))/bin/python $(CMAKE_FLAGS)

module: configure ## build the Python package in place, for PYTHONPATH=python
	cmake --build $(BUILD) --parallel $(JOBS) --target _core

test: test-cpp test-python ## run the C++ and Python tests, and the examples in the docs

test-cpp: configure
	cmake --build $(BUILD) --parallel $(JOBS)
	$(call one_in,3) ctest --test-dir $(BUILD) --parallel $(JOBS) --timeout 1200 --output-on-failure

# Idle threads of PyTorch and OpenBLAS would spin on the cores that the other workers need.
test-python: module deps-test
	cmake --build $(BUILD) --parallel $(JOBS) --target lanewise_host_gpu
	OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 \
	    $(PYTHON) -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test-all: test ## also the slow checks: sanitizers, huge arrays, installing, other platforms

lint: deps-lint tidy ## run clang-format, clang-tidy, ruff and mypy
	@$(VENV)/bin/clang-format --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy --num-workers $(JOBS)

# The kernels' source is the same for every instruction set, so one is enough. Clang cannot read
# GCC's precompiled headers. Most of a short file's time goes on headers, so those are read together,
# through the build's unity files, which include sources.
tidy: deps-lint
	$(MAKE) configure BUILD=build/tidy HOST_ONLY=OFF CMAKE_FLAGS="-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON \
	    -DLANEWISE_UNITY=ON -DLANEWISE_SIMD_TARGETS=$(if $(filter x86_64,$(shell uname -m)),avx2,portable)"
	$(VENV)/bin/run-clang-tidy.py -quiet -hide-progress -j $(JOBS) -p build/tidy -checks=-bugprone-suspicious-include \
	    -clang-tidy-binary $(VENV)/bin/clang-tidy '^$(CURDIR)/(bench|bindings|src|tests)/.*\.cc$$' /Unity/

format: deps-lint ## format the sources
	@$(VENV)/bin/clang-format -i $(CXX_FILES)
	$(VENV)/bin/ruff check --select I --fix
	$(VENV)/bin/ruff format

reference: module ## write docs/reference.md from the docstrings
	$(PYTHON) scripts/write_reference.py docs/reference.md

clean: ## remove what was built, but not the virtual environment
	rm -rf build dist python/lanewise/*.so tests/python/*.so

include $(sort $(wildcard make/*.mk))
