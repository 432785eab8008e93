"""Times one library in a process of its own, since one library's idle threads slow the next."""

import importlib
import math
import resource
import statistics
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from bench.cases import Cell
from bench.checks import WrongResultError, check
from bench.libraries import Trial, as_tuple
from bench.operands import NDArray

#: Shorter calls are repeated within a sample, so that reading the clock does not count.
_SHORTEST_SAMPLE = 2e-4
_TURNS = 5
_LONGEST_WARM_UP = 0.25


class Runner(NamedTuple):
    """Whose functions run, on whose arrays. `threads` of None is every core."""

    library: str
    arrays: str
    threads: int | None = None
    #: Sampling time, for one that needs longer to settle.
    least_seconds: float = 0
    patched: bool = False
    #: A peer that is timed in the same process, in turns, since single calls differ by less than
    #: two processes do. It starts no threads that the runner would not.
    rival: str | None = None
    #: The function of the library's module that lists its forms.
    forms: str = "forms"

    @property
    def is_ours(self) -> bool:
        return self.patched or self.library == "lanewise"


# In the order of their runs: the likely winners first, so that the losers need few samples.
RUNNERS = {
    "PyTorch": Runner("torch", "torch"),
    "JAX": Runner("jax", "jax"),
    "NumPy": Runner("numpy", "numpy"),
    "SciPy": Runner("scipy", "numpy"),
    "Paddle": Runner("paddle", "paddle"),
    "Dr.Jit": Runner("drjit", "numpy", 1),
    "Numba": Runner("numba", "numpy", 1),
    "lanewise": Runner("lanewise", "numpy"),
    "lanewise in PyTorch": Runner("lanewise", "torch"),
    "lanewise in JAX": Runner("lanewise", "jax"),
    "lanewise, call by call": Runner("lanewise", "numpy", forms="separate_forms"),
    "lanewise in PyTorch, call by call": Runner("lanewise", "torch", forms="separate_forms"),
    "lanewise beside PyTorch": Runner("lanewise", "torch", rival="PyTorch"),
    "lanewise beside Paddle": Runner("lanewise", "paddle", rival="Paddle"),
    "patched PyTorch": Runner("torch", "torch", patched=True, rival="PyTorch"),
    "patched NumPy": Runner("numpy", "numpy", patched=True, rival="NumPy"),
    "lanewise, 1 thread": Runner("lanewise", "numpy", 1),
    # Each worker faults in its scratch once, and on few cores their first turns come slowly.
    "lanewise, 64 threads": Runner("lanewise", "numpy", 64, 0.3),
}


class Timing(NamedTuple):
    #: For one call of the fastest form. None if there is no form, or none was right.
    seconds: float | None
    #: Of the operands and results together.
    size: int
    errors: list[str]
    #: The same for the runner's rival.
    rival_seconds: float | None = None


def _library_of(name: str) -> ModuleType:
    return importlib.import_module(f"bench.libraries.{name}")


def let_malloc_reuse_results() -> None:
    """Gives a peer what importing lanewise gives: glibc keeps freed blocks of up to 32 MiB once it
    has freed one that large. See M_MMAP_THRESHOLD in mallopt(3)."""
    np.empty((32 << 20) - (128 << 10), np.uint8)


class Worker:
    def __init__(self, runner: Runner, budget: float) -> None:
        let_malloc_reuse_results()
        self._arrays = _library_of(runner.arrays)
        self._budget = max(budget, runner.least_seconds)
        self._pools = ThreadpoolController()
        self.version: str = _library_of(runner.library).VERSION
        self._runner = runner
        if runner.threads:
            _library_of(runner.library).set_num_threads(runner.threads)

    def time(self, cell: Cell, to_beat: float = math.inf) -> Timing:
        times: list[float] = []
        rivals: list[float] = []
        size, errors = 0, []
        for trial in self._trials(cell, self._runner):
            try:
                with self._in_force():
                    size = self._check(cell, trial)
                    warm_up(trial, self._budget)
            except WrongResultError as error:
                errors.append(str(error))
                continue
            if self._runner.rival is None:
                times.append(median_seconds(trial, self._budget, min([to_beat, *times])))
                continue
            for rival in self._trials(cell, RUNNERS[self._runner.rival]):
                warm_up(rival, self._budget)
                turns = [self._one_turn(trial, rival) for _ in range(_TURNS)]
                times.append(statistics.median(own for own, _ in turns))
                rivals.append(statistics.median(other for _, other in turns))
        return Timing(min(times, default=None), size, errors, min(rivals, default=None))

    def _in_force(self) -> AbstractContextManager[Any]:
        if not self._runner.patched:
            return nullcontext()
        patch: AbstractContextManager[Any] = importlib.import_module("lanewise").patch(
            self._runner.library
        )
        return patch

    def _one_turn(self, trial: Trial, rival: Trial) -> tuple[float, float]:
        rival.call()
        other = median_seconds(rival, self._budget / _TURNS)
        with self._in_force():
            trial.call()
            return median_seconds(trial, self._budget / _TURNS), other

    def _trials(self, cell: Cell, runner: Runner) -> Iterator[Trial]:
        for form in getattr(_library_of(runner.library), runner.forms)(cell):
            yield self._arrays.prepare(form, cell.make_operands(), cell.mode)

    def _check(self, cell: Cell, trial: Trial) -> int:
        results: list[NDArray] = [self._arrays.to_numpy(x) for x in as_tuple(trial.call())]
        operands: list[NDArray] = [self._arrays.to_numpy(x) for x in trial.operands]
        # On one thread, or BLAS's would spin on through the timing.
        with self._pools.limit(limits=1, user_api="blas"):
            check(cell, operands, results)
        return sum(x.nbytes for x in [*operands, *results])


def page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def warm_up(trial: Trial, least_seconds: float) -> None:
    """Calls for that long, and on until two calls in a row take no fresh pages."""
    start, settled = time.perf_counter(), 0
    while (spent := time.perf_counter() - start) < least_seconds or (
        settled < 2 and spent < _LONGEST_WARM_UP
    ):
        faults = page_faults()
        trial.call()
        settled = settled + 1 if page_faults() == faults else 0


def median_seconds(trial: Trial, budget: float, to_beat: float = math.inf) -> float:
    """Samples a warm call for `budget` seconds, and at least three times if that could matter."""
    call, clock = trial.call, trial.clock
    samples: list[float] = []
    repeats, spent = 1, 0.0
    while True:
        start = clock()
        for _ in range(repeats):
            call()
        elapsed = clock() - start
        if elapsed < _SHORTEST_SAMPLE:
            repeats *= 2
            continue
        samples.append(elapsed / repeats)
        spent += elapsed
        has_lost = min(samples) > 1.5 * to_beat
        if spent >= budget and (len(samples) >= 3 or has_lost or spent >= 25 * budget):
            return statistics.median(samples)
