"""QR, the SVD and the polar decomposition."""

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


def qr(
    a: Array,
    mode: Literal["reduced", "complete", "r"] = "reduced",
    *,
    signs: Literal["nonnegative", "lapack", "lapack_or_nan"] = "nonnegative",
) -> Any:
    """Return ``(Q, R)`` with ``a = Q @ R``.

    The columns of `Q` are orthonormal. `R` is upper triangular, and its diagonal is real.

    Args:
        mode: "complete" makes `Q` square. "r" returns the reduced `R` alone, which is faster.
        signs: Of that diagonal. "lapack" follows LAPACK's rule. Where that rests on an entry that
            may be rounding, two LAPACKs can differ, and "lapack_or_nan", on a CPU, gives NaN.

    Shapes:
        a (..., m, n) -> Q (..., m, min(m, n)), R (..., min(m, n), n)

    Failure:
        None: NaN or infinity makes that matrix's results all NaN.

    Derivative:
        Of any order. It is NaN if the first ``min(m, n)`` columns are dependent but for rounding,
        though the last may be if `Q` is real and square. With "complete" and m > n it raises.

    >>> qr([[3, 0], [4, 5]], "r").round(9)
    array([[5., 4.],
           [0., 3.]])
    """
    q, r = call("qr", (a,), {"mode": mode, "signs": signs})
    return r if mode == "r" else QRResult(q, r)


def svd(
    a: Array, *, full_matrices: bool = False, rotation: bool = False, return_info: bool = False
) -> tuple[Array, ...]:
    """Return ``(U, S, Vh)`` with ``a = U * S[..., None, :] @ Vh``.

    The singular values `S` are real and descending. The first largest entry in each row of `Vh` is
    real and positive.

    Args:
        full_matrices: Make `U` and `Vh` square.
        rotation: For real square matrices: give `U` and `Vh` a determinant of 1, by the signs of
            their last vectors. The last value then has the sign of the determinant of `a`.
        return_info: Append `info` and do not raise.

    Shapes:
        a (..., m, n) -> U (..., m, min(m, n)), S (..., min(m, n)), Vh (..., min(m, n), n)

    Failure:
        `info` is 1 for NaN, infinity or no convergence.

    Derivative:
        Of any order where the values differ. Equal ones are as for `eigh`, and no obstacle to
        `polar`. At a value of zero, a loss of that value or of its arbitrary vector has a gradient
        of NaN. With `full_matrices` it raises unless m = n.

    >>> svd([[2, 0], [0, -3]], rotation=True).S
    array([ 3., -2.])
    """
    flags = {"full_matrices": full_matrices, "rotation": rotation}
    results = call("svd", (a,), flags, None, return_info)
    return SVDResultWithInfo(*results) if return_info else SVDResult(*results)


def svdvals(a: Array, *, return_info: bool = False, out: Array | None = None) -> Array:
    """Compute the singular values of `svd` alone, which is faster. They agree to within rounding.

    `out`, which is real, receives them.

    Shapes:
        a (..., m, n) -> (..., min(m, n))

    Failure:
        As for `svd`.

    Derivative:
        As for `svd`.

    >>> svdvals([[2, 0], [0, -3]])
    array([3., 2.])
    """
    return call("svdvals", (a,), {}, out, return_info)


def polar(a: Array, *, rotation: bool = False, return_info: bool = False) -> tuple[Array, ...]:
    """Return ``(u, p)`` with ``a = u @ p``.

    `u` is the nearest matrix with orthonormal columns or rows, and `p` is Hermitian and positive
    semidefinite.

    Args:
        rotation: For real square matrices: `u` is the nearest rotation. If the determinant of `a`
            is negative, so is the eigenvalue of `p` that is nearest to zero.
        return_info: Append `info` and do not raise.

    Shapes:
        a (..., m, n) -> u (..., m, n), p (..., n, n)

    Failure:
        As for `svd`.

    Derivative:
        Of any order, and where singular values repeat too, as at any rotation. It is NaN if two sum
        to zero, or if one is zero and `a` is not a real square.

    >>> polar([[0, -3], [2, 0]]).p.round(9)
    array([[2., 0.],
           [0., 3.]])
    """
    results = call("polar", (a,), {"rotation": rotation}, None, return_info)
    return PolarResultWithInfo(*results) if return_info else PolarResult(*results)
