# The slow checks. They build at -O1, and only the instruction sets that they run.

# The one to check. They are all compiled from one source.
NATIVE_TARGET ?= $(if $(filter x86_64,$(shell uname -m)),avx2,neon)
# The version of Clang and of libc++.
LLVM ?= 19

.PHONY: sanitize sanitize-address sanitize-thread test-differential test-huge

test-all: sanitize test-differential test-huge

# $(call checked_build,folder,compiler flags,CMake options[,target])
define checked_build
cmake -S . -B $(1) -G Ninja --log-level=WARNING -DLANEWISE_TESTS=ON -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_CXX_FLAGS='-O1 $(2)' $(3)
cmake --build $(1) --parallel $(JOBS) --target $(or $(4),lanewise_tests)
endef

run_cpu_tests = ctest --test-dir $(1) --label-regex '^cpu$$' --parallel $(JOBS) --timeout 7200 \
    --output-on-failure

# Emulated vectors are slow, and the large matrices would take longer than all the rest. The short run
# also leaves out the sweeps: it has each operation's kernel for each size, and random sizes and strides.
SWEEPS = *EverySize*:*AnyStrides*:*Broadcast*:*Hard*:Rectangles.*:Widths.*:FailedDerivatives.*
SHORT_RUN = LANEWISE_SAMPLE=6 LANEWISE_TEST_CASES=2000 \
    GTEST_FILTER='*neon*:*portable*:Threads.*-LargeMatrices.*:$(SWEEPS)'
run_emulated_tests = $(if $(FULL),GTEST_FILTER='-*reference_*:LargeMatrices.*',$(SHORT_RUN)) $(run_cpu_tests)

sanitize: sanitize-address sanitize-thread ## run the C++ tests under ASan, UBSan and TSan

# With Clang, since GCC takes minutes over a kernel once every inlined vector has its own red zones.
ADDRESS_FLAGS = -g1 -fsanitize=address,undefined
sanitize-address: system-packages
	@scripts/install-packages clang-$(LLVM) libclang-rt-$(LLVM)-dev
	$(call checked_build,build/address,$(ADDRESS_FLAGS),-DCMAKE_CXX_COMPILER=clang++-$(LLVM) \
	    -DLANEWISE_SIMD_TARGETS=$(NATIVE_TARGET))
	ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=halt_on_error=1 \
	    $(call run_cpu_tests,build/address)

sanitize-thread: system-packages
	$(call checked_build,build/thread,-g1 -fsanitize=thread,-DLANEWISE_SIMD_TARGETS=portable,\
	    lanewise_thread_tests)
	build/thread/tests/cpp/lanewise_thread_tests --gtest_brief=1

test-differential: configure ## compare a million random calls with the reference back end
	cmake --build $(BUILD) --parallel $(JOBS) --target lanewise_tests
	LANEWISE_TEST_CASES=1000000 GTEST_FILTER='Differential.*-*reference_*' \
	    $(call run_cpu_tests,$(BUILD))

test-huge: module deps-test ## run the slow Python tests, of which one needs 10 GB of memory
	$(PYTHON) -m pytest -m slow --numprocesses 2 --dist loadfile
