"""What the frameworks derive from the decompositions. `xp` is `numpy`, `torch` or `paddle`."""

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


def least_squares(
    a: Array, b: Array, rcond: float | None, driver: str | None
) -> list[Array | None]:
    """The solution, residuals, rank and singular values, with None for what the driver omits."""
    require(driver in (None, "gelsy", "gels", "gelsd", "gelss"))
    rows, cols = a.shape[-2:]
    if driver == "gels":
        x, residuals, _ = lw.lstsq(a, b, assume="full_rank")
        return [x, residuals if rows > cols else None, None, None]
    x, residuals, rank = lw.lstsq(a, b, rtol=rcond)
    if driver in (None, "gelsy"):
        return [x, None, rank, None]
    return [x, residuals if rows > cols and (rank == cols).all() else None, rank, lw.svdvals(a)]
