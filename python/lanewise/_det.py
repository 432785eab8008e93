"""Determinants and condition numbers."""

from typing import Literal, NamedTuple, overload

from lanewise._dispatch import call
from lanewise._types import Array, Assume


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SlogdetResultWithInfo(NamedTuple):
    sign: Array
    logabsdet: Array
    info: Array


def det(a: Array, *, assume: Assume = "general", return_info: bool = False) -> Array:
    """Compute determinants. `assume` and `return_info` are as in `solve`.

    Shapes:
        a (..., n, n) -> (...)

    Failure:
        None: a singular matrix gives 0, to within the rounding of its terms. With
        "positive_definite", as for `cholesky`.

    Derivative:
        Of any order. The first is the cofactor matrix, and is right where `a` is singular too.

    >>> det([[[1, 3], [2, 4]], [[1, 2], [2, 4]]])
    array([-2.,  0.])
    """
    return call("det", (a,), {"assume": assume}, None, return_info)


@overload
def slogdet(
    a: Array, *, assume: Assume = ..., return_info: Literal[False] = ...
) -> SlogdetResult: ...
@overload
def slogdet(a: Array, *, assume: Assume = ..., return_info: bool) -> tuple[Array, ...]: ...
def slogdet(
    a: Array, *, assume: Assume = "general", return_info: bool = False
) -> tuple[Array, ...]:
    """Return ``(sign, logabsdet)``, with ``det(a) = sign * exp(logabsdet)``.

    A singular matrix gives 0 and -inf. `assume` and `return_info` are as in `solve`.

    Shapes:
        a (..., n, n) -> sign (...), logabsdet (...)

    Failure:
        As for `det`.

    Derivative:
        Of any order. At a singular matrix the gradient is NaN.

    >>> slogdet([[[0, 1], [1, 0]], [[1, 2], [2, 4]]])
    SlogdetResult(sign=array([-1.,  0.]), logabsdet=array([  0., -inf]))
    """
    results = call("slogdet", (a,), {"assume": assume}, None, return_info)
    return SlogdetResultWithInfo(*results) if return_info else SlogdetResult(*results)


def rcond(a: Array) -> Array:
    """Compute the reciprocal condition number of each matrix in the 1-norm.

    A solve loses about ``-log10(rcond(a))`` digits. Up to 64 x 64 the value comes from the inverse.
    Above that a CPU gives LAPACK's estimate, which is never too small and seldom 3 times too large.

    Shapes:
        a (..., n, n) -> (...)

    Failure:
        None: a singular matrix gives 0, to within rounding.

    Derivative:
        None. A gradient or a tangent that reaches it raises.

    >>> rcond([[[1, 0], [0, 8]], [[1, 2], [2, 4]]])
    array([0.125, 0.   ])
    """
    return call("rcond", (a,), {})
