"""Runs the chosen rows: one process after another, one for each library."""

import functools
import math
import multiprocessing
from collections.abc import Sequence
from contextlib import ExitStack
from multiprocessing.pool import Pool
from typing import NamedTuple

from tqdm import tqdm

from bench.cases import Cell
from bench.machine import measure_machine
from bench.results import Results, Row
from bench.suites import Grid
from bench.worker import RUNNERS, Timing, Worker

#: Seconds after which a small cell is given up.
_PATIENCE = 60


class Job(NamedTuple):
    grid: Grid
    row: Row


def run(jobs: Sequence[Job], budget: float, earlier: Results | None, peers_only: bool) -> Results:
    """Fills in the jobs' rows. Other libraries' times that `earlier` holds are not taken again."""
    if earlier:
        results = Results(earlier.machine, dict(earlier.versions))
        _reuse_peers(jobs, earlier)
    else:
        with _process() as process:
            results = Results(process.apply(measure_machine))
    results.rows = [job.row for job in jobs]

    for name, runner in RUNNERS.items():
        if runner.is_ours and peers_only:
            continue
        as_subject = [row for grid, row in jobs if grid.subject == name]
        as_peer = [
            (row, grid.peer_cell(row.cell))
            for grid, row in jobs
            if name in grid.peers and not row.reused
        ]
        # A peer that is far behind another gets fewer samples, unless some row has no other.
        to_beat = dict.fromkeys((row.cell for row in as_subject), math.inf)
        for row, cell in as_peer:
            best = min(row.peers.values(), default=math.inf) * (cell.batch or 1) * 1e-9
            to_beat[cell] = max(best, to_beat.get(cell, 0))
        timings = _time_all(name, to_beat, budget, results)

        for row in as_subject:
            if (timing := timings.get(row.cell)) and timing.seconds:
                row.lanewise = _per_matrix(timing.seconds, row.cell)
                if runner.rival and timing.rival_seconds:
                    row.peers[runner.rival] = _per_matrix(timing.rival_seconds, row.cell)
                if not row.cell.case.program:
                    row.floor = _per_matrix(results.machine.floor(row.cell, timing.size), row.cell)
        for row, cell in as_peer:
            if (timing := timings.get(cell)) and timing.seconds:
                row.peers[name] = _per_matrix(timing.seconds, cell)
    return results


def _reuse_peers(jobs: Sequence[Job], earlier: Results) -> None:
    known = {(row.cell, name): time for row in earlier.rows for name, time in row.peers.items()}
    complete = {(row.suite, row.cell) for row in earlier.rows if row.peers}
    for grid, row in jobs:
        others = [name for name in grid.peers if not RUNNERS[name].is_ours]
        if others and (row.suite, row.cell) in complete:
            row.peers = {
                name: known[row.cell, name] for name in others if (row.cell, name) in known
            }
            row.reused = True


def _per_matrix(seconds: float, cell: Cell) -> float:
    return round(seconds * 1e9 / (cell.batch or 1), 2)


def _time_all(
    name: str, to_beat: dict[Cell, float], budget: float, results: Results
) -> dict[Cell, Timing]:
    """What fails goes into `results.errors`, so that one cell cannot cost the whole run."""
    timings: dict[Cell, Timing] = {}
    if not to_beat:
        return timings
    with ExitStack() as stack:
        process = stack.enter_context(_process())
        results.versions[RUNNERS[name].library] = process.apply(_version, (name, budget))
        for cell in tqdm(to_beat, name, unit="cell", mininterval=1):
            try:
                timing = process.apply_async(_time, (name, budget, cell, to_beat[cell]))
                timings[cell] = timing.get(_PATIENCE * (1 + (cell.n / 2000) ** 3) + 100 * budget)
                errors = timings[cell].errors
            except multiprocessing.TimeoutError:
                errors = ["it hung or crashed"]
                process.terminate()
                process = stack.enter_context(_process())
            where = f"{name}: {cell.name}, {cell.dtype}, n = {cell.n}, {cell.mode}"
            results.errors += [f"{where}: {error}" for error in errors]
    return timings


def _process() -> Pool:
    return multiprocessing.get_context("spawn").Pool(1)


@functools.cache
def _worker(name: str, budget: float) -> Worker:
    return Worker(RUNNERS[name], budget)


def _version(name: str, budget: float) -> str:
    return _worker(name, budget).version


def _time(name: str, budget: float, cell: Cell, to_beat: float) -> Timing:
    try:
        return _worker(name, budget).time(cell, to_beat)
    except Exception as error:  # as text, since not every library's exceptions survive pickling
        return Timing(None, 0, [repr(error)])
