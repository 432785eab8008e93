"""The matrix equations of control."""

from lanewise._dispatch import call
from lanewise._types import Array

__all__ = [
    "solve_continuous_are",
    "solve_continuous_lyapunov",
    "solve_discrete_are",
    "solve_discrete_lyapunov",
    "solve_sylvester",
]


def solve_sylvester(
    a: Array, b: Array, q: Array, *, return_info: bool = False, out: Array | None = None
) -> Array:
    """Solve ``a @ x + x @ b = q``. `out` receives `x`, here and in the equations below.

    Shapes:
        a (..., m, m), b (..., n, n), q (..., m, n) -> (..., m, n)

    Failure:
        `info` is 1 if an eigenvalue of `a` and one of `b` sum to zero but for rounding, or for NaN
        or infinity in an operand or in `x`.

    Derivative:
        Of any order, at repeated eigenvalues too.

    >>> solve_sylvester([[1, 1], [0, 3]], [[1]], [[4], [8]])
    array([[1.],
           [2.]])
    """
    return call("solve_sylvester", (a, b, q), {}, out, return_info)


def solve_continuous_lyapunov(
    a: Array, q: Array, *, return_info: bool = False, out: Array | None = None
) -> Array:
    """Solve ``a @ x + x @ a.conj().T = q``, for any `q`.

    Shapes:
        a (..., n, n), q (..., n, n) -> (..., n, n)

    Failure:
        As for `solve_sylvester`.

    Derivative:
        Of any order, at repeated eigenvalues too.

    >>> solve_continuous_lyapunov([[-1, 0], [0, -2]], [[-2, -3], [-3, -8]])
    array([[1., 1.],
           [1., 2.]])
    """
    return call("solve_continuous_lyapunov", (a, q), {}, out, return_info)


def solve_discrete_lyapunov(
    a: Array, q: Array, *, return_info: bool = False, out: Array | None = None
) -> Array:
    """Solve ``a @ x @ a.conj().T - x + q = 0``, for any `q`.

    Shapes:
        a (..., n, n), q (..., n, n) -> (..., n, n)

    Failure:
        As for `solve_sylvester`, but where one eigenvalue times another's conjugate is 1.

    Derivative:
        Of any order, at repeated eigenvalues too.

    >>> solve_discrete_lyapunov([[0.5]], [[3]])
    array([[4.]])
    """
    return call("solve_discrete_lyapunov", (a, q), {}, out, return_info)


def solve_continuous_are(
    a: Array, b: Array, q: Array, r: Array, *, return_info: bool = False, out: Array | None = None
) -> Array:
    """Solve the Riccati equation ``aᴴ x + x a - x b r⁻¹ bᴴ x + q = 0``.

    The solution is the one that stabilises ``a - b k``, with the gain ``k = r⁻¹ bᴴ x``. Only the
    lower triangles of `q` and `r` are read.

    Shapes:
        a (..., n, n), b (..., n, m), q (..., n, n), r (..., m, m) -> (..., n, n)

    Failure:
        `info` is positive if there is no such solution, if the precision is too low to find it, if
        `r` is singular, or for NaN or infinity.

    Derivative:
        Of any order, at repeated eigenvalues too.

    >>> solve_continuous_are([[1]], [[1]], [[3]], [[1]])
    array([[3.]])
    """
    return call("solve_continuous_are", (a, b, q, r), {}, out, return_info)


def solve_discrete_are(
    a: Array, b: Array, q: Array, r: Array, *, return_info: bool = False, out: Array | None = None
) -> Array:
    """Solve the Riccati equation ``aᴴ x a - x - aᴴ x b k + q = 0``.

    The solution is the one that stabilises ``a - b k``, with the gain
    ``k = (r + bᴴ x b)⁻¹ bᴴ x a``. Only the lower triangles of `q` and `r` are read.

    Shapes:
        a (..., n, n), b (..., n, m), q (..., n, n), r (..., m, m) -> (..., n, n)

    Failure:
        As for `solve_continuous_are`, but `r` may be singular.

    Derivative:
        Of any order, at repeated eigenvalues too.

    >>> solve_discrete_are([[2]], [[1]], [[0]], [[1]])
    array([[3.]])
    """
    return call("solve_discrete_are", (a, b, q, r), {}, out, return_info)
