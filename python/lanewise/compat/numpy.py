"""`numpy.linalg` on lanewise. As in NumPy, single precision is solved in double.

>>> from lanewise.compat import numpy as linalg
>>> linalg.solve([[2, 0], [0, 4]], [2, 2]), float(linalg.norm([3, 4]))
(array([1. , 0.5]), 5.0)
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

import lanewise as lw
from lanewise._types import Array
from lanewise.compat import _derived, _signs
from lanewise.compat._fallback import (
    heeds_errstate,
    is_lazy,
    is_upper,
    names_of,
    own_attribute,
    require,
    stands_for,
)

__all__ = names_of(np.linalg)  # noqa: PLE0605

_stands_for = functools.partial(stands_for, on_failure=lambda error: error)
_SlogdetResult: Any = type(np.linalg.slogdet(np.eye(1)))
_EighResult: Any = type(np.linalg.eigh(np.eye(1)))
_EigResult: Any = type(np.linalg.eig(np.eye(1)))
_QRResult: Any = type(np.linalg.qr(np.eye(1)))
_SVDResult: Any = type(np.linalg.svd(np.eye(1)))
_own_norm, _own_eigh, _own_qr, _own_svd = (
    np.linalg.norm,
    np.linalg.eigh,
    np.linalg.qr,
    np.linalg.svd,
)
_HAS_REAL_EIGENPAIRS = np.linalg.eigvals(np.eye(1)).dtype.kind == "f"
_EPS = float(np.finfo(float).eps)
# NumPy 1 lacks these three.
_NO_VALUE: Any = (inspect.unwrap(np.linalg.pinv).__kwdefaults__ or {}).get("rtol", ...)
_own_svdvals = getattr(np.linalg, "svdvals", functools.partial(np.linalg.svd, compute_uv=False))
_own_matrix_norm = getattr(np.linalg, "matrix_norm", functools.partial(_own_norm, axis=(-2, -1)))


def __getattr__(name: str) -> Any:
    return own_attribute(np.linalg, name)


def _as_array(x: Array) -> Array:
    """Refuses a type that answers NumPy's functions itself, but for Dask's."""
    if type(x) is np.ndarray or is_lazy(x):
        return x
    inherited = np.ndarray.__array_function__
    require(getattr(type(x), "__array_function__", inherited) is inherited)
    array = np.asarray(x)
    require(type(array) is np.ndarray)  # as it is not for a list of traced values
    return array


def _is_floating(x: Array) -> bool:
    return (type(x) is np.ndarray or is_lazy(x)) and x.dtype.kind in "fc"


def _in_double(
    *operands: Array, keeps_subclass: bool = True
) -> tuple[list[Array], Callable[..., Array]]:
    """The operands widened, and a function that gives a result the type that NumPy would."""
    arrays = [*map(_as_array, operands)]
    kinds = "".join([x.dtype.char if x.dtype.kind not in "biu" else "d" for x in arrays])
    require(not kinds.strip("fdFD"))
    wide = "d" if kinds.islower() else "D"
    is_single = not kinds.strip("fF")
    wraps_subclass = keeps_subclass and not any(map(is_lazy, arrays))
    wrap = getattr(operands[-1], "__array_wrap__", None) if wraps_subclass else None

    def finish(result: Array, wraps: bool = True) -> Array:
        if is_single:
            result = result.astype("F" if result.dtype.kind == "c" else "f")
        return wrap(result) if wrap and wraps else result if result.ndim else result[()]

    return [x.astype(wide, copy=False) for x in arrays], finish


@_stands_for(np.linalg.solve)
def solve(a: Array, b: Array) -> Array:
    """As `numpy.linalg.solve` of NumPy 2: `b` is a vector only if it is 1-D."""
    wide, finish = _in_double(a, b)
    return finish(lw.solve(*wide))


@_stands_for(np.linalg.inv)
def inv(a: Array) -> Array:
    wide, finish = _in_double(a)
    return finish(lw.inv(*wide))


@_stands_for(np.linalg.cholesky)
def cholesky(a: Array, /, *, upper: bool = False) -> Array:
    wide, finish = _in_double(a)
    return finish(lw.cholesky(*wide, upper=upper))


@_stands_for(np.linalg.det)
@heeds_errstate
def det(a: Array) -> Array:
    wide, finish = _in_double(a, keeps_subclass=False)
    return finish(lw.det(*wide))


@_stands_for(np.linalg.slogdet)
@heeds_errstate
def slogdet(a: Array) -> Any:
    wide, finish = _in_double(a, keeps_subclass=False)
    return _SlogdetResult(*map(finish, lw.slogdet(*wide)))


@_stands_for(np.matmul)
@heeds_errstate
def matmul(x1: Array, x2: Array, /) -> Array:
    require(_is_floating(x1) and _is_floating(x2))
    product = lw.matmul(x1, x2)
    return product if product.ndim else product[()]


@stands_for(np.linalg.eigh)
def eigh(a: Array, UPLO: Any = "L") -> Any:
    wide, finish = _in_double(a)
    w, v = _signs.eigh(lambda x: _own_eigh(x, UPLO), *wide, upper=is_upper(UPLO))
    return _EighResult(finish(w, wraps=False), finish(v))


@stands_for(np.linalg.eigvalsh)
def eigvalsh(a: Array, UPLO: str = "L") -> Array:
    wide, finish = _in_double(a, keeps_subclass=False)
    return finish(lw.eigvalsh(*wide, upper=is_upper(UPLO)))


def _real_if_all_are(a: Array, w: Array, *rest: Array) -> list[Array]:
    """NumPy's type, which depends on the eigenvalues. Those of a Dask array cannot be seen."""
    is_real = _HAS_REAL_EIGENPAIRS and a.dtype.kind == "f" and not (is_lazy(w) or w.imag.any())
    return [x.real.copy() if is_real else x for x in (w, *rest)]


@stands_for(np.linalg.eig)
def eig(a: Array) -> Any:
    (wide,), finish = _in_double(a)
    w, v = _real_if_all_are(wide, *lw.eig(wide))
    return _EigResult(finish(w, wraps=False), finish(v))


@stands_for(np.linalg.eigvals)
def eigvals(a: Array) -> Array:
    (wide,), finish = _in_double(a, keeps_subclass=False)
    return finish(*_real_if_all_are(wide, lw.eigvals(wide)))


@stands_for(np.linalg.qr)
def qr(a: Array, mode: Any = "reduced") -> Any:
    (wide,), finish = _in_double(a)
    factors = _signs.qr(lambda x: _own_qr(x, mode), wide, mode, not is_lazy(wide))
    return finish(*factors) if mode == "r" else _QRResult(*map(finish, factors))


def _whole(a: Array, hermitian: bool) -> Array:
    """The matrix that is meant, where `hermitian` has NumPy read the lower triangle alone."""
    if not hermitian:
        return a
    require(a.ndim >= 2 and a.shape[-2] == a.shape[-1])
    below = np.tril(a, -1)
    return np.where(np.eye(a.shape[-1], dtype=bool), a.real, below + below.conj().swapaxes(-1, -2))


@stands_for(np.linalg.svd)
def svd(
    a: Array, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    (wide,), finish = _in_double(a)
    if not compute_uv:
        return finish(lw.svdvals(_whole(wide, hermitian)), wraps=False)
    own = functools.partial(_own_svd, full_matrices=full_matrices, hermitian=hermitian)
    u, s, vh = _signs.svd(np, own, _whole(wide, hermitian), bool(full_matrices), not is_lazy(wide))
    return _SVDResult(finish(u), finish(s, wraps=False), finish(vh))


@stands_for(_own_svdvals)
def svdvals(x: Array, /) -> Array:
    wide, finish = _in_double(x, keeps_subclass=False)
    return finish(lw.svdvals(*wide))


def _default_rtol(a: Array) -> float:
    """From the eps of the type that was given, and not of the one that is computed in."""
    a = _as_array(a)
    return _derived.rounding_level(a, np.finfo(a.dtype if a.dtype.kind in "fc" else float).eps)


@stands_for(np.linalg.pinv)
@heeds_errstate
def pinv(a: Array, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NO_VALUE) -> Array:
    require(rcond is None or rtol is _NO_VALUE)
    if rcond is None:
        rcond = 1e-15 if rtol is _NO_VALUE else _default_rtol(a) if rtol is None else rtol
    (wide,), finish = _in_double(a)
    rcond = _derived.cut_off(wide, rcond, _EPS, bool(hermitian), not is_lazy(wide))
    return finish(lw.pinv(wide, rtol=rcond, hermitian=bool(hermitian)))


@stands_for(np.linalg.matrix_rank)
@heeds_errstate
def matrix_rank(A: Array, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    require(tol is None or rtol is None)
    (wide,), finish = _in_double(A, keeps_subclass=False)
    if tol is not None:
        s = finish(lw.svdvals(_whole(wide, hermitian)))
        # Only NumPy's own rounding can say whether a value that is rounding passes a lower `tol`.
        noise = s[..., :1] * _default_rtol(wide)
        require(is_lazy(s) or not ((s <= noise) & (np.asarray(tol)[..., None] < noise)).any())
        return np.count_nonzero(s > np.asarray(tol)[..., None], axis=-1)
    rtol = _default_rtol(A) if rtol is None else rtol
    rtol = _derived.cut_off(wide, rtol, _EPS, bool(hermitian), not is_lazy(wide))
    return lw.matrix_rank(wide, rtol=rtol, hermitian=bool(hermitian)).astype(np.intp)[()]


@stands_for(np.linalg.lstsq)
def lstsq(a: Array, b: Array, rcond: float | None = None) -> tuple[Any, ...]:
    """As in NumPy, for one matrix. `lanewise.lstsq` takes a stack."""
    (wide_a, wide_b), finish = _in_double(a, b)
    require(wide_a.ndim == 2 and wide_b.ndim <= 2 and not (is_lazy(a) or is_lazy(b)))
    found: list[Any] = _derived.least_squares(wide_a, wide_b, rcond, _EPS, "gelsd")
    x, residuals, rank, s = found
    residuals = np.empty(0) if residuals is None else np.atleast_1d(residuals)
    return finish(x), finish(residuals), rank[()], finish(s, wraps=False)


@stands_for(np.linalg.matrix_power)
@heeds_errstate
def matrix_power(a: Array, n: int) -> Array:
    require(_is_floating(a) and a.dtype.char in "fdFD")
    return _derived.power(a, n, inv)


@stands_for(np.linalg.norm)
def norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in _derived.SPECTRAL or not (
        np.ndim(x) == 2 if axis is None else type(axis) is tuple
    ):
        return _own_norm(x, ord, axis, keepdims)
    (wide,), finish = _in_double(x, keeps_subclass=False)
    return finish(_derived.spectral_norm(np, wide, ord, (0, 1) if axis is None else axis, keepdims))


@stands_for(_own_matrix_norm)
def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


@stands_for(np.linalg.cond)
def cond(x: Array, p: Any = None) -> Any:
    (wide,), finish = _in_double(x, keeps_subclass=False)
    require(is_lazy(wide) or np.geterr()["under"] == "ignore")
    with np.errstate(all="ignore"):
        ratio = _derived.condition(np, wide, p, lambda a: matrix_norm(a, ord=p))
        if is_lazy(ratio) or np.isnan(ratio).any():
            ratio = np.where(np.isnan(ratio) & ~np.isnan(wide).any((-2, -1)), np.inf, ratio)
        if p in (None, 2, -2):  # for which NumPy reports no overflow of single precision
            return finish(ratio)
    return finish(ratio)
