"""One number per matrix: determinants and condition numbers."""

from typing import NamedTuple

from lanewise._dispatch import call
from lanewise._types import Array, Assume


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


def det(a: Array, *, assume: Assume = "general") -> Array:
    """Compute the determinants of square matrices (..., n, n). A singular matrix gives 0.

    ``assume="positive_definite"`` reads only the lower triangle, and raises `LinAlgError` for a
    matrix that is not.

    >>> det([[[1, 3], [2, 4]], [[1, 2], [2, 4]]])
    array([-2.,  0.])
    """
    return call("det", (a,), {"assume": assume})


def slogdet(a: Array, *, assume: Assume = "general") -> SlogdetResult:
    """Return ``(sign, logabsdet)``, with ``det(a) = sign * exp(logabsdet)``.

    A singular matrix gives 0 and -inf. `assume` is as in `det`.

    >>> slogdet([[[0, 1], [1, 0]], [[1, 2], [2, 4]]])
    SlogdetResult(sign=array([-1.,  0.]), logabsdet=array([  0., -inf]))
    """
    return SlogdetResult(*call("slogdet", (a,), {"assume": assume}))


def rcond(a: Array) -> Array:
    """Compute the reciprocal condition number of each matrix in the 1-norm.

    A solve loses about ``-log10(rcond(a))`` digits, and a singular matrix gives 0. The value is
    exact up to 64 x 64, and above that may be LAPACK's estimate. It has no derivative.

    >>> rcond([[[1, 0], [0, 8]], [[1, 2], [2, 4]]])
    array([0.125, 0.   ])
    """
    return call("rcond", (a,), {})
