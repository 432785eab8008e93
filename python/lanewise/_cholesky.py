"""Cholesky factorisation."""

from lanewise._dispatch import call
from lanewise._errors import refuses_lower
from lanewise._types import Array


@refuses_lower
def cholesky(
    a: Array, *, upper: bool = False, return_info: bool = False, out: Array | None = None
) -> Array:
    """Factor Hermitian positive definite matrices as ``l @ l.conj().T``.

    Args:
        a: Only the lower triangle is read, or with `upper` the upper.
        upper: Return ``l.conj().T`` in place of `l`.
        return_info: Return ``(factor, info)`` and do not raise.
        out: Receives the factor.

    Shapes:
        a (..., n, n) -> (..., n, n)

    Failure:
        A leading minor is not positive definite, or holds NaN. `info` is the order of the first.

    Derivative:
        Of any order. The gradient is Hermitian.

    >>> cholesky([[4, 2], [2, 2]])
    array([[2., 0.],
           [1., 1.]])
    """
    return call("cholesky", (a,), {"upper": upper}, out, return_info)


@refuses_lower
def cholesky_solve(
    factor: Array,
    b: Array,
    *,
    upper: bool = False,
    left: bool = True,
    vector: bool = False,
    return_info: bool = False,
    out: Array | None = None,
) -> Array:
    """Solve ``a @ x = b`` from ``cholesky(a, upper=upper)``, reading only that triangle.

    SciPy's factors are upper ones by default, and need ``upper=True``. The other arguments are as
    in `solve`.

    Shapes:
        factor (..., n, n), b (..., n, k) -> (..., n, k)

    Failure:
        As for `solve_triangular`.

    Derivative:
        Of any order. The other triangle has a gradient of zero.

    >>> cholesky_solve(cholesky([[4, 2], [2, 2]]), [8, 6])
    array([1., 2.])
    """
    is_pair = type(factor) is tuple and len(factor) == 2 and getattr(factor[0], "ndim", 0) >= 2
    if is_pair and (type(factor[1]) is bool or getattr(factor[1], "dtype", None) == "bool"):
        raise TypeError("cholesky_solve: for cho_factor's (c, lower), pass c and upper=not lower")
    flags = {"upper": upper, "left": left, "vector": vector}
    return call("cholesky_solve", (factor, b), flags, out, return_info)
