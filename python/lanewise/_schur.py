"""The general eigenproblem, and the Schur decomposition."""

from typing import Literal, NamedTuple

from lanewise._dispatch import call
from lanewise._types import Array

__all__ = ["eig", "eigvals", "logm", "schur", "sqrtm"]


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EigResultWithInfo(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array
    info: Array


class SchurResult(NamedTuple):
    T: Array
    Z: Array


class SchurResultWithInfo(NamedTuple):
    T: Array
    Z: Array
    info: Array


def eig(a: Array, *, return_info: bool = False) -> tuple[Array, ...]:
    """Return the ``(eigenvalues, eigenvectors)`` of square matrices.

    Both are complex, and complex64 for the half types. The eigenvalues ascend by real part, and
    then by imaginary part. The eigenvectors are columns of unit length, and the first largest entry
    of each is real and positive. A real matrix's eigenpairs are exactly real, or exactly conjugate
    to others.

    Args:
        a: The matrices.
        return_info: Append `info` and do not raise.

    Shapes:
        a (..., n, n) -> eigenvalues (..., n), eigenvectors (..., n, n)

    Failure:
        `info` is 1 for NaN or infinity, or no convergence.

    Derivative:
        Of any order where the eigenvalues differ. Where two are equal but for rounding, a loss
        that tells them apart has a gradient of NaN. So has any loss if the matrix is defective.

    >>> eig([[2, 0], [0, 1]])
    EigResult(eigenvalues=array([1.+0.j, 2.+0.j]), eigenvectors=array([[0.+0.j, 1.+0.j],
           [1.+0.j, 0.+0.j]]))
    """
    results = call("eig", (a,), {}, None, return_info)
    return EigResultWithInfo(*results) if return_info else EigResult(*results)


def eigvals(a: Array, *, return_info: bool = False, out: Array | None = None) -> Array:
    """Compute the eigenvalues of `eig` alone, which is faster. They agree to within rounding.

    `out`, which is complex, receives them.

    Shapes:
        a (..., n, n) -> (..., n)

    Failure:
        As for `eig`.

    Derivative:
        As for `eig`.

    >>> eigvals([[1, -2], [2, 1]])
    array([1.-2.j, 1.+2.j])
    """
    return call("eigvals", (a,), {}, out, return_info)


def schur(
    a: Array, *, output: Literal["real", "complex"] = "real", return_info: bool = False
) -> tuple[Array, ...]:
    """Return the ``(T, Z)`` with ``a = Z @ T @ Z.conj().T``, `Z` unitary and `T` upper triangular.

    The eigenvalues lie along the diagonal of `T`, in no particular order.

    Args:
        a: The matrices.
        output: With "real", a real matrix has real factors, and each pair of complex eigenvalues
            is a block ``[[p, q], [r, p]]`` of `T` with ``q * r < 0``. A complex matrix has complex
            factors either way.
        return_info: Append `info` and do not raise.

    Shapes:
        a (..., n, n) -> T (..., n, n), Z (..., n, n)

    Failure:
        As for `eig`.

    Derivative:
        None, since the factors are not unique.

    >>> schur([[1, 0], [3, 2]]).T
    array([[2., 3.],
           [0., 1.]])
    """
    results = call("schur", (a,), {"output": output}, None, return_info)
    return SchurResultWithInfo(*results) if return_info else SchurResult(*results)


def sqrtm(a: Array, *, return_info: bool = False, out: Array | None = None) -> Array:
    """Compute the principal square root, whose eigenvalues have no negative real part.

    It is real if `a` is. For the root of a real matrix with a negative eigenvalue, pass ``a + 0j``.
    `sqrtmh` is faster for a Hermitian matrix. `out` receives the result.

    Shapes:
        a (..., n, n) -> (..., n, n)

    Failure:
        `info` is 1 as for `eig`. It is 2 if `a` is real and has an eigenvalue that is negative
        beyond rounding, or if its zero eigenvalues are defective.

    Derivative:
        Of any order, at repeated eigenvalues too. NaN if `a` is singular.

    >>> sqrtm([[4, 5], [0, 9]])
    array([[2., 1.],
           [0., 3.]])
    """
    return call("sqrtm", (a,), {}, out, return_info)


def logm(a: Array, *, return_info: bool = False, out: Array | None = None) -> Array:
    """Compute the principal logarithm, whose eigenvalues' imaginary parts are in (-π, π].

    It is real if `a` is. For that of a real matrix with a negative eigenvalue, pass ``a + 0j``.
    `out` receives the result.

    Shapes:
        a (..., n, n) -> (..., n, n)

    Failure:
        `info` is 1 as for `eig`. It is 2 if `a` is real and has a negative eigenvalue, as a half
        turn has, or if an eigenvalue is zero but for rounding.

    Derivative:
        Of any order, at repeated eigenvalues too.

    >>> logm([[1, 3], [0, 1]]).round(12) + 0
    array([[0., 3.],
           [0., 0.]])
    """
    return call("logm", (a,), {}, out, return_info)
