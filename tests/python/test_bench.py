"""The benchmark runs, reports what it measured, and refuses a wrong result."""

import math

import numpy as np
import pytest

from bench import page, worker
from bench.cases import FUSED_PROGRAMS, SQUARE, Cell
from bench.checks import WrongResultError, check
from bench.fused.unrolled import unrolled
from bench.libraries import Trial, as_tuple, torch
from bench.libraries import lanewise as ours
from bench.machine import Machine
from bench.report import format_ratio
from bench.results import Results, Row, load
from bench.suites import SUITES
from bench.worker import RUNNERS, Worker
from processes import run_python

MACHINE = Machine("a CPU", 2, [1 << 20], [1e10], 1e11)
FORWARD_CELLS = {
    cell.name: cell._replace(batch=3, mode="forward")
    for suite in (
        "forward",
        "cholesky",
        "columns",
        "factored",
        "eigh",
        "eig",
        "svd",
        "qr",
        "expm",
        "shapes",
        "programs",
        "switched",
        "fused",
    )
    for grid in SUITES[suite].grids
    for _, cell in grid.cells(None)
    if cell.dtype != "float64" and (cell.name not in SQUARE or cell.n in (3, 5))
}


def bench(*arguments):
    return run_python("-m", "bench", *arguments)


def test_a_run_times_both_sides_and_a_later_one_says_that_it_reused_the_peers(tmp_path):
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    options = ["--suite", "unbatched", "--op", "inv", "--size", "3-4", "--dtype", "float32"]
    assert "earlier run" not in bench(*options, "--output", first)
    assert "earlier run" in bench(*options, "--output", second, "--peers-from", first)

    rows = load([first]).rows
    assert [row.cell.n for row in rows] == [3, 4]
    assert all(row.lanewise > row.floor > 0 and row.peers["NumPy"] > 0 for row in rows)
    assert [row.peers for row in load([second]).rows] == [row.peers for row in rows]


def test_the_page_gets_means_against_the_fastest_peer_and_the_losses(tmp_path):
    rows = [
        Row("forward", "2 to 16", Cell("inv", "float32", 5, 9), 10, 5, {"JAX": 400, "NumPy": 320}),
        Row("forward", "2 to 16", Cell("inv", "float32", 6, 9), 40, 5, {"JAX": 20, "NumPy": 90}),
    ]
    Results(MACHINE, {}, rows).save(run := tmp_path / "run.json")
    path = tmp_path / "page.md"
    path.write_text("before<!-- results -->stale<!-- end of results -->after")
    printed = bench("--load", run, "--output", tmp_path / "out.json", "--page", path)
    assert "4.0x (8.0x)" in printed  # over the floor

    text = path.read_text()
    assert "| inv | 4.0x (0.50x) |  |" in text
    assert "| Forward operations | 4.0x (0.50x) | 1 of 2 cells: inv at 6 (0.50x, JAX) |" in text
    assert (text[:6], text[-5:], "stale" in text) == ("before", "after", False)
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_the_page_has_a_line_for_each_fused_function():
    cell = Cell("Kalman step", "float32", 6, 9)
    rows = [
        Row("fused-rivals", "", cell, 10, None, {"Numba": 15, "Dr.Jit": 30}),
        Row("fused", "", cell, 5, None, {"JAX": 200, "PyTorch": 100}),
    ]
    text = page.markdown(Results(MACHINE, {}, rows))
    assert "| Kalman step | 10.0 | 1.5x (1.5x) | 40x (40x) |  |" in text


def test_repeated_runs_merge_into_the_median_of_each_time(tmp_path):
    cell = Cell("inv", "float32", 5, 9)
    runs = [(10, {"JAX": 70}), (90, {"JAX": 50, "NumPy": 7}), (20, {"JAX": 60})]
    for i, (time, peers) in enumerate(runs):
        Results(MACHINE, {}, [Row("forward", "", cell, time, 5, peers)]).save(tmp_path / f"{i}")
    merged = Row("forward", "", cell, 20, 5, {"JAX": 60, "NumPy": 7})
    assert load([*tmp_path.iterdir()]).rows == [merged]


@pytest.mark.parametrize("cell", FORWARD_CELLS.values(), ids=FORWARD_CELLS)
def test_the_check_passes_a_right_result_and_fails_one_that_is_slightly_off(cell):
    operands = cell.make_operands()
    results = as_tuple(ours.forms(cell)[0](*operands))
    check(cell, operands, results)
    results[0][-1] *= 1.01
    with pytest.raises(WrongResultError, match="matrix 2 is off"):
        check(cell, operands, results)


def test_the_check_fails_a_wrong_gradient():
    cell = Cell("inv", "float64", 4, 3, "backward")
    a, incoming = cell.make_operands()
    x = np.linalg.inv(a)
    check(cell, [a, incoming], [x, -x.mT @ incoming @ x.mT])
    with pytest.raises(WrongResultError):
        check(cell, [a, incoming], [x, -x @ incoming @ x])


def test_the_check_fails_a_wrong_gradient_of_eigenvectors():
    cell = Cell("eigh", "float64", 4, 3, "backward")
    a, incoming = cell.make_operands()
    w, v = np.linalg.eigh(a)
    gaps = w[:, None] - w[..., None] + np.diag([np.inf] * 4)
    gradient = v @ (v.mT @ incoming / gaps) @ v.mT
    check(cell, [a, incoming], [v, w, gradient])
    with pytest.raises(WrongResultError):
        check(cell, [a, incoming], [v, w, 1.01 * gradient])


@pytest.mark.parametrize("name", ["cholesky", "svd", "qr"])
def test_the_check_fails_a_wrong_gradient_of_factors(name):
    cell = Cell(name, "float64", 4, 3, "backward")
    trial = torch.prepare(torch.forms(cell)[0], cell.make_operands(), cell.mode)
    operands, (*factors, gradient) = (
        [*map(torch.to_numpy, x)] for x in (trial.operands, trial.call())
    )
    check(cell, operands, [*factors, gradient])
    with pytest.raises(WrongResultError):
        check(cell, operands, [*factors, 1.01 * gradient])


def test_the_check_fails_a_wrong_gradient_of_a_fused_program():
    cell = Cell("material update with an SVD", "float64", 3, 3, "backward")
    trial = torch.prepare(ours.forms(cell)[0], cell.make_operands(), cell.mode)
    operands, (*others, gradient) = (
        [*map(torch.to_numpy, x)] for x in (trial.operands, trial.call())
    )
    check(cell, operands, [*others, gradient])
    with pytest.raises(WrongResultError):
        check(cell, operands, [*others, 1.01 * gradient])


def test_a_wrong_result_gets_no_time(monkeypatch):
    monkeypatch.setattr(ours, "forms", lambda cell: [np.copy])
    timing = Worker(RUNNERS["lanewise"], 0.001).time(Cell("inv", "float64", 4, 3))
    assert timing.seconds is None
    assert "off by" in timing.errors[0]


def test_a_peer_reuses_freed_pages_as_lanewise_does():
    job = """
import sys, numpy as np
from bench.worker import RUNNERS, Worker, page_faults
Worker(RUNNERS["NumPy"], 0)
assert "lanewise" not in sys.modules
np.ones(24 << 20, np.uint8)
before = page_faults()
np.ones(24 << 20, np.uint8)
print(page_faults() - before)
"""
    assert int(run_python("-c", job)) < 6  # fresh, they would be at least twelve huge pages


def test_the_warm_up_outlasts_the_calls_that_take_fresh_pages(monkeypatch):
    faults, taken = iter([9, 9, 0, 9, 0, 0, 0]), []
    monkeypatch.setattr(worker, "page_faults", lambda: sum(taken))
    monkeypatch.setattr(worker, "_LONGEST_WARM_UP", math.inf)
    worker.warm_up(Trial(lambda: taken.append(next(faults)), []), 0)
    assert taken == [9, 9, 0, 9, 0, 0]


def test_a_ratio_has_two_digits():
    ratios = (0.0456, 0.996, 1.04, 3.86, 9.96, 17.4, 117.9)
    assert " ".join(map(format_ratio, ratios)) == "0.046x 1.0x 1.0x 3.9x 10x 17x 120x"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("title", FUSED_PROGRAMS)
def test_the_rivals_statements_compute_the_program(title, dtype):
    cell = Cell(title, dtype, 0, 3)
    operands = cell.make_operands()
    statements, results = unrolled(cell.case.program, dtype)
    entries = np.hstack([x.reshape(3, -1) for x in operands]).T
    names = vars(np) | {f"x{i}": x for i, x in enumerate(entries)}
    names |= {"real": entries.dtype.type, "fma": lambda a, b, c: a * b + c}
    names |= {"rsqrt": lambda x: x**-0.5}
    exec("\n".join(statements), names)
    found = [np.stack([names[x] for x in y.flat], 1).reshape(3, *y.shape) for y in results]
    check(cell, operands, found)


def test_the_cpp_figures_are_medians_against_peers_that_pivot():
    def run(n, library, time, aggregate="median", **more):
        name = f"inv/float32/{n}/{library}"
        return {"name": name, "aggregate_name": aggregate, "real_time": time, **more}

    runs = [run(4, "lanewise", 10), run(4, "Eigen", 180), run(4, "Eigen", 20, "stddev")]
    runs += [run(4, "MKL", 5, label="no pivoting"), run(5, "lanewise", 10), run(5, "Eigen", 5)]
    text = page.cpp_markdown(runs)
    assert "Eigen: inv 3.0x (0.50x)." in text
    assert "faster in float32 inv at 5 (0.50x, Eigen)." in text
