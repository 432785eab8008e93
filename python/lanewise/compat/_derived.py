"""What the frameworks derive from the decompositions. `xp` is `numpy`, `torch` or `paddle`."""

import numbers
import operator
from collections.abc import Callable
from typing import Any

import lanewise as lw
from lanewise._types import Array
from lanewise.compat._fallback import require

#: The orders of the norms that need singular values.
SPECTRAL = (2, -2, "nuc")


def spectral_norm(xp: Any, a: Array, order: Any, axes: Any, keeps_axes: bool) -> Array:
    require(order in SPECTRAL and len(axes) == 2 and all(-a.ndim <= i < a.ndim for i in axes))
    axes = [operator.index(i) % a.ndim for i in axes]
    require(axes[0] != axes[1] and 0 not in a.shape)
    # `amax` shares a gradient equally among tied values, which is what those need.
    reduce = xp.sum if order == "nuc" else xp.amax if order == 2 else xp.amin
    norm = reduce(lw.svdvals(xp.moveaxis(a, axes, [-2, -1])), -1)
    if keeps_axes:
        return norm.reshape([1 if i in axes else length for i, length in enumerate(a.shape)])
    return norm


def condition(xp: Any, a: Array, order: Any, norm: Callable[[Array], Array]) -> Array:
    """NaN for a matrix of zeros, and for any singular one if the norm needs its inverse."""
    require(0 not in a.shape)
    if order not in (None, 2, -2):
        return norm(a) * norm(lw.inv(a, return_info=True)[0])
    s = lw.svdvals(a)
    least, largest = xp.amin(s, -1), xp.amax(s, -1)
    return least / largest if order == -2 else largest / least


def power(a: Array, n: int, inv: Callable[[Array], Array] | None = None) -> Array:
    """By repeated squaring. Refuses the powers that take no arithmetic."""
    n = operator.index(n)
    require(n not in (0, 1) and a.ndim >= 2 and a.shape[-2] == a.shape[-1])
    base = result = a if n > 0 else (inv or lw.inv)(a)
    for digit in f"{abs(n):b}"[1:]:
        result = lw.matmul(result, result)
        if digit == "1":
            result = lw.matmul(result, base)
    return result


def rounding_level(a: Array, eps: float) -> float:
    """The default relative cut-off of most of the frameworks' functions."""
    return float(max(a.shape[-2:], default=0) * eps)


def _require_full_rank(a: Array, rank: Array) -> None:
    require(bool((rank == min(a.shape[-2:])).all()))


def cut_off(a: Array, rtol: Any, eps: float, hermitian: bool, may_ask: bool = True) -> Any:
    """For `pinv` and `matrix_rank`, with the usual default.

    With `may_ask`, refuses one below eps if a singular value is rounding, since the framework's may
    be exactly zero where ours is not.
    """
    level = rounding_level(a, eps)
    if rtol is None:
        return level
    require(isinstance(rtol, numbers.Real) and float(rtol) < 1)
    if may_ask and rtol < eps:
        _require_full_rank(a, lw.matrix_rank(a, rtol=level, hermitian=hermitian))
    return rtol


def least_squares(
    a: Array, b: Array, rcond: Any, eps: float, driver: str | None, is_eager: bool = True
) -> list[Array | None]:
    """The solution, residuals, rank and singular values, with None for what the driver omits.

    Each driver has its own reading of a cut-off near 0 or past 1. gelsy cuts no singular values but
    a pivoted QR, and gels nothing. So those calls are taken only if the rank is full.
    """
    require(driver in (None, "gelsy", "gels", "gelsd", "gelss"))
    require(rcond is None or rcond < 1)
    rows, cols = a.shape[-2:]
    is_gels = driver == "gels"
    is_rounding = rcond is None or rcond < eps or is_gels
    rtol = rounding_level(a, eps) if is_rounding else rcond
    if is_gels and not is_eager:
        x, residuals, rank = lw.lstsq(a, b, assume="full_rank")
    else:
        x, residuals, rank = lw.lstsq(a, b, rtol=rtol)
    cuts_as_we_do = rcond is None or (driver in ("gelsd", "gelss") and not is_rounding)
    if is_eager and (is_gels or not cuts_as_we_do):
        _require_full_rank(a, rank)
    if is_gels:
        return [x, residuals if rows > cols else None, None, None]
    if driver in (None, "gelsy"):
        return [x, None, rank, None]
    return [x, residuals if rows > cols and (rank == cols).all() else None, rank, lw.svdvals(a)]
