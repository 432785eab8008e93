"""`scipy.linalg` on lanewise, with its conventions: 0-based pivots, and upper factors by default.

Whatever SciPy would raise or warn about is left to it: a matrix that fails or is ill-conditioned,
and with `check_finite` a NaN or infinity. No argument is ever overwritten. In a fused function the
item fails where SciPy would raise, and nothing warns.

>>> from lanewise.compat import scipy as linalg
>>> linalg.cho_solve(linalg.cho_factor([[4, 2], [2, 2]]), [8, 6])
array([1., 2.])
"""

import functools
from typing import Any

import numpy as np
import scipy
from scipy import linalg

import lanewise as lw
from lanewise._trace.array import Traced
from lanewise._trace.library import linalg as traced_linalg
from lanewise._types import Array, Assume, Trans
from lanewise.compat import _derived, _signs
from lanewise.compat._fallback import (
    heeds_errstate,
    is_traced,
    names_of,
    own_attribute,
    require,
    stands_for,
)
from lanewise.compat._scipy_operands import take
from lanewise.compat._scipy_schur import *  # noqa: F403

__all__ = names_of(linalg)  # noqa: PLE0605

_TRANS: dict[Any, Trans] = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}
_ASSUMED: dict[Any, Assume] = {
    **dict.fromkeys([None, "gen", "general"], "general"),
    "pos": "positive_definite",
}


def __getattr__(name: str) -> Any:
    return own_attribute(linalg, name)


def _adjoint(a: Array) -> Array:
    return np.swapaxes(a, -1, -2).conj()


def _as_assumed(a: Array, assume_a: Any, lower: bool) -> tuple[Array, Assume]:
    """The whole matrix. Refuses one so ill-conditioned that SciPy, which estimates, might warn."""
    require(assume_a in _ASSUMED)
    if assume_a == "pos":
        below = np.tril(a if lower else _adjoint(a))
        a = below + _adjoint(np.tril(below, -1))
    if type(a) is not Traced:
        reciprocal = lw.rcond(a)
        require(bool((reciprocal > 2 * np.finfo(reciprocal.dtype).eps).all()))
    return a, _ASSUMED[assume_a]


@stands_for(linalg.solve)
def solve(
    a: Array,
    b: Array,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    a, b = take(check_finite, a, b)
    require(not (transposed and np.result_type(a, b).kind == "c"))
    a, assume = _as_assumed(a, assume_a, lower)
    return lw.solve(a, b, assume=assume, trans="T" if transposed else "N")


@stands_for(linalg.inv)
def inv(
    a: Array,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> Array:
    a, assume = _as_assumed(take(check_finite, a)[0], assume_a, lower)
    return lw.inv(a, assume=assume)


@stands_for(linalg.solve_triangular)
def solve_triangular(
    a: Array,
    b: Array,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    require(trans in _TRANS)
    a, b = take(check_finite, a, b)
    return lw.solve_triangular(
        a, b, upper=not lower, trans=_TRANS[trans], unit_diagonal=unit_diagonal
    )


@stands_for(linalg.det)
def det(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    """In double precision, which is the type that SciPy returns."""
    (a,) = take(check_finite, a)
    if type(a) is Traced:
        return lw.det(a)
    return lw.det(a.astype(np.promote_types(a.dtype, float), copy=False))[()]


@stands_for(linalg.lu_factor)
def lu_factor(
    a: Array, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, Array]:
    packed, pivots, info = lw.lu_factor(*take(check_finite, a), return_info=True)
    require(type(info) is Traced or not info.any())
    return packed, pivots - 1


@stands_for(linalg.lu_solve)
def lu_solve(
    lu_and_piv: Any, b: Array, trans: int = 0, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    packed, pivots = lu_and_piv
    require(trans in (0, 1, 2))
    packed, b = take(check_finite, packed, b)
    return lw.lu_solve(packed, np.asarray(pivots) + 1, b, trans=_TRANS[trans])


@stands_for(linalg.lu)
def lu(
    a: Array,
    permute_l: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    p_indices: bool = False,
) -> tuple[Array, ...]:
    (a,) = take(check_finite, a)
    require(a.shape[-2:] != (1, 1))  # for which SciPy has types of its own
    p, l, u = lw.lu_unpack(*lw.lu_factor(a))
    if not (permute_l or p_indices):
        return p.real.copy(), l, u
    rows = p.real.argmax(-1).astype(np.int32)
    return (np.take_along_axis(l, rows[..., None], -2), u) if permute_l else (rows, l, u)


@stands_for(linalg.cholesky)
def cholesky(
    a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    return lw.cholesky(*take(check_finite, a), upper=not lower)


@stands_for(linalg.cho_factor)
def cho_factor(
    a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, Any]:
    """The other triangle is zero. As in SciPy, a stack's flag is repeated for each matrix."""
    factor = lw.cholesky(*take(check_finite, a), upper=not lower)
    return factor, lower if factor.ndim == 2 else np.full(factor.shape[:-2], lower)


@stands_for(linalg.cho_solve)
def cho_solve(
    c_and_lower: Any, b: Array, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    factor, lower = c_and_lower
    is_lower = bool(np.all(lower))
    require(is_lower or not np.any(lower))
    factor, b = take(check_finite, factor, b)
    return lw.cholesky_solve(factor, b, upper=not is_lower)


def _pencil(a: Array, b: Array | None, check_finite: bool, options: dict[str, Any]) -> list[Array]:
    """Refuses a subset, a driver, and the other types of problem."""
    harmless = {"overwrite_a", "overwrite_b"}
    usual = {"type": 1, "subset_by_index": None, "subset_by_value": None, "driver": None}
    require(all(key in harmless or usual.get(key, ...) is x for key, x in options.items()))
    return take(check_finite, a) if b is None else take(check_finite, a, b)


@stands_for(linalg.eigh)
def eigh(
    a: Array,
    b: Array | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    check_finite: bool = True,
    **options: Any,
) -> Any:
    pencil = _pencil(a, b, check_finite, options)
    if eigvals_only:
        return lw.eigvalsh(*pencil, upper=not lower)
    own = functools.partial(linalg.eigh, lower=lower, check_finite=False)
    if b is not None and pencil[0].shape[-2:] == pencil[1].shape[-2:]:
        pencil = list(np.broadcast_arrays(*pencil))
    return tuple(_signs.eigh(own, *pencil, upper=not lower))


@stands_for(linalg.eigvalsh)
def eigvalsh(
    a: Array,
    b: Array | None = None,
    *,
    lower: bool = True,
    check_finite: bool = True,
    **options: Any,
) -> Array:
    return lw.eigvalsh(*_pencil(a, b, check_finite, options), upper=not lower)


@stands_for(linalg.qr)
def qr(
    a: Array,
    overwrite_a: bool = False,
    lwork: int | None = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> Any:
    (a,) = take(check_finite, a)
    require(not pivoting and lwork is None and mode in ("full", "economic", "r"))
    if type(a) is Traced:
        q, r = np.linalg.qr(a, "reduced" if mode == "economic" else "complete")
        return (r,) if mode == "r" else (q, r)
    own = functools.partial(linalg.qr, mode=mode, check_finite=False)
    if mode != "r":
        return tuple(_signs.qr(own, a, "complete" if mode == "full" else "reduced"))
    require(a.ndim == 2)  # whose result alone is a tuple in every release
    (r,) = _signs.qr(own, a, "r")
    return (np.concatenate([r, np.zeros((len(a) - len(r), r.shape[1]), r.dtype)]),)


@stands_for(linalg.svd)
def svd(
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    (a,) = take(check_finite, a)
    require(lapack_driver in ("gesdd", "gesvd"))
    if not compute_uv:
        return lw.svdvals(a)
    if type(a) is Traced:
        return tuple(np.linalg.svd(a, full_matrices))
    own = functools.partial(
        linalg.svd, full_matrices=full_matrices, check_finite=False, lapack_driver=lapack_driver
    )
    return tuple(_signs.svd(np, own, a, full_matrices))


@stands_for(linalg.svdvals)
def svdvals(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return lw.svdvals(*take(check_finite, a))


@stands_for(linalg.polar)
@heeds_errstate
def polar(a: Array, side: str = "right") -> tuple[Array, ...]:
    (a,) = take(False, a)
    require(side in ("right", "left"))
    if side == "right":
        return tuple(lw.polar(a))
    u, p = lw.polar(_adjoint(a))
    return _adjoint(u), p


def _eps(a: Array) -> float:
    return float(np.finfo(a.dtype if a.dtype.kind in "fc" else float).eps)


@stands_for(linalg.lstsq)
def lstsq(
    a: Array,
    b: Array,
    cond: float | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> tuple[Any, ...]:
    """For tall matrices of full rank. For others, SciPy's residuals differ between its releases."""
    a, b = take(check_finite, a, b)
    require(
        lapack_driver in (None, "gelsd", "gelss") and (b.ndim == 1 or a.shape[:-2] == b.shape[:-2])
    )
    if is_traced(a, b) and a.ndim == 2:
        x, residuals, rank, s = np.linalg.lstsq(a, b, cond)
        return (
            x,
            residuals[0] if b.ndim == 1 and residuals.size else residuals,
            rank + np.intp(0),
            s,
        )
    require(a.shape[-2] > a.shape[-1] and (cond or 0) >= 0 and not is_traced(a, b))
    # SciPy's default is eps. So near to zero, its own rounding must decide the rank.
    x, residuals, rank = lw.lstsq(a, b, rtol=max(cond or 0, _derived.rounding_level(a, _eps(a))))
    require(bool((rank == a.shape[-1]).all()))
    s = lw.svdvals(a.astype(x.dtype, copy=False))
    is_plain = not rank.ndim and np.lib.NumpyVersion(scipy.__version__) < "1.18.0"
    return x, residuals[()], int(rank) if is_plain else rank.astype(int)[()], s


def _traced_pseudo_inverse(a: Array, atol: Any, rtol: Any, hermitian: bool) -> tuple[Array, Array]:
    rtol = traced_linalg.rounding_level(a) if rtol is None else rtol
    if atol is not None:
        largest = np.linalg.svd(a, compute_uv=False, hermitian=hermitian)[..., 0]
        rtol = (rtol or 0) + atol / largest
    inverse = traced_linalg.pinv(a, rtol, hermitian)
    return inverse, traced_linalg.matrix_rank(a, hermitian=hermitian, rtol=rtol)


def _pseudo_inverse(a: Array, atol: Any, rtol: Any, return_rank: bool, hermitian: bool) -> Any:
    if type(a) is Traced:
        return _traced_pseudo_inverse(a, atol, rtol, hermitian)[slice(2) if return_rank else 0]
    require(atol in (None, 0))
    rtol = _derived.cut_off(a, rtol, _eps(a), hermitian)
    inverse = lw.pinv(a, rtol=rtol, hermitian=hermitian)
    if not return_rank:
        return inverse
    rank = lw.matrix_rank(a, rtol=rtol, hermitian=hermitian).astype(int)
    return inverse, int(rank) if hermitian and not rank.ndim else rank[()]


@stands_for(linalg.pinv)
@heeds_errstate
def pinv(
    a: Array,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    return _pseudo_inverse(take(check_finite, a)[0], atol, rtol, return_rank, False)


@stands_for(linalg.pinvh)
@heeds_errstate
def pinvh(
    a: Array,
    atol: float | None = None,
    rtol: float | None = None,
    lower: bool = True,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    (a,) = take(check_finite, a)
    return _pseudo_inverse(a if lower else _adjoint(a), atol, rtol, return_rank, True)


@stands_for(linalg.expm)
def expm(A: Array) -> Array:
    return lw.expm(*take(True, A))
