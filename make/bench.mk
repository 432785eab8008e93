# BENCH takes the options of `python -m bench --help`, as in: make bench BENCH="--suite forward"
BENCH ?=

.PHONY: bench bench-cpp bench-docs test-rivals

# So that `--avx2` and LANEWISE_BACKEND can choose.
bench bench-cpp: HOST_ONLY = OFF

# Dr.Jit loads the system's LLVM.
bench: module deps-bench deps-rivals ## time lanewise beside its peers and, without BENCH, write docs/performance.md
	@scripts/install-packages libllvm$(LLVM)
	$(PYTHON) -m bench $(or $(BENCH),--no-plot)
	$(if $(BENCH),,$(MAKE) bench-cpp bench-docs)

test-all: test-rivals

# The benchmark fails on a wrong result.
test-rivals: ## check the benchmark's programs in Dr.Jit and Numba
	$(MAKE) bench BENCH="--suite fused-rivals loops --no-plot --output build/bench/rivals.json"

# MKL joins the peers if it is installed, on the system or by: .venv/bin/uv pip install mkl-devel
bench-cpp: module ## time the C++ library on one thread beside Eigen, OpenBLAS, libxsmm and MKL
	@scripts/install-packages libbenchmark-dev libeigen3-dev libxsmm-dev
	cmake -S . -B $(BUILD) -DLANEWISE_BENCH=ON -DCMAKE_PREFIX_PATH=$(abspath $(VENV))
	cmake --build $(BUILD) --parallel $(JOBS) --target lanewise_bench
	@mkdir -p build/bench
	env -u OPENBLAS_CORETYPE OPENBLAS_NUM_THREADS=1 MKL_THREADING_LAYER=SEQUENTIAL $(BUILD)/bench/cpp/lanewise_bench \
	    --benchmark_min_time=0.02 --benchmark_repetitions=5 --benchmark_report_aggregates_only \
	    --benchmark_enable_random_interleaving --benchmark_out=build/bench/cpp.json $(BENCH)

bench-docs: deps-bench
	$(PYTHON) -m bench --load build/bench/results.json --cpp build/bench/cpp.json \
	    --output docs/performance.json --page docs/performance.md
