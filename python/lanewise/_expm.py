"""The matrix exponential."""

from lanewise._dispatch import call
from lanewise._types import Array


def expm(a: Array, *, out: Array | None = None) -> Array:
    """Compute the exponentials of square matrices, each scaled by the norms of its own powers.

    Shapes:
        a (..., n, n) -> (..., n, n)

    Failure:
        None: NaN or infinity makes that matrix's results all NaN.

    Derivative:
        Of any order.

    >>> expm([[0, 2], [0, 0]])
    array([[1., 2.],
           [0., 1.]])
    """
    return call("expm", (a,), {}, out)
