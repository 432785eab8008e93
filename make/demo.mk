.PHONY: demo

# It compiles only this machine's instruction set. A later `make module` or `make test` keeps those
# objects and adds the others.
demo: ## filter a photograph with a 3 x 3 solve per pixel, beside NumPy
	$(MAKE) module deps-demo TESTS=OFF CMAKE_FLAGS="-DLANEWISE_HOST_ONLY=ON $(CMAKE_FLAGS)"
	$(PYTHON) examples/guided_filter.py build/guided_filter.png
