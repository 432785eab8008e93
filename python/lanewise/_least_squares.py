"""Least squares, pseudo-inverses and ranks."""

from typing import Literal, NamedTuple

from lanewise._dispatch import call
from lanewise._types import Array

__all__ = ["lstsq", "matrix_rank", "pinv"]


class LstsqResult(NamedTuple):
    solution: Array
    residuals: Array
    rank: Array


class LstsqResultWithInfo(NamedTuple):
    solution: Array
    residuals: Array
    rank: Array
    info: Array


def lstsq(
    a: Array,
    b: Array,
    *,
    rtol: float | None = None,
    assume: Literal["general", "full_rank"] = "general",
    vector: bool = False,
    return_info: bool = False,
) -> tuple[Array, ...]:
    """Return ``(solution, residuals, rank)``: the x of least norm that minimises ``a @ x - b``.

    `residuals` is the squared norm of each column of that, and `rank` is int32. A matrix that is
    plainly of full rank costs a QR, and only the others an SVD. A shared `a` is not factored again
    for each `b`.

    Args:
        a: Matrices of any rank.
        b: Matrices, or one vector (m,).
        rtol: Singular values up to this times the largest count as zero. The default is
            ``min(m, n) * eps``, raised to ``min(max(m, n), 4) * eps`` if that is more. For a half
            type it is that in float32 plus its own eps.
        assume: "full_rank" uses QR alone, and ignores `rtol`.
        vector: `b` is a stack of vectors (..., m).
        return_info: Append `info` and do not raise.

    Shapes:
        a (..., m, n), b (..., m, k) -> solution (..., n, k), residuals (..., k), rank (...)

    Failure:
        As for `svd`, and the rank is then -1. With "full_rank", `info` is k if diagonal entry k of
        R is exactly zero.

    Derivative:
        Of any order, with the rank as a constant.

    >>> x, residual, rank = lstsq([[1, 1], [1, 1], [0, 0]], [2, 4, 3])
    >>> x.round(9), float(residual.round(9)), int(rank)
    (array([1.5, 1.5]), 11.0, 1)
    """
    flags = {"rtol": rtol, "assume": assume, "vector": vector}
    results = call("lstsq", (a, b), flags, None, return_info)
    return LstsqResultWithInfo(*results) if return_info else LstsqResult(*results)


def pinv(
    a: Array,
    *,
    rtol: float | None = None,
    hermitian: bool = False,
    return_info: bool = False,
    out: Array | None = None,
) -> Array:
    """Compute pseudo-inverses. `rtol` and `return_info` are as in `lstsq`.

    With `hermitian`, only the lower triangle is read, and not the imaginary part of the diagonal.

    Shapes:
        a (..., m, n) -> (..., n, m)

    Failure:
        As for `svd`.

    Derivative:
        As for `lstsq`.

    >>> pinv([[1, 1], [1, 1]]).round(9)
    array([[0.25, 0.25],
           [0.25, 0.25]])
    """
    return call("pinv", (a,), {"rtol": rtol, "hermitian": hermitian}, out, return_info)


def matrix_rank(
    a: Array,
    *,
    rtol: float | None = None,
    hermitian: bool = False,
    return_info: bool = False,
    out: Array | None = None,
) -> Array:
    """Count, as int32, the singular values that `pinv` inverts with the same arguments.

    Shapes:
        a (..., m, n) -> (...)

    Failure:
        As for `svd`, and the rank is then -1.

    Derivative:
        None: it is a constant.

    >>> matrix_rank([[[1, 0], [0, 1]], [[1, 2], [2, 4]]])
    array([2, 1], dtype=int32)
    """
    return call("matrix_rank", (a,), {"rtol": rtol, "hermitian": hermitian}, out, return_info)
