"""Times one library in a process of its own, since one library's idle threads slow the next."""

import importlib
import math
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from threadpoolctl import ThreadpoolController

from bench.cases import Cell
from bench.checks import WrongResultError, check
from bench.libraries import Trial, as_tuple
from bench.operands import NDArray

#: Shorter calls are repeated within a sample, so that reading the clock does not count.
_SHORTEST_SAMPLE = 2e-4


class Runner(NamedTuple):
    """Whose functions run, on whose arrays. `threads` of None is every core."""

    library: str
    arrays: str
    threads: int | None = None
    #: Sampling time, for one that needs longer to settle.
    least_seconds: float = 0
    patched: bool = False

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
    "lanewise": Runner("lanewise", "numpy"),
    "lanewise in PyTorch": Runner("lanewise", "torch"),
    "lanewise in JAX": Runner("lanewise", "jax"),
    "lanewise in Paddle": Runner("lanewise", "paddle"),
    "patched PyTorch": Runner("torch", "torch", patched=True),
    "patched NumPy": Runner("numpy", "numpy", patched=True),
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


class Worker:
    def __init__(self, runner: Runner, budget: float) -> None:
        self._arrays = importlib.import_module(f"bench.libraries.{runner.arrays}")
        self._library = importlib.import_module(f"bench.libraries.{runner.library}")
        self._budget = max(budget, runner.least_seconds)
        self._pools = ThreadpoolController()
        self.version: str = self._library.VERSION
        if runner.patched:
            importlib.import_module("lanewise").patch(runner.library)
        if runner.threads:
            importlib.import_module(runner.library).set_num_threads(runner.threads)

    def time(self, cell: Cell, to_beat: float = math.inf) -> Timing:
        times: list[float] = []
        size, errors = 0, []
        for trial in self._trials(cell):
            try:
                size = self._warm_up_and_check(cell, trial)
            except WrongResultError as error:
                errors.append(str(error))
            else:
                times.append(median_seconds(trial, self._budget, min([to_beat, *times])))
        return Timing(min(times, default=None), size, errors)

    def _trials(self, cell: Cell) -> Iterator[Trial]:
        for form in self._library.forms(cell):
            yield self._arrays.prepare(form, cell.make_operands(), cell.mode)

    def _warm_up_and_check(self, cell: Cell, trial: Trial) -> int:
        results: list[NDArray] = [self._arrays.to_numpy(x) for x in as_tuple(trial.call())]
        operands: list[NDArray] = [self._arrays.to_numpy(x) for x in trial.operands]
        # On one thread, or BLAS's would spin on through the timing.
        with self._pools.limit(limits=1, user_api="blas"):
            check(cell, operands, results)
        return sum(x.nbytes for x in [*operands, *results])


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
