"""The residuals' linear model at a point, reduced to a triangle."""

from typing import NamedTuple

import numpy as np

from lanewise._cholesky import cholesky
from lanewise._derivatives import jacobian
from lanewise._loops import cond
from lanewise._solve import solve_triangular
from lanewise._solvers.support import Function
from lanewise._types import Array

#: With fewer entries in the Jacobian, a QR costs too little to be worth avoiding.
_FEW_ENTRIES = 48


class Linear(NamedTuple):
    """J = Q R diag(norms), and Qᵀ r = c size.

    R and c have no units, so nothing that follows can overflow or depend on the user's.
    """

    #: Those of J's columns, and that of r.
    norms: Array
    size: Array
    #: [R c]. The row of a column of J that depends on earlier ones is zero.
    factor: Array

    @property
    def cosines(self) -> Array:
        """Of r with each column of J."""
        return self.factor[:, -1] @ np.triu(self.factor[:, :-1])

    @property
    def newton_step(self) -> Array:
        return np.where(self.norms > 0, -solved(self.factor) * self.size / self.norms, 0)

    @property
    def is_finite(self) -> Array:
        return np.sum(self.norms) + self.size < np.inf


def linearised(residuals: Function, x: Array) -> Linear:
    """By the normal equations where those keep half the digits, and otherwise by a QR."""
    columns = columns_at(residuals, x)
    if columns[:-1].size < _FEW_ENTRIES:
        return by_qr(columns)
    quick, _, is_accurate = by_normal_equations(columns)
    # From a point of its own, or the QR would share the columns, which would have to be stored.
    return cond(  # type: ignore[no-any-return]
        is_accurate,
        lambda: quick,
        lambda: by_qr(columns_at(residuals, np.where(is_accurate, 0, x))),
    )


def columns_at(residuals: Function, x: Array) -> Array:
    """[J r], transposed."""
    return np.concatenate([jacobian(residuals)(x).T, [residuals(x)]])


def by_normal_equations(columns: Array) -> tuple[Linear, Array, Array]:
    """Also the inverse of J's triangle, and whether half the digits are right."""
    n, limits = len(columns) - 1, np.finfo(columns.dtype)
    gram = columns @ columns.T
    squares = gram.diagonal()
    is_in_range = np.all((squares > limits.tiny / limits.eps) & (squares < np.inf))
    norms, identity = np.sqrt(squares), np.eye(n)
    # A diagonal that is too large by its rounding keeps a dependent column from failing.
    normal = np.where(is_in_range, gram[:n, :n] * (1 + n * limits.eps * identity), identity)
    upper, _ = cholesky(normal, upper=True, return_info=True)
    inverse = _substituted(upper, identity)
    factor = np.column_stack([upper * (1 / norms[:n]), gram[n, :n] @ inverse * (1 / norms[n])])
    # ‖R⁻¹‖² bounds the condition number of RᵀR, but for a factor of n.
    return (
        Linear(norms[:n], norms[n], factor),
        inverse,
        is_in_range & (squares[:n] @ np.sum(inverse * inverse, 1) < limits.eps**-0.5),
    )


def by_qr(columns: Array) -> Linear:
    norms = np.linalg.norm(columns, axis=1)
    factor = triangularised(columns / np.where(norms == 0, 1, norms)[:, None])
    return Linear(norms[:-1], norms[-1], factor)


def triangularised(columns: Array) -> Array:
    """[R c], from the columns of [A b].

    It is the modified Gram-Schmidt process, which on [A b] is as stable as Householder's. Unlike
    `qr` it leaves out a dependent column, and at any size it is part of a GPU's one kernel.
    """
    n = len(columns) - 1
    rounding = n * (4 * np.finfo(columns.dtype).eps) ** 2 * np.sum(columns * columns, 1)
    rows = []
    for k in range(n):
        dots = columns @ columns[0]
        is_dependent = dots[0] <= rounding[k]
        reciprocal = np.where(is_dependent, 0, 1 / np.sqrt(dots[0]))
        rows.append(np.concatenate([np.zeros(k), dots * reciprocal]))
        columns = columns[1:] - (rows[k][k + 1 :] * reciprocal)[:, None] * columns[0]
    return np.stack(rows)


def solved(system: Array) -> Array:
    """R⁻¹ c, from [R c]. A dependent column's entry is zero."""
    return _substituted(_nonsingular(system[:, :-1]), system[:, -1])


def inverted(triangle: Array) -> Array:
    """R⁻¹, where a dependent column's row and column are zero."""
    return _substituted(_nonsingular(triangle), np.eye(len(triangle))) * (triangle.diagonal() != 0)


def _nonsingular(triangle: Array) -> Array:
    return np.where(np.eye(len(triangle), dtype=bool) & (triangle == 0), 1, triangle)


def _substituted(triangle: Array, b: Array) -> Array:
    return solve_triangular(triangle, b, upper=True, return_info=True)[0]
