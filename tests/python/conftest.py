import os

import pytest
from hypothesis import HealthCheck, settings

import lanewise as lw

os.environ.setdefault("LANEWISE_CACHE_DIR", "")  # tests leave no kernels in the user's cache

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(params=lw.available_backends())
def backend(request):
    """Runs a test on each back end that the CPU has."""
    before = lw.get_backend()
    lw.set_backend(request.param)
    yield request.param
    lw.set_backend(before)


@pytest.fixture
def set_threads():
    """`lw.set_num_threads`, undone after the test."""
    before = lw.get_num_threads()
    yield lw.set_num_threads
    lw.set_num_threads(before)
