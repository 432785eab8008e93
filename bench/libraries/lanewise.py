"""lanewise's public calls, with their checks, on whichever kind of array they are given."""

import functools
import importlib
from typing import Any

import numpy as np

import lanewise as lw
from bench.cases import EQUATIONS, Cell
from bench.fused import FUSED
from bench.fused.algebra import Algebra
from bench.libraries import Form
from bench.loops import LOOPS
from bench.programs import PROGRAMS, SWITCHED

VERSION = f"{lw.__version__} ({lw.get_backend()})"

set_num_threads = lw.set_num_threads


def _lu_then_solves(a: Any, *sides: Any) -> tuple[Any, ...]:
    lu, pivots = lw.lu_factor(a)
    return tuple(lw.lu_solve(lu, pivots, b) for b in sides)


@functools.lru_cache(maxsize=1)
def _last_rows(library: str, shape: tuple[int, ...]) -> Any:
    """Pivots by which every step swaps with the last row."""
    return importlib.import_module(library).asarray(np.full(shape, shape[-1], np.int32))


def _switched(run: Form, *operands: Any) -> Any:
    name = type(operands[0]).__module__
    return run(*map(importlib.import_module, (name, f"lanewise.compat.{name}")), *operands)


def _algebra(xp: Any) -> Algebra:
    return Algebra(
        lambda value, like: xp.asarray(value, dtype=like.dtype),
        lw.inv,
        lw.det,
        lw.svd,
        lw.cholesky,
        functools.partial(lw.solve_triangular, upper=False),
        functools.partial(lw.solve, assume="positive_definite"),
        lw.matmul,
    )


def separate_forms(cell: Cell) -> list[Form]:
    """A program for `fuse`, without it."""
    xp = importlib.import_module("numpy" if cell.mode == "forward" else "torch")
    return [functools.partial(FUSED[cell.case.operation].run, xp, _algebra(xp))]


def forms(cell: Cell) -> list[Form]:
    case = cell.case
    if program := FUSED.get(case.operation):
        return [lw.fuse(functools.partial(program.run, np, _algebra(np)), ndim=2)]
    if program := LOOPS.get(case.operation):
        return [lw.fuse(functools.partial(program.of_item, np, _algebra(np), lw), ndim=2)]
    if program := SWITCHED.get(case.operation):
        return [functools.partial(_switched, program.run)]
    if program := PROGRAMS.get(case.operation):
        xp = importlib.import_module("numpy" if cell.mode == "forward" else "torch")
        return [functools.partial(program.with_lanewise, xp, lw)]
    table: dict[str, Form] = {
        "matmul": lambda a, b: lw.matmul(a, b, trans_a=case.trans_a, trans_b=case.trans_b),
        "inv": lw.inv,
        "solve": lw.solve,
        "solve_positive_definite": lambda a, b: lw.solve(a, b, assume="positive_definite"),
        "solve_triangular": lambda a, b: lw.solve_triangular(a, b, upper=False),
        "solve_unit_triangular": lambda a, b: lw.solve_triangular(
            a, b, upper=False, unit_diagonal=True
        ),
        "lu_factor": lw.lu_factor,
        "lu_then_solves": _lu_then_solves,
        "cholesky": lw.cholesky,
        "cholesky_solve": lw.cholesky_solve,
        "lu_solve": lambda lu, b: lw.lu_solve(lu, _last_rows(type(b).__module__, b.shape[:-1]), b),
        "det": lw.det,
        "eigh": lambda a: lw.eigh(a)[::-1],
        "eigvalsh": lw.eigvalsh,
        "eig": lambda a: lw.eig(a)[::-1],
        "eigvals": lw.eigvals,
        "schur": lw.schur,
        **{name: getattr(lw, name) for name in EQUATIONS},
        "qr": lw.qr,
        "svd": lw.svd,
        "svdvals": lw.svdvals,
        "polar": lw.polar,
        "lstsq": lw.lstsq,
        "pinv": lw.pinv,
        "expm": lw.expm,
    }
    return [table[case.operation]]
