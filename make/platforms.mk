# The C++ tests with other compilers, libraries and processors than this machine's own.

.PHONY: test-platforms test-aarch64 test-windows test-libcxx

test-all: test-platforms

test-platforms: test-aarch64 test-windows test-libcxx ## the three below

# Highway's and Xbyak's headers alone. The rest of /usr/include would hide a cross compiler's own.
HEADERS = $(CURDIR)/build/headers
$(HEADERS): | system-packages
	mkdir -p $@ && ln -s /usr/include/hwy /usr/include/xbyak $@

# $(call platform_build,folder,compiler flags,CMake options,instruction set), with GoogleTest.
define platform_build
cmake -S /usr/src/googletest -B $(1)/gtest -G Ninja --log-level=WARNING -DCMAKE_CXX_FLAGS='$(2)' $(3) \
    -DCMAKE_INSTALL_PREFIX=$(CURDIR)/$(1)/prefix -DCMAKE_INSTALL_MESSAGE=NEVER
cmake --build $(1)/gtest --parallel $(JOBS) --target install
$(call checked_build,$(1),$(2),$(3) -DLANEWISE_SIMD_TARGETS=$(4) -DLANEWISE_SYSTEM_BLAS=OFF \
    -DLANEWISE_HIGHWAY_INCLUDE_DIR=$(HEADERS) -DGTest_DIR=$(CURDIR)/$(1)/prefix/lib/cmake/GTest)
endef

test-install: $(HEADERS)

test-aarch64: $(HEADERS) ## cross-compile the C++ tests, and run them on NEON under QEMU
	@scripts/install-packages g++-aarch64-linux-gnu qemu-user googletest
	$(call platform_build,build/aarch64,-Wno-psabi,--toolchain $(CURDIR)/cmake/aarch64-linux-gnu.cmake,neon)
	$(call run_emulated_tests,build/aarch64)

test-windows: export WINEPREFIX = $(CURDIR)/build/windows/wine
test-windows: export WINEDEBUG = -all
# That test's oracle is the C library in long double, and MinGW's is less accurate than lanewise.
test-windows: export GTEST_FILTER = -Elementary.IsWithinItsBound/*
test-windows: $(HEADERS) ## cross-compile the C++ tests with MinGW, and run them under Wine
	@scripts/install-packages g++-mingw-w64-x86-64-posix wine wine64 googletest
	$(call platform_build,build/windows,,--toolchain $(CURDIR)/cmake/x86_64-w64-mingw32.cmake \
	    -DLANEWISE_XBYAK_INCLUDE_DIR=$(HEADERS),avx2)
	wineboot --init
	$(call run_cpu_tests,build/windows)

test-libcxx: $(HEADERS) ## build and run the C++ tests with Clang and libc++
	@scripts/install-packages clang-$(LLVM) libc++-$(LLVM)-dev libc++abi-$(LLVM)-dev googletest
	$(call platform_build,build/libcxx,-stdlib=libc++,-DCMAKE_CXX_COMPILER=clang++-$(LLVM),$(NATIVE_TARGET))
	$(call run_cpu_tests,build/libcxx)
