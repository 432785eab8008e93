.PHONY: demo

# It compiles only this machine's instruction set. A later `make module` or `make test` keeps those
# objects and adds the others.
demo: ## a solve and an eigenproblem at each pixel of a photograph, beside NumPy
	$(MAKE) module deps-demo TESTS=OFF CMAKE_FLAGS="-DLANEWISE_HOST_ONLY=ON $(CMAKE_FLAGS)"
	$(PYTHON) examples/guided_filter.py build/guided_filter.png
	$(PYTHON) examples/structure_tensor.py build/structure_tensor.png
