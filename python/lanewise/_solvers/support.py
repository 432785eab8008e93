"""What the solvers share: their options, their types, and how they fail."""

import enum
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise._derivatives import implicit_root, own_ndim
from lanewise._dispatch import is_compiling
from lanewise._frameworks import TRACED, framework_of
from lanewise._fuse import Fused
from lanewise._loops import checked
from lanewise._trace import control, session, trees
from lanewise._trace.array import traced, varies
from lanewise._types import Array

Function = Callable[..., Any]
_ON_ONE_ITEM: dict[tuple[Function, str], Fused] = {}


class Info(enum.IntEnum):
    """Why a solver failed."""

    OUT_OF_STEPS = 1
    STALLED = 2
    NOT_FINITE = 3
    BAD_START = 4
    FEW_SAMPLES = 5


def outcome(results: Any, info: Array, causes: list[str], return_info: bool) -> Any:
    """With `return_info`, a failure spoils the floating-point results and not the item."""
    if not return_info:
        return checked(results, info, causes)
    spoil = np.where(info == 0, 1, np.nan)  # a factor, so that derivatives are NaN too
    return (*(x * spoil if x.dtype.kind == "f" else x for x in results), info.astype(np.int32))


def first_cause(*causes: tuple[Array, Info | Array], otherwise: Info | Array | int = 0) -> Array:
    """The `info` of the first condition that holds."""
    info = int(otherwise) if isinstance(otherwise, Info) else otherwise
    for holds, own in reversed(causes):
        info = np.where(holds, int(own) if isinstance(own, Info) else own, info)
    return info


def real(solver: str, name: str, value: Any) -> Array:
    """In the call's precision, which is at least float32."""
    x = traced(value)
    if x.dtype.kind == "c":
        raise TypeError(f"{solver}: {name} must be real; take its real and imaginary parts apart")
    return control.floating(x)


def implicit(equations: Function, x: Array, units: Array) -> Array:
    """`implicit_root` of ``equations(x, units)``, by unknowns in those units, lest it overflow."""
    units = unit(units)
    return x + units * implicit_root(lambda z: equations(x + units * z, units), zeros(x.shape, x))


def unit(size: Array) -> Array:
    return np.where((size > 0) & (size < np.inf), size, 1)


def zeros(shape: Any, like: Array) -> Array:
    """For a carry. A constant would have the first trip traced again, to learn its type."""
    return traced(np.zeros(shape)).cast(like.type)


def checked_options(solver: str, rtol: Any, max_steps: Any, default: int) -> int:
    """Returns the bound on the steps."""
    if rtol is not None and not (isinstance(rtol, numbers.Real) and 0 <= float(rtol) < 1):
        raise ValueError(f"{solver}: rtol must be a number from 0 to below 1, got {rtol!r}")
    if max_steps is None:
        return default
    if not (isinstance(max_steps, numbers.Integral) and 0 <= int(max_steps) < 2**30):
        raise ValueError(f"{solver}: max_steps must be from 0 to {2**30 - 1}, got {max_steps!r}")
    return int(max_steps)


def on_vectors(solver: str, function: Function, x0: Array, args: Sequence[Any]) -> Function:
    """The user's function, from a vector to a vector of the same type, which is NaN if it fails."""
    if x0.size == 0:
        raise ValueError(f"{solver}: there must be something to solve for, got shape {x0.shape}")

    def result(x: Array) -> Array:
        found = function(x.reshape(x0.shape)[()], *args)
        if found is None or traced(found).size == 0:
            raise ValueError(f"{solver}: the function must return numbers, got {found}")
        return real(solver, "the function's result", found).astype(x.dtype).ravel()

    fused = Fused(result, 1)
    return lambda x: fused(np.atleast_1d(x), return_info=True)[0]


def on_one_item(
    solver: Function,
    function: Function,
    start: Any,
    arrays: dict[str, Any],
    options: dict[str, Any],
) -> Any:
    """Runs a solver that was called outside a fused function."""
    ndim = own_ndim(start, True), own_ndim(arrays, False), None

    def run(start: Any, arrays: dict[str, Any], rest: tuple[Any, ...]) -> Any:
        return solver(rest[0], start, **arrays, **dict(rest[1:]))

    run.__name__ = solver.__name__
    fused = _ON_ONE_ITEM.setdefault((solver, repr(ndim)), Fused(run, ndim))
    return fused(start, arrays, (function, *options.items()))


def is_traced() -> bool:
    return session.current() is not None


def is_known(value: Any) -> bool:
    """Whether it is made of numbers that can be read now, and at no cost."""
    if is_compiling():
        return False
    leaves = trees.taken_apart(value)[1]
    return not varies(leaves) and all(framework_of(x) in (None, TRACED) for x in leaves)
