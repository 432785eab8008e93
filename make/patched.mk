.PHONY: test-patched

test-all: test-patched

# Its source distribution holds its tests.
OUTSIDE = linear_operator-0.6.1

test-patched: module deps-test ## run linear_operator's own tests under lw.patch, and time it
	$(VENV)/bin/pip download --quiet --no-deps --no-binary linear_operator --dest build/patched \
	    $(subst -,==,$(OUTSIDE))
	tar -xzf build/patched/$(OUTSIDE).tar.gz -C build/patched
	cd build/patched/$(OUTSIDE) && PYTHONPATH=$(CURDIR)/python:$(CURDIR)/tests/patched:. \
	    $(abspath $(VENV))/bin/python -m outside_library
