"""Products."""

from lanewise._dispatch import call
from lanewise._types import Array, Trans

_AS_GIVEN, _UNSCALED = "N", 1


def matmul(
    a: Array,
    b: Array,
    *,
    trans_a: Trans = "N",
    trans_b: Trans = "N",
    alpha: complex = 1,
    add: Array | None = None,
    out: Array | None = None,
) -> Array:
    """Compute ``alpha * a @ b + add`` in one pass.

    Args:
        a: Matrices, or one vector (k,).
        b: The same.
        trans_a: "T" transposes `a`, and "C" also conjugates it. A vector is left as it is.
        trans_b: Likewise for `b`.
        alpha: A number that scales the product. A complex one makes it complex.
        add: Broadcasts with the product, but widens no matrix axis.
        out: Receives the result. It may have any layout, and may overlap an input.

    Shapes:
        a (..., m, k), b (..., k, n) -> (..., m, n)

    Failure:
        None.

    Derivative:
        Of any order, for `a`, `b` and `add`.

    >>> matmul([[1, 2], [3, 4]], [[1, 0], [1, 1]], trans_b="T", add=10)
    array([[11., 13.],
           [13., 17.]])
    """
    # On a few small matrices, to pass flags costs a fifth of the call.
    if trans_a is trans_b is _AS_GIVEN and alpha is _UNSCALED:
        return call("matmul", (a, b, add), {}, out)
    flags = {"trans_a": trans_a, "trans_b": trans_b, "alpha": alpha}
    return call("matmul", (a, b, add), flags, out)


def matvec(
    a: Array,
    x: Array,
    *,
    trans: Trans = "N",
    alpha: complex = 1,
    add: Array | None = None,
    out: Array | None = None,
) -> Array:
    """Compute ``alpha * a @ x + add`` for a stack of vectors `x`.

    Args:
        trans: "T" transposes `a`, and "C" also conjugates it.
        alpha: A number that scales the product. A complex one makes it complex.
        add: Broadcasts with the product, (..., m).
        out: Receives the result. It may have any layout, and may overlap an input.

    Shapes:
        a (..., m, n), x (..., n) -> (..., m)

    Failure:
        None.

    Derivative:
        Of any order, for `a`, `x` and `add`.

    >>> matvec([[0, -1], [1, 0]], [[1, 2], [3, 4]])
    array([[-2.,  1.],
           [-4.,  3.]])
    """
    return call("matvec", (a, x, add), {"trans": trans, "alpha": alpha}, out)
