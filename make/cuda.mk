# cuda-check needs nvcc and no GPU. The two others need both.
CUDA_BUILD ?= build/cuda
GPU_BUILD ?= build/gpu
SANITIZER ?= compute-sanitizer
# GPU_BENCH takes the options of `python -m bench.gpu --help`.
GPU_BENCH ?=

# The CPU's SIMD kernels play no part in these tests.
CUDA_CMAKE = cmake -S . -G Ninja --log-level=WARNING -DLANEWISE_CUDA=ON -DLANEWISE_TESTS=ON \
    -DLANEWISE_SIMD_TARGETS=none -DLANEWISE_SYSTEM_BLAS=OFF
# Each of the sanitizer's tools slows a kernel tenfold or more, so they get every layout and
# failure, for one real and one complex type.
SANITIZED = *Layouts*_float32*:*Fail*_complex128*:Derivatives.TakeAnyStrides*_float64*

.PHONY: cuda-packages cuda-configure cuda-check cuda-tidy gpu-module gpu-test gpu-bench

cuda-packages: system-packages
	@scripts/install-packages libboost-context-dev

cuda-configure: cuda-packages
	$(CUDA_CMAKE) -B $(CUDA_BUILD) -DLANEWISE_WERROR=ON -DCMAKE_CUDA_ARCHITECTURES=90-real

cuda-check: cuda-configure ## compile the CUDA back end for sm_90, and test it under emulation
	cmake --build $(CUDA_BUILD) --parallel $(JOBS) --target lanewise_cuda_tests
	ctest --test-dir $(CUDA_BUILD) --parallel $(JOBS) --output-on-failure --label-regex emulated

# clang-tidy sees the back end as the emulation does, and one type's on-chip kernels stand for all.
cuda-tidy: cuda-configure deps-lint
	mkdir -p $(CUDA_BUILD)/tidy
	$(PYTHON) scripts/emulated_commands.py $(CUDA_BUILD)/compile_commands.json \
	    > $(CUDA_BUILD)/tidy/compile_commands.json
	$(VENV)/bin/run-clang-tidy.py -quiet -hide-progress -j $(JOBS) -p $(CUDA_BUILD)/tidy \
	    -clang-tidy-binary $(VENV)/bin/clang-tidy '/(backends|tests)/cuda/(?!kernels/on_chip_(float64|complex))'

gpu-module: cuda-packages deps-gpu
	$(MAKE) configure CMAKE_FLAGS="$(CMAKE_FLAGS) -DLANEWISE_CUDA=ON"
	cmake --build $(BUILD) --parallel $(JOBS) --target _core lanewise_cuda_module

gpu-test: gpu-module deps-test ## on a GPU: the C++ suites, compute-sanitizer and the frameworks
	$(CUDA_CMAKE) -B $(GPU_BUILD) -DLANEWISE_GPU_TESTS=ON
	cmake --build $(GPU_BUILD) --parallel $(JOBS) --target lanewise_gpu_tests
	ctest --test-dir $(GPU_BUILD) --output-on-failure --label-regex gpu
	set -e; for tool in memcheck racecheck synccheck; do for tuning in standard blocked; do \
	    LANEWISE_TUNING=$$tuning $(SANITIZER) --tool $$tool --error-exitcode 1 \
	        $(GPU_BUILD)/tests/cuda/lanewise_gpu_tests --gtest_brief=1 --gtest_filter='$(SANITIZED)'; \
	done; done
	$(PYTHON) -c 'import torch; assert torch.cuda.is_available(), "the GPU tests would all skip"'
	XLA_PYTHON_CLIENT_PREALLOCATE=false $(PYTHON) -m pytest -m gpu -rs

gpu-bench: gpu-module deps-bench ## on a GPU: time lanewise beside PyTorch, CuPy and cuBLAS
	$(PYTHON) -m bench.gpu $(GPU_BENCH)
