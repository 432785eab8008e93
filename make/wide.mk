.PHONY: test-wide

test-all: test-wide

# As under QEMU, the large matrices are left out: they would take longer than all the rest.
test-wide: system-packages ## run the C++ tests at AVX-512's vector width, on any machine
	cmake -S . -B build/wide -G Ninja --log-level=WARNING -DLANEWISE_TESTS=ON \
	    -DCMAKE_CXX_FLAGS_RELEASE=-Og -DLANEWISE_SIMD_TARGETS=portable \
	    -DLANEWISE_HIGHWAY_INCLUDE_DIR=$(CURDIR)/tests/wide
	cmake --build build/wide --parallel $(JOBS) --target lanewise_tests
	GTEST_FILTER='*portable*-LargeMatrices.*' $(call run_cpu_tests,build/wide)
