# The gpu- targets need a GPU, but for gpu-bundle. The others need only nvcc.
CUDA_BUILD ?= build/cuda
GPU_BUILD ?= build/gpu
SANITIZER ?= compute-sanitizer
# GPU_BENCH takes the options of `python -m bench.gpu --help`.
GPU_BENCH ?=
# The Python of the machine that a bundle is for.
GPU_PYTHON ?= 3.12

# The CPU's SIMD kernels play no part in these tests.
CUDA_CMAKE = cmake -S . -G Ninja --log-level=WARNING -DLANEWISE_CUDA=ON -DLANEWISE_TESTS=ON \
    -DLANEWISE_SIMD_TARGETS=none -DLANEWISE_SYSTEM_BLAS=OFF

.PHONY: cuda-configure cuda-check hip-check cuda-tidy cuda-resources gpu-programs gpu-module gpu-test gpu-bench gpu-bundle

cuda-configure: system-packages
	@scripts/install-packages libboost-context-dev hipcc libamdhip64-dev
	$(CUDA_CMAKE) -B $(CUDA_BUILD) -DLANEWISE_WERROR=ON -DCMAKE_CUDA_ARCHITECTURES=90-real \
	    -DLANEWISE_EMULATION=ON -DLANEWISE_HIP=ON

# The fuzzers' programs, which the tests find through this variable.
gpu-programs: module deps-test
	$(subst PYTHONPATH=python,PYTHONPATH=python:tests/python:tests/python/fused,$(PYTHON)) \
	    tests/cuda/write_programs.py build/programs
cuda-check gpu-test: export LANEWISE_PROGRAMS = $(CURDIR)/build/programs

cuda-check: cuda-configure gpu-programs ## compile the GPU kernels for sm_90, test them under emulation, and parse them as HIP
	cmake --build $(CUDA_BUILD) --parallel $(JOBS) --target lanewise_emulated_tests lanewise_gpu_tests \
	    lanewise_module_tests lanewise_compiler_tests lanewise_hip_syntax
	$(call one_in,6) ctest --test-dir $(CUDA_BUILD) --parallel $(JOBS) --output-on-failure --label-regex 'emulated$$'

hip-check: cuda-configure ## compile the GPU kernels for gfx90a, and test them under emulation as for AMD
	cmake --build $(CUDA_BUILD) --parallel $(JOBS) --target lanewise_emulated_amd_tests lanewise_hip \
	    lanewise_module_tests
	ctest --test-dir $(CUDA_BUILD) --parallel $(JOBS) --output-on-failure --label-regex emulated_amd

test-all: cuda-check hip-check

cuda-tidy: cuda-configure deps-lint
	mkdir -p $(CUDA_BUILD)/tidy
	$(PYTHON) scripts/emulated_commands.py $(CUDA_BUILD)/compile_commands.json \
	    > $(CUDA_BUILD)/tidy/compile_commands.json
	$(VENV)/bin/run-clang-tidy.py -quiet -hide-progress -j $(JOBS) -p $(CUDA_BUILD)/tidy \
	    -clang-tidy-binary $(VENV)/bin/clang-tidy '/(backends|tests)/cuda/'

cuda-resources: system-packages deps-bench ## print the kernels' registers, spills and occupancy
	$(CUDA_CMAKE) -B build/resources -DLANEWISE_TESTS=OFF -DCMAKE_CUDA_FLAGS=-Xptxas=-v \
	    -DCMAKE_CUDA_ARCHITECTURES='80-real;90-real'
	cmake --build build/resources --parallel $(JOBS) --clean-first --target lanewise_cuda \
	    > build/resources/ptxas.txt
	$(PYTHON) scripts/kernel_resources.py < build/resources/ptxas.txt

gpu-module: deps-gpu
	$(MAKE) configure CMAKE_FLAGS="$(CMAKE_FLAGS) -DLANEWISE_CUDA=ON"
	cmake --build $(BUILD) --parallel $(JOBS) --target _core lanewise_cuda_module

gpu-test: gpu-module gpu-programs ## on a GPU: the C++ suites, compute-sanitizer and the frameworks
	$(CUDA_CMAKE) -B $(GPU_BUILD) -DLANEWISE_GPU_TESTS=ON -DLANEWISE_SANITIZER=$(SANITIZER)
	cmake --build $(GPU_BUILD) --parallel $(JOBS) --target lanewise_gpu_tests
	ctest --test-dir $(GPU_BUILD) --parallel $(JOBS) --output-on-failure --label-regex gpu
	ctest --test-dir $(GPU_BUILD) --parallel $(JOBS) --output-on-failure --label-regex '(mem|race|sync)check'
	$(PYTHON) -c 'import torch; assert torch.cuda.is_available(), "the GPU tests would all skip"'
	XLA_PYTHON_CLIENT_PREALLOCATE=false $(PYTHON) -m pytest -m gpu -rs

gpu-bench: gpu-module deps-bench ## on a GPU: time lanewise beside PyTorch, CuPy and cuBLAS
	$(PYTHON) -m bench.gpu $(GPU_BENCH)
	$(if $(GPU_BENCH),,$(PYTHON) -m bench.gpu.fused)

BUNDLE = build/bundle/lanewise-gpu
BUNDLE_INSTALL = $(VENV)/bin/uv pip install --quiet --system-certs --python $(VENV) --only-binary :all: \
    --python-version $(GPU_PYTHON) --python-platform linux --target $(BUNDLE)/bundled/packages

# ml-dtypes comes without its NumPy, which would hide the one that the frameworks there use.
gpu-bundle: deps-build gpu-programs ## pack all that scripts/gpu-report needs on a machine with no network
	@scripts/install-packages googletest
	rm -rf $(BUNDLE) && mkdir -p $(BUNDLE)/bundled/include/xla/ffi/api
	git ls-files -z | xargs -0 cp --parents --target-directory $(BUNDLE)
	cp -r /usr/src/googletest build/programs $(BUNDLE)/bundled
	cp -r /usr/include/hwy $(BUNDLE)/bundled/include
	cp $(VENV)/lib/*/site-packages/jaxlib/include/xla/ffi/api/c_api.h $(BUNDLE)/bundled/include/xla/ffi/api
	$(BUNDLE_INSTALL) --group bundle
	$(BUNDLE_INSTALL) --no-deps ml-dtypes
	tar -czf build/lanewise-gpu.tar.gz -C build/bundle lanewise-gpu
