"""`numpy.linalg`'s solvers and decompositions, with NumPy's defaults and results."""

import math
import operator
from typing import Any

import numpy as np

from lanewise import _cholesky, _det, _eigen, _least_squares, _orthogonal, _schur, _solve
from lanewise._trace import promotion
from lanewise._trace.array import implements, varies
from lanewise._trace.library.support import (
    as_array,
    custom_rule,
    fixed,
    floating,
    like,
    promoted,
    reuse,
    stop_gradient,
)
from lanewise._trace.session import refuse
from lanewise._types import Array

_SlogdetResult: Any = type(np.linalg.slogdet(np.eye(1)))
_EighResult: Any = type(np.linalg.eigh(np.eye(1)))
_EigResult: Any = type(np.linalg.eig(np.eye(1)))
_QRResult: Any = type(np.linalg.qr(np.eye(1)))
_SVDResult: Any = type(np.linalg.svd(np.eye(1)))
_DOUBLE_EPS = 2.0**-52
_ABSENT: Any = object()

reuse(np.linalg, "tensorinv")


def _matrices(a: Array, is_square: bool = False) -> Array:
    a = floating(a)
    if a.ndim < 2:
        raise np.linalg.LinAlgError(
            f"{a.ndim}-dimensional array given. Array must be at least two-dimensional"
        )
    if is_square and a.shape[-2] != a.shape[-1]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    return a


def adjoint(a: Array) -> Array:
    return np.swapaxes(a, -1, -2).conj()


def _from_lower(a: Array) -> Array:
    """The Hermitian matrix that the lower triangle stands for."""
    below = np.tril(_matrices(a, True), -1)
    return np.where(np.eye(a.shape[-1], dtype=bool), a.real, below + adjoint(below))


@implements(np.linalg.solve)
def solve(a: Array, b: Array) -> Array:
    return _solve.solve(_matrices(a, True), b)


@implements(np.linalg.tensorsolve)
def tensorsolve(a: Array, b: Array, axes: Any = None) -> Array:
    a = np.moveaxis(as_array(a), axes or (), range(-len(axes or ()), 0))
    shape = a.shape[np.ndim(b) :]
    return solve(a.reshape(-1, math.prod(shape)), np.ravel(b)).reshape(shape)


@implements(np.linalg.inv)
def inv(a: Array) -> Array:
    return _solve.inv(_matrices(a, True))


@implements(np.linalg.cholesky)
def cholesky(a: Array, /, *, upper: bool = False) -> Array:
    return _cholesky.cholesky(_matrices(a, True), upper=upper)


@implements(np.linalg.det)
def det(a: Array) -> Array:
    return _det.det(_matrices(a, True))


@implements(np.linalg.slogdet)
def slogdet(a: Array) -> Any:
    return _SlogdetResult(*_det.slogdet(_matrices(a, True)))


def _is_upper(uplo: str) -> bool:
    if uplo.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    return uplo.upper() == "U"


@implements(np.linalg.eigh)
def eigh(a: Array, UPLO: str = "L") -> Any:
    return _EighResult(*_eigen.eigh(_matrices(a, True), upper=_is_upper(UPLO)))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Array, UPLO: str = "L") -> Array:
    return _eigen.eigvalsh(_matrices(a, True), upper=_is_upper(UPLO))


@implements(np.linalg.eig)
def eig(a: Array) -> Any:
    """Always complex, since a traced type cannot depend on the data."""
    return _EigResult(*_schur.eig(_matrices(a, True)))


@implements(np.linalg.eigvals)
def eigvals(a: Array) -> Array:
    return _schur.eigvals(_matrices(a, True))


@implements(np.linalg.matrix_power)
def matrix_power(a: Array, n: int) -> Array:
    _matrices(a, True)
    n = operator.index(fixed(n, "the power of a matrix"))
    if n == 0:
        return like(a, np.broadcast_to(np.eye(a.shape[-1]), a.shape)).copy()
    base = found = a if n > 0 else inv(a)
    for digit in f"{abs(n):b}"[1:]:
        found = found @ found @ base if digit == "1" else found @ found
    return found


def _completed(basis: Array, source: Array) -> Array:
    """Orthonormal columns made square, by the columns that a complete QR of `source` adds."""
    rows, k = basis.shape[-2:]
    if rows == k:
        return basis
    rest = _orthogonal.qr(stop_gradient(source), "complete", signs="lapack").Q[..., k:]
    if rows == k + 1 and basis.dtype.kind == "f":
        # A real normal is unique up to its sign, so projecting a fixed one gives its derivatives.
        rest = rest - basis @ (adjoint(basis) @ rest)
        rest = rest / np.linalg.norm(rest, axis=-2, keepdims=True)
    else:
        # Any rotation of these columns would do as well, so their derivatives are NaN.
        rest = custom_rule(
            lambda x, _: x, lambda x, a: x * np.exp(math.nan * a.sum()), rest, source
        )
    return np.concatenate([basis, rest], -1)


@implements(np.linalg.qr)
def qr(a: Array, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        if mode == "raw":
            refuse("give the reflectors of a QR", 'write np.linalg.qr(a, "complete")')
        raise ValueError(f"Unrecognized mode '{mode}'")
    a = _matrices(a)
    if mode == "r":
        return _orthogonal.qr(a, "r", signs="lapack")
    q, r = _orthogonal.qr(a, signs="lapack")
    if mode == "complete" and (missing := a.shape[-2] - r.shape[-2]):
        q, r = _completed(q, a), np.pad(r, [(0, 0)] * (a.ndim - 2) + [(0, missing), (0, 0)])
    return _QRResult(q, r)


@implements(np.linalg.svd)
def svd(
    a: Array, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    a = _from_lower(a) if hermitian else _matrices(a)
    if not compute_uv:
        return _orthogonal.svdvals(a)
    u, s, vh = _orthogonal.svd(a)
    if full_matrices and a.shape[-2] > a.shape[-1]:
        u = _completed(u, u)
    if full_matrices and a.shape[-2] < a.shape[-1]:
        vh = adjoint(_completed(adjoint(vh), adjoint(vh)))
    return _SVDResult(u, s, vh)


@implements(getattr(np.linalg, "svdvals", None))
def svdvals(x: Array, /) -> Array:
    return svd(x, compute_uv=False)


def _is_coarse(a: Array) -> bool:
    """NumPy's defaults for double precision would keep the rounding of such a type as data."""
    return bool(a.type.precision != "float64")


def _fine_enough(a: Array, rtol: Any) -> Array:
    """NumPy computes in double, which shows under a cut-off below the eps of single precision."""
    if a.type.is_double or rtol is None or (not varies(rtol) and np.all(rtol >= 2.0**-23)):
        return a
    return a.cast(promotion.explicit("D" if a.dtype.kind == "c" else "d"))


def _narrowed(result: Array, model: Array) -> Array:
    """Undoes `_fine_enough`."""
    return like(model if result.dtype.kind == "c" else model.real, result)


def _is_one_number(rtol: Any) -> bool:
    return rtol is None or not (varies(rtol) or np.ndim(rtol) or not 0 <= rtol < 1)


def rounding_level(a: Array) -> float | None:
    """The usual default of a relative cut-off. None leaves a half type to lanewise's own."""
    is_half = a.type.precision in ("float16", "bfloat16")
    return None if is_half else max(a.shape[-2:]) * float(np.finfo(a.dtype).eps)


def kept_values(s: Array, atol: Array, rtol: Array) -> Array:
    """Which of the descending singular values pass cut-offs that broadcast with the batch."""
    return s > np.expand_dims(atol + rtol * s[..., 0], -1)


def truncated_inverse(a: Array, atol: Array, rtol: Array) -> Array:
    u, s, vh = _orthogonal.svd(a)
    return adjoint(vh) * np.where(kept_values(s, atol, rtol), 1 / s, 0)[..., None, :] @ adjoint(u)


@implements(np.linalg.pinv)
def pinv(a: Array, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _ABSENT) -> Array:
    a = _matrices(a)
    if rcond is not None and rtol is not _ABSENT:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    if rcond is None and rtol is _ABSENT:
        rcond = None if _is_coarse(a) else 1e-15
    elif rcond is None:
        rcond = rounding_level(a) if rtol is None else rtol
    rcond = None if rcond is None else as_array(rcond)
    wide = _fine_enough(a, rcond)
    if _is_one_number(rcond):
        rcond = None if rcond is None else float(rcond)
        return _narrowed(_least_squares.pinv(wide, rtol=rcond, hermitian=bool(hermitian)), a)
    return _narrowed(truncated_inverse(_from_lower(wide) if hermitian else wide, 0, rcond), a)


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Array, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Array:
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    if np.ndim(A) < 2:
        return np.any(A != 0) + 0
    a = _matrices(A)
    if tol is None and rtol is None:
        rank = _least_squares.matrix_rank(a, rtol=rounding_level(a), hermitian=bool(hermitian))
        return rank.astype(np.intp)
    s = svd(_fine_enough(a, 0), compute_uv=False, hermitian=hermitian)
    return np.sum(kept_values(s, *(as_array(0 if x is None else x) for x in (tol, rtol))), -1)


@implements(np.linalg.lstsq)
def lstsq(a: Array, b: Array, rcond: Any = None) -> tuple[Array, ...]:
    """Where NumPy's residuals are empty because the rank is not full, they are NaN."""
    if np.ndim(a) != 2 or np.ndim(b) not in (1, 2) or len(a) != len(b):
        raise np.linalg.LinAlgError(f"Incompatible dimensions: {np.shape(a)} and {np.shape(b)}")
    a, b, rcond = floating(a), floating(b), fixed(rcond, "the cut-off of np.linalg.lstsq")
    (rows, columns), model = a.shape, promoted(a, b)[0]
    if rcond is None or not 0 < rcond < 1:  # for which LAPACK takes the unit roundoff
        rcond = None if _is_coarse(a) else _DOUBLE_EPS * (max(a.shape) if rcond is None else 0.5)
    # A constant matrix is double, and so must `b` be if the cut-off is to resolve that.
    wide = _fine_enough(model, rcond)
    a, b = (a, b) if wide is model else (like(wide, a), like(wide, b))
    x, residuals, rank = _least_squares.lstsq(a, b, rtol=rcond)
    residuals = np.where(rank == columns, np.atleast_1d(residuals), np.nan)
    found = x, residuals if rows > columns else residuals[:0], _orthogonal.svdvals(a)
    x, residuals, s = (_narrowed(as_array(each), model) for each in found)
    return x, residuals, rank, s
