"""Threads race through the state that calls share, with or without a GIL.

Each thread has values of its own. With equal ones, two threads could use the same memory and still
both be right. Races of a few instructions need shorter calls than Python's: see threads_test.cc.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw
from processes import TIMEOUT
from table import TABLE

THREADS = 6


def race(work, rounds):
    """Calls `work(thread, round)` on every thread, and starts each round on all of them at once."""
    together = threading.Barrier(THREADS, timeout=TIMEOUT)

    def run(thread):
        try:
            for turn in range(rounds):
                together.wait()
                work(thread, turn)
        except threading.BrokenBarrierError:
            pass  # another thread failed, and says why
        except BaseException:
            together.abort()
            raise

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(run, range(THREADS)))
    assert not together.broken


@pytest.mark.parametrize("name", ["inv", "qr", "eigh", "expm"])
def test_threads_share_no_scratch(name):
    """Matrices of this order do not fit in registers."""
    samples = [TABLE[name].sample(n=20, batches=((64,), ()), seed=i) for i in range(THREADS)]
    expected = [sample.run() for sample in samples]
    race(lambda thread, _: np.testing.assert_equal(samples[thread].run(), expected[thread]), 30)


def test_threads_trace_one_function_while_the_settings_change(set_threads):
    fresh = [lw.fuse(lambda a, x: x @ lw.solve(a, x), ndim=(2, 1)) for _ in range(100)]

    def work(thread, turn):
        n, scale = 2 + thread % 3, 2.0**thread  # some trace the same shapes, and some others
        a, x = np.tile(scale * np.eye(n), (300, 1, 1)), np.ones(n)
        for _ in range(2):
            assert fresh[turn](a, x).tolist() == [n / scale] * len(a)
        set_threads(1 + thread % 2)
        for _ in range(10):
            if thread == 0:
                lw.patch("numpy").undo()
            assert (np.linalg.inv(a) == a / scale**2).all()
        assert lw.inv(a * (thread % 2), return_info=True)[1].all() != thread % 2

    race(work, len(fresh))
