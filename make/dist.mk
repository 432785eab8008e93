.PHONY: dist test-install test-newest

# On a machine with a GPU the wheel has its back end. The vendor's libraries, a gigabyte of them, stay
# out: the process must share them with the frameworks.
GPU_LIBRARIES = cudart cublas cublasLt cusolver cusparse nvJitLink amdhip64

# The wheel is built from the sdist, which shows that the sdist is complete.
dist: system-packages deps-dist ## build an sdist and a self-contained wheel into dist/
	rm -rf dist build/unrepaired
	LANEWISE_JAX=1 CMAKE_ARGS="$(CMAKE_FLAGS)" $(VENV)/bin/uv build --system-certs --python $(VENV) --out-dir build/unrepaired
	PATH="$(abspath $(VENV))/bin:$$PATH" auditwheel repair $(GPU_LIBRARIES:%=--exclude 'lib%.so*') \
	    --wheel-dir dist build/unrepaired/*.whl
	cp build/unrepaired/*.tar.gz dist

test-all: test-install test-newest

# It needs micromamba on the PATH, for the newest Highway and Xbyak and other Pythons from conda-forge.
test-install: dist ## install every way there is, and build with other tools and for other systems
	@scripts/install-packages clang g++-mingw-w64-x86-64-posix git libeigen3-dev qemu-user
	CMAKE_ARGS="$(CMAKE_FLAGS)" $(VENV)/bin/python -m pytest tests/install

# Debian's Python is too old for the latest NumPy and SciPy. This is the newest that Paddle supports.
test-newest: ## run the Python tests with the latest NumPy and SciPy
	micromamba create --yes --quiet --prefix $(CURDIR)/build/newest/python --channel conda-forge python=3.13
	PATH="$(CURDIR)/build/newest/python/bin:$$PATH" $(MAKE) test-python VENV=build/newest/venv BUILD=build/newest/release
