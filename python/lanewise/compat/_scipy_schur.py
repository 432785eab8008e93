"""The part of the drop-in for SciPy that rests on the Schur decomposition.

Where lanewise fails, as on a real matrix whose root is complex, SciPy gives its own result.
"""

from typing import Any

import numpy as np
from scipy import linalg

import lanewise as lw
from lanewise._types import Array
from lanewise.compat._fallback import is_traced, require, stands_for
from lanewise.compat._scipy_operands import take

__all__ = [
    "eig",
    "eigvals",
    "logm",
    "schur",
    "solve_continuous_are",
    "solve_continuous_lyapunov",
    "solve_discrete_are",
    "solve_discrete_lyapunov",
    "solve_sylvester",
    "sqrtm",
]


@stands_for(linalg.eig)
def eig(
    a: Array,
    b: Array | None = None,
    left: bool = False,
    right: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
) -> Any:
    require(b is None and not left and not homogeneous_eigvals)
    (a,) = take(check_finite, a)
    if not right:
        return lw.eigvals(a)
    w, v = lw.eig(a)
    is_real = a.dtype.kind != "c" and not (is_traced(w) or w.imag.any())
    return w, v.real.copy() if is_real else v


@stands_for(linalg.eigvals)
def eigvals(
    a: Array,
    b: Array | None = None,
    overwrite_a: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
) -> Array:
    require(b is None and not homogeneous_eigvals)
    return lw.eigvals(*take(check_finite, a))


@stands_for(linalg.schur)
def schur(
    a: Array,
    output: Any = "real",
    lwork: int | None = None,
    overwrite_a: bool = False,
    sort: Any = None,
    check_finite: bool = True,
) -> tuple[Array, ...]:
    require(sort is None and output in ("real", "r", "complex", "c"))
    (a,) = take(check_finite, a)
    return tuple(lw.schur(a, output="real" if output[0] == "r" else "complex"))


def _in_double(*operands: Array) -> list[Array]:
    """SciPy's types for narrower operands differ between its functions and its releases."""
    arrays = take(True, *operands)
    require(all(x.ndim >= 2 for x in arrays))
    require(is_traced(*arrays) or all(x.dtype.char not in "fF" for x in arrays))
    return arrays


@stands_for(linalg.sqrtm)
def sqrtm(A: Array, *others: Any, **named: Any) -> Array:
    require(not (others or named))
    (a,) = take(True, A)
    root = lw.sqrtm(a)
    if not is_traced(a):  # SciPy warns of a singular one
        require(bool((lw.rcond(a) > np.finfo(root.dtype).eps).all()))
    return root


@stands_for(linalg.logm)
def logm(A: Array, *others: Any, **named: Any) -> Array:
    require(not (others or named))
    return lw.logm(*_in_double(A))


@stands_for(linalg.solve_sylvester)
def solve_sylvester(a: Array, b: Array, q: Array) -> Array:
    return lw.solve_sylvester(*_in_double(a, b, q))


@stands_for(linalg.solve_continuous_lyapunov)
def solve_continuous_lyapunov(a: Array, q: Array) -> Array:
    return lw.solve_continuous_lyapunov(*_in_double(a, q))


@stands_for(linalg.solve_discrete_lyapunov)
def solve_discrete_lyapunov(a: Array, q: Array, method: str | None = None) -> Array:
    require(method in (None, "direct", "bilinear"))
    return lw.solve_discrete_lyapunov(*_in_double(a, q))


def _riccati_operands(*operands: Array) -> list[Array]:
    """SciPy refuses weights that are not Hermitian."""
    a, b, q, r = _in_double(*operands)
    for x in () if is_traced(a, b, q, r) else (q, r):
        require(x.shape[-2] == x.shape[-1])
        sizes = (abs(each).sum(-2).max(-1) for each in (x - np.swapaxes(x, -1, -2).conj(), x))
        require(bool(np.all(next(sizes) <= 50 * np.finfo(float).eps * next(sizes))))
    return [a, b, q, r]


@stands_for(linalg.solve_continuous_are)
def solve_continuous_are(
    a: Array, b: Array, q: Array, r: Array, e: Array = None, s: Array = None, balanced: bool = True
) -> Array:
    require(e is None and s is None)
    return lw.solve_continuous_are(*_riccati_operands(a, b, q, r))


@stands_for(linalg.solve_discrete_are)
def solve_discrete_are(
    a: Array, b: Array, q: Array, r: Array, e: Array = None, s: Array = None, balanced: bool = True
) -> Array:
    require(e is None and s is None)
    return lw.solve_discrete_are(*_riccati_operands(a, b, q, r))
