"""How fast this machine copies and multiplies, and so the floor under a cell's time."""

import functools
import os
import platform
import re
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.cases import Cell


@dataclass(frozen=True)
class Machine:
    cpu: str
    cores: int
    #: Bytes copied per second, by the size of the copy: caches make it depend on that.
    copy_sizes: list[int]
    copy_rates: list[float]
    float32_flops: float

    def floor(self, cell: Cell, size: int) -> float:
        """A copy reads a byte for each that it writes, so copying `size` / 2 moves `size`."""
        rate = np.interp(np.log(size / 2), np.log(self.copy_sizes), self.copy_rates)
        cost = {"float64": 2, "complex64": 4, "complex128": 8}.get(cell.dtype, 1)
        flops = cell.case.flops(cell.mode) * cost * (cell.batch or 1)
        return max(size / 2 / float(rate), flops / self.float32_flops)


def measure_machine() -> Machine:
    cores = len(os.sched_getaffinity(0))
    sizes = [1 << bits for bits in range(19, 28)]
    rates = [max(_copy_rate(size, cores) for _ in range(3)) for size in sizes]
    a = np.ones((1536, 1536), np.float32)
    product = functools.partial(np.matmul, a, a.copy(), out=a.copy())
    peak = 2 * len(a) ** 3 / min(timeit.repeat(product, number=1, repeat=5))
    return Machine(_cpu_name(), cores, sizes, rates, peak)


def _cpu_name() -> str:
    """With its numbers, since a virtual machine may give little of the name."""
    text = Path("/proc/cpuinfo").read_text()
    found = re.search(r"cpu family\s*: (.*)\nmodel\s*: (.*)\nmodel name\s*: (.*)", text)
    return found.expand(r"\3 (family \1, model \2)") if found else platform.machine()


def _copy_rate(size: int, cores: int) -> float:
    buffers = np.ones((cores, 2, size // cores), np.uint8)
    repeats = (1 << 28) // size

    def copy(core: int) -> None:
        source, target = buffers[core]
        for _ in range(repeats):
            np.copyto(target, source)

    with ThreadPoolExecutor(cores) as pool:
        start = time.perf_counter()
        list(pool.map(copy, range(cores)))
        return size * repeats / (time.perf_counter() - start)
