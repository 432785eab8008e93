"""The matrix exponential."""

from lanewise._dispatch import call
from lanewise._types import Array


def expm(a: Array, *, out: Array | None = None) -> Array:
    """Compute the exponentials of square matrices (..., n, n).

    Each matrix is scaled by the norms of its own powers. Nothing fails: a matrix with NaN or
    infinity gives NaN.

    >>> expm([[0, 2], [0, 0]])
    array([[1., 2.],
           [0., 1.]])
    """
    return call("expm", (a,), {}, out)
