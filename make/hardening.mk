# The slow checks. They build at -O1, and only the instruction sets that they run.

# The one to sanitize. They are all compiled from one source.
SANITIZED_TARGET ?= $(if $(filter x86_64,$(shell uname -m)),avx2,neon)

.PHONY: sanitize sanitize-address sanitize-thread test-differential test-huge test-aarch64

test-all: sanitize test-differential test-huge test-aarch64

# $(call checked_build,folder,compiler flags,CMake options[,target])
define checked_build
cmake -S . -B $(1) -G Ninja --log-level=WARNING -DLANEWISE_TESTS=ON -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_CXX_FLAGS='-O1 $(2)' $(3)
cmake --build $(1) --parallel $(JOBS) --target $(or $(4),lanewise_tests)
endef

run_cpu_tests = ctest --test-dir $(1) --label-regex '^cpu$$' --parallel $(JOBS) --timeout 7200 \
    --output-on-failure

sanitize: sanitize-address sanitize-thread ## run the C++ tests under ASan, UBSan and TSan

# The checks that are left out keep every inlined vector in memory, and the kernels then take
# minutes each to compile.
ADDRESS_FLAGS = -g1 -fsanitize=address,undefined -fno-sanitize-recover=all \
    -fno-sanitize-address-use-after-scope -fno-sanitize=alignment,null,object-size,vptr
sanitize-address: system-packages
	$(call checked_build,build/address,$(ADDRESS_FLAGS),-DLANEWISE_SIMD_TARGETS=$(SANITIZED_TARGET))
	ASAN_OPTIONS=allocator_may_return_null=1 $(call run_cpu_tests,build/address)

sanitize-thread: system-packages
	$(call checked_build,build/thread,-g1 -fsanitize=thread,-DLANEWISE_SIMD_TARGETS=portable,\
	    lanewise_thread_tests)
	build/thread/tests/cpp/lanewise_thread_tests --gtest_brief=1

test-differential: configure ## compare a million random calls with the reference back end
	cmake --build $(BUILD) --parallel $(JOBS) --target lanewise_tests
	LANEWISE_TEST_CASES=1000000 GTEST_FILTER='Differential.*-*reference_*' \
	    $(call run_cpu_tests,$(BUILD))

test-huge: module deps-test ## run the tests that need 10 GB of memory
	$(PYTHON) -m pytest -m slow

AARCH64 = --toolchain $(CURDIR)/cmake/aarch64-linux-gnu.cmake
AARCH64_GTEST = $(CURDIR)/build/aarch64-gtest

test-aarch64: system-packages ## cross-compile the C++ tests, and run them on NEON under QEMU
	@scripts/install-packages g++-aarch64-linux-gnu qemu-user googletest
	cmake -S /usr/src/googletest -B $(AARCH64_GTEST) -G Ninja --log-level=WARNING $(AARCH64) \
	    -DCMAKE_INSTALL_PREFIX=$(AARCH64_GTEST)/prefix -DCMAKE_INSTALL_MESSAGE=NEVER
	cmake --build $(AARCH64_GTEST) --parallel $(JOBS) --target install
	$(call checked_build,build/aarch64,-Wno-psabi,$(AARCH64) -DLANEWISE_SIMD_TARGETS=neon \
	    -DLANEWISE_SYSTEM_BLAS=OFF -DGTest_DIR=$(AARCH64_GTEST)/prefix/lib/cmake/GTest)
	GTEST_FILTER='-*reference_*:*portable_*:LargeMatrices.*' $(call run_cpu_tests,build/aarch64)
