"""Threads race through all the state that calls share. For an interpreter without a GIL."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import lanewise as lw

THREADS = 8
ROUNDS = 300
together = threading.Barrier(THREADS, timeout=120)
fresh = [lw.fuse(lambda a, x: x @ lw.solve(a, x), ndim=(2, 1)) for _ in range(ROUNDS)]


def work(thread):
    n = 2 + thread % 3  # some threads trace the same shapes, and some others
    a, x = np.tile(4 * np.eye(n), (300, 1, 1)), np.full(n, 2.0)
    for energy in fresh:
        together.wait()
        for _ in range(2):
            assert energy(a, x).tolist() == [n] * len(a)
        lw.set_num_threads(1 + thread % 2)
        for _ in range(10):
            if thread == 0:
                lw.patch("numpy").undo()
            assert (np.linalg.inv(a) == a / 16).all()
        assert lw.inv(a * (thread % 2), return_info=True)[1].all() != thread % 2


def guarded(thread):
    try:
        work(thread)
    except threading.BrokenBarrierError:
        pass  # another thread failed, and says why
    except Exception:
        together.abort()
        raise


with ThreadPoolExecutor(THREADS) as pool:
    list(pool.map(guarded, range(THREADS)))
assert not together.broken
assert not sys._is_gil_enabled()
