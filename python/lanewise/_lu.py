"""LU factorisation."""

from lanewise._dispatch import call
from lanewise._types import Array, Trans


def lu_factor(
    a: Array, *, pivot: bool = True, return_info: bool = False, out: Array | None = None
) -> tuple[Array, ...]:
    """Factor square, tall or wide matrices as ``p @ l @ u``, and return ``(lu, pivots)``.

    `lu` packs `u` with the part of `l` below its unit diagonal. `pivots` are LAPACK's 1-based row
    swaps, in int32.

    Args:
        pivot: False swaps no rows, and gives up the bounds on the error.
        return_info: Append `info`: 0, or the 1-based position of the first zero pivot.
        out: Receives `lu`.

    Shapes:
        a (..., m, n) -> lu (..., m, n), pivots (..., min(m, n))

    Failure:
        With pivoting, none: every matrix has factors, and a zero pivot shows only in `info`.
        Without it, a pivot is exactly zero, and `info` is its 1-based position.

    Derivative:
        Of any order, with the pivots as constants. The gradient is NaN at a zero pivot, or at one
        that is only rounding and has rows below it.

    >>> lu_factor([[1, 3], [2, 4]])
    (array([[2. , 4. ],
           [0.5, 1. ]]), array([2, 2], dtype=int32))
    """
    factors: tuple[Array, ...] = call("lu_factor", (a,), {"pivot": pivot}, out, return_info)
    return factors


def lu_unpack(lu: Array, pivots: Array) -> tuple[Array, Array, Array]:
    """Expand the result of `lu_factor` to ``(p, l, u)``, with ``a = p @ l @ u``.

    Shapes:
        lu (..., m, n), pivots (..., min(m, n)) -> p (..., m, m), l (..., m, min(m, n)), u (...,
        min(m, n), n)

    Failure:
        Pivots that are not 1-based row swaps are a `ValueError`. SciPy's and JAX's need 1 added.

    Derivative:
        Of any order, through `l` and `u`.

    >>> p, l, u = lu_unpack(*lu_factor([[1, 3], [2, 4]]))
    >>> p @ l @ u
    array([[1., 3.],
           [2., 4.]])
    """
    parts: tuple[Array, Array, Array] = call("lu_unpack", (lu, pivots), {})
    return parts


def lu_solve(
    lu: Array,
    pivots: Array,
    b: Array,
    *,
    trans: Trans = "N",
    left: bool = True,
    vector: bool = False,
    return_info: bool = False,
    out: Array | None = None,
) -> Array:
    """Solve ``a @ x = b`` from ``lu_factor(a)``. The other arguments are as in `solve`.

    Shapes:
        lu (..., n, n), pivots (..., n), b (..., n, k) -> (..., n, k)

    Failure:
        `lu` has a zero on its diagonal, and `info` is its 1-based position. Bad pivots are as for
        `lu_unpack`.

    Derivative:
        Of any order, for `lu` and `b`.

    >>> lu_solve(*lu_factor([[1, 3], [2, 4]]), [7, 10])
    array([1., 2.])
    """
    flags = {"trans": trans, "left": left, "vector": vector}
    return call("lu_solve", (lu, pivots, b), flags, out, return_info)
