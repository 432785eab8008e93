"""Hermitian eigenproblems, and functions of Hermitian matrices."""

from typing import NamedTuple

from lanewise._dispatch import call
from lanewise._errors import refuses_lower
from lanewise._types import Array

__all__ = ["eigh", "eigvalsh", "expmh", "logmh", "powmh", "sqrtmh"]


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EighResultWithInfo(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array
    info: Array


@refuses_lower
def eigh(
    a: Array, b: Array | None = None, *, upper: bool = False, return_info: bool = False
) -> tuple[Array, ...]:
    """Return the ``(eigenvalues, eigenvectors)`` of Hermitian matrices.

    The eigenvalues are real and ascending. The eigenvectors are orthonormal columns, and the first
    largest entry of each is real and positive.

    Args:
        a: Only the lower triangle is read, and not the imaginary part of the diagonal.
        b: Positive definite matrices, read likewise. Solve ``a @ v = b @ v * w``, with
            ``v.conj().T @ b @ v`` the identity.
        upper: Read the upper triangles.
        return_info: Append `info` and do not raise.

    Shapes:
        a (..., n, n), b (..., n, n) -> eigenvalues (..., n), eigenvectors (..., n, n)

    Failure:
        `info` is 1 for NaN or infinity among the entries read, or no convergence. It is n + k if
        the leading minor of order k of `b` is not positive definite, or holds NaN.

    Derivative:
        Of any order where the eigenvalues differ. Where two are equal but for rounding, a loss
        that tells them apart has a gradient of NaN, and forward mode gives each value's derivative
        from one side. Gradients are Hermitian.

    >>> eigh([[2, 0], [0, 1]])
    EighResult(eigenvalues=array([1., 2.]), eigenvectors=array([[0., 1.],
           [1., 0.]]))
    """
    results = call("eigh", (a, b), {"upper": upper}, None, return_info)
    return EighResultWithInfo(*results) if return_info else EighResult(*results)


@refuses_lower
def eigvalsh(
    a: Array,
    b: Array | None = None,
    *,
    upper: bool = False,
    return_info: bool = False,
    out: Array | None = None,
) -> Array:
    """Compute the eigenvalues of `eigh` alone, which is faster. They agree to within rounding.

    `out`, which is real, receives them.

    Shapes:
        a (..., n, n), b (..., n, n) -> (..., n)

    Failure:
        As for `eigh`.

    Derivative:
        As for `eigh`.

    >>> eigvalsh([[2, 1], [1, 2]])
    array([1., 3.])
    """
    return call("eigvalsh", (a, b), {"upper": upper}, out, return_info)


@refuses_lower
def powmh(
    a: Array, p: float, *, upper: bool = False, return_info: bool = False, out: Array | None = None
) -> Array:
    """Raise Hermitian matrices to a power.

    Args:
        a: Read as by `eigh`.
        p: A real number. An integer takes eigenvalues of any sign, and if negative none that is
            zero. Other negative powers need positive eigenvalues, and other positive powers take
            those above ``-n * eps * norm(a, 2)`` as at least zero.
        upper: Read the upper triangle.
        return_info: Return ``(result, info)`` and do not raise.
        out: Receives the result.

    Shapes:
        a (..., n, n) -> (..., n, n)

    Failure:
        `info` is 1 as for `eigh`, or 2 for an eigenvalue that `p` does not take.

    Derivative:
        To second order, for `a`, and at equal eigenvalues too. The gradient is Hermitian.

    >>> powmh([[4, 0], [0, 16]], -0.5)
    array([[0.5 , 0.  ],
           [0.  , 0.25]])
    """
    return call("powmh", (a,), {"p": p, "upper": upper}, out, return_info)


@refuses_lower
def logmh(
    a: Array, *, upper: bool = False, return_info: bool = False, out: Array | None = None
) -> Array:
    """Compute the logarithms of Hermitian positive definite matrices, with the flags of `powmh`.

    Shapes:
        a (..., n, n) -> (..., n, n)

    Failure:
        `info` is 1 as for `eigh`, or 2 for an eigenvalue that is not positive.

    Derivative:
        As for `powmh`.

    >>> logmh([[1, 0], [0, 2]]).round(3)
    array([[0.   , 0.   ],
           [0.   , 0.693]])
    """
    return call("logmh", (a,), {"upper": upper}, out, return_info)


@refuses_lower
def expmh(
    a: Array, *, upper: bool = False, return_info: bool = False, out: Array | None = None
) -> Array:
    """Compute the exponentials of Hermitian matrices, with the flags of `powmh`.

    Shapes:
        a (..., n, n) -> (..., n, n)

    Failure:
        `info` is 1 as for `eigh`.

    Derivative:
        As for `powmh`.

    >>> expmh([[0, 1], [1, 0]]).round(3)
    array([[1.543, 1.175],
           [1.175, 1.543]])
    """
    return call("expmh", (a,), {"upper": upper}, out, return_info)


@refuses_lower
def sqrtmh(
    a: Array, *, upper: bool = False, return_info: bool = False, out: Array | None = None
) -> Array:
    """Compute the square roots of positive semidefinite matrices, with the flags of `powmh`.

    Shapes:
        a (..., n, n) -> (..., n, n)

    Failure:
        As for ``powmh(a, 0.5)``.

    Derivative:
        As for `powmh`. At a matrix that is singular but for rounding, it is infinite or NaN.

    >>> sqrtmh([[5, 4], [4, 5]])
    array([[2., 1.],
           [1., 2.]])
    """
    return call("sqrtmh", (a,), {"upper": upper}, out, return_info)
