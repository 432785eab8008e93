"""Decompositions with orthonormal factors: QR, the SVD and the polar decomposition."""

from typing import Any, Literal, NamedTuple

from lanewise._dispatch import call
from lanewise._types import Array

__all__ = ["polar", "qr", "svd", "svdvals"]


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


class SVDResultWithInfo(NamedTuple):
    U: Array
    S: Array
    Vh: Array
    info: Array


class PolarResult(NamedTuple):
    u: Array
    p: Array


class PolarResultWithInfo(NamedTuple):
    u: Array
    p: Array
    info: Array


def qr(a: Array, mode: Literal["reduced", "complete", "r"] = "reduced") -> Any:
    """Return ``(Q, R)`` with ``a = Q @ R``, for matrices (..., m, n).

    The columns of `Q` are orthonormal. `R` is upper triangular, and its diagonal is real and not
    negative. Nothing fails: a matrix with NaN or infinity gives NaN.

    Args:
        a: Any matrices. Derivatives need the first ``min(m, n)`` columns to be independent.
        mode: "reduced" gives `Q` ``min(m, n)`` columns. "complete" makes it square, and has no
            derivative if m > n. "r" returns the reduced `R` alone, which is faster.

    >>> qr([[3, 0], [4, 5]], "r").round(9)
    array([[5., 4.],
           [0., 3.]])
    """
    q, r = call("qr", (a,), {"mode": mode})
    return r if mode == "r" else QRResult(q, r)


def svd(
    a: Array, *, full_matrices: bool = False, rotation: bool = False, return_info: bool = False
) -> tuple[Array, ...]:
    """Return ``(U, S, Vh)`` with ``a = U * S[..., None, :] @ Vh``, for matrices (..., m, n).

    The singular values `S` are real and descending. The first largest entry in each row of `Vh` is
    real and positive. Where values repeat the vectors have no derivative, but `polar` has.

    Args:
        a: Any matrices.
        full_matrices: Make `U` and `Vh` square. That has no derivative unless m = n.
        rotation: For real square matrices: give `U` and `Vh` a determinant of 1, by the signs of
            their last vectors. The last value then has the sign of the determinant of `a`.
        return_info: Append `info` and do not raise. It is 0, or 1 for NaN, infinity or no
            convergence. The results of that matrix are then NaN.

    Raises:
        LinAlgError: A matrix failed.

    >>> svd([[2, 0], [0, -3]], rotation=True).S
    array([ 3., -2.])
    """
    flags = {"full_matrices": full_matrices, "rotation": rotation}
    results = call("svd", (a,), flags, None, return_info)
    return SVDResultWithInfo(*results) if return_info else SVDResult(*results)


def svdvals(a: Array, *, return_info: bool = False, out: Array | None = None) -> Array:
    """Compute the singular values of `svd` alone, which is faster. They agree to within rounding.

    `out`, which is real, receives them.

    >>> svdvals([[2, 0], [0, -3]])
    array([3., 2.])
    """
    return call("svdvals", (a,), {}, out, return_info)


def polar(a: Array, *, rotation: bool = False, return_info: bool = False) -> tuple[Array, ...]:
    """Return ``(u, p)`` with ``a = u @ p``, for matrices (..., m, n).

    `u` is the nearest matrix with orthonormal columns or rows, and `p` is Hermitian and positive
    semidefinite. Derivatives hold where singular values repeat, as at any rotation.

    Args:
        a: Any matrices.
        rotation: For real square matrices: `u` is the nearest rotation. If the determinant of `a`
            is negative, so is the eigenvalue of `p` that is nearest to zero.
        return_info: As for `svd`.

    Raises:
        LinAlgError: A matrix failed.

    >>> polar([[0, -3], [2, 0]]).p.round(9)
    array([[2., 0.],
           [0., 3.]])
    """
    results = call("polar", (a,), {"rotation": rotation}, None, return_info)
    return PolarResultWithInfo(*results) if return_info else PolarResult(*results)
