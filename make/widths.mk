# The kernels at a vector width that `make test` does not reach on this machine.

.PHONY: test-other-width test-avx2 test-wide

test-all: test-wide

test-other-width: test-$(if $(shell grep -sw avx512bw /proc/cpuinfo),avx2,wide) ## one of the two below

# $(call width_build,folder,CMake options). All but the kernels comes from ccache.
define width_build
cmake -S . -B $(1) -G Ninja --log-level=WARNING -DLANEWISE_TESTS=ON $(CMAKE_FLAGS) $(2)
cmake --build $(1) --parallel $(JOBS) --target lanewise_tests
endef

test-avx2: system-packages ## run the C++ tests on the AVX2 kernels
	$(call width_build,build/avx2,-DLANEWISE_SIMD_TARGETS=avx2)
	$(call one_in,3) GTEST_FILTER='*avx2*-LargeMatrices.*' $(call run_cpu_tests,build/avx2)

test-wide: system-packages ## run the C++ tests at AVX-512's vector width, on any machine
	$(call width_build,build/wide,-DLANEWISE_SIMD_TARGETS=portable -DLANEWISE_KERNEL_OPTIONS=-Og \
	    -DLANEWISE_HIGHWAY_INCLUDE_DIR=$(CURDIR)/tests/wide)
	$(call run_emulated_tests,build/wide)
