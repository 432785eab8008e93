.PHONY: demo

demo: ## a solve and an eigenproblem at each pixel of a photograph, and a stability chart, beside NumPy
	$(MAKE) module deps-demo TESTS=OFF
	$(PYTHON) examples/guided_filter.py build/guided_filter.png
	$(PYTHON) examples/structure_tensor.py build/structure_tensor.png
	$(PYTHON) examples/stability_chart.py build/stability_chart.png
