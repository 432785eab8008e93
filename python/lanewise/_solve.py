"""Inverses and linear systems."""

from lanewise._dispatch import call
from lanewise._errors import refuses_lower
from lanewise._types import Array, Assume, Trans


def inv(
    a: Array, *, assume: Assume = "general", return_info: bool = False, out: Array | None = None
) -> Array:
    """Invert square matrices. `assume`, `return_info` and `out` are as in `solve`.

    Shapes:
        a (..., n, n) -> (..., n, n)

    Failure:
        As for `solve`.

    Derivative:
        Of any order.

    >>> inverse, info = inv([[[2, 0], [0, 4]], [[1, 2], [2, 4]]], return_info=True)
    >>> inverse[0], info
    (array([[0.5 , 0.  ],
           [0.  , 0.25]]), array([0, 2], dtype=int32))
    """
    return call("inv", (a,), {"assume": assume}, out, return_info)


def solve(
    a: Array,
    b: Array,
    *,
    assume: Assume = "general",
    trans: Trans = "N",
    left: bool = True,
    vector: bool = False,
    return_info: bool = False,
    out: Array | None = None,
) -> Array:
    """Solve ``a @ x = b`` by LU with partial pivoting. A shared `a` is factored once.

    Args:
        b: Matrices, or one vector (n,).
        assume: "positive_definite" reads only the lower triangle of `a`, and uses Cholesky.
        trans: "T" solves with the transpose of `a`, and "C" with its conjugate transpose.
        left: False solves ``x @ a = b``, for `b` of shape (..., k, n).
        vector: `b` is a stack of vectors (..., n).
        return_info: Return ``(x, info)`` and do not raise. `info` is int32 with the batch's shape,
            and 0 unless that matrix failed. Its result is then NaN.
        out: Receives the result. It may have any layout, and may overlap an input.

    Shapes:
        a (..., n, n), b (..., n, k) -> (..., n, k)

    Failure:
        A pivot is zero or lost in rounding, and `info` is its 1-based position. With
        "positive_definite", also as for `cholesky`. `lu_factor` and `lu_solve` accept a lost pivot.

    Derivative:
        Of any order. With "positive_definite", the gradient of `a` is Hermitian.

    >>> solve([[[2, 0], [0, 2]], [[4, 0], [0, 4]]], [[4, 8], [12, 16]], vector=True)
    array([[2., 4.],
           [3., 4.]])
    """
    flags = {"assume": assume, "trans": trans, "left": left, "vector": vector}
    return call("solve", (a, b), flags, out, return_info)


@refuses_lower
def solve_triangular(
    a: Array,
    b: Array,
    *,
    upper: bool,
    unit_diagonal: bool = False,
    trans: Trans = "N",
    left: bool = True,
    vector: bool = False,
    return_info: bool = False,
    out: Array | None = None,
) -> Array:
    """Solve ``a @ x = b``, reading only the upper or the lower triangle of `a`.

    With `unit_diagonal` the diagonal is taken to be 1, and is not read either. The other arguments
    are as in `solve`.

    Shapes:
        a (..., n, n), b (..., n, k) -> (..., n, k)

    Failure:
        The diagonal holds a zero, and `info` is its 1-based position.

    Derivative:
        Of any order. What is not read has a gradient of zero.

    >>> solve_triangular([[1, 2], [0, 4]], [5, 8], upper=True)
    array([1., 2.])
    """
    flags = {
        "upper": upper,
        "unit_diagonal": unit_diagonal,
        "trans": trans,
        "left": left,
        "vector": vector,
    }
    return call("solve_triangular", (a, b), flags, out, return_info)
