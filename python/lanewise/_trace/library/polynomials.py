"""Polynomials, whose coefficients go from the highest power down."""

from typing import Any

import numpy as np

from lanewise._trace.array import implements
from lanewise._trace.library.support import as_array, checked, floating, reuse
from lanewise._types import Array

reuse(np, "polyadd polyder polysub polyval")


@implements(np.vander)
def vander(x: Array, N: int | None = None, increasing: bool = False) -> Array:
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    count = len(x) if N is None else N
    x = x if x.type.is_floating else x * np.ones(1, int)
    powers = [np.ones_like(x), x]
    while len(powers) < count:
        powers.append(powers[-1] * x)
    return np.stack(powers, 1)[:, :count][:, :: 1 if increasing else -1]


@implements(np.poly)
def poly(seq_of_zeros: Array) -> Array:
    if seq_of_zeros.ndim > 1:
        if seq_of_zeros.ndim > 2 or not 0 < len(seq_of_zeros) == seq_of_zeros.shape[1]:
            raise ValueError("input must be 1d or non-empty square 2d array.")
        of_matrix = poly(np.linalg.eigvals(seq_of_zeros))
        return of_matrix if seq_of_zeros.dtype.kind == "c" else of_matrix.real
    found: Array = np.ones(1)
    for zero in np.atleast_1d(floating(seq_of_zeros)):
        found = np.append(found, 0) - np.append(0, zero * found)
    return found


@implements(np.roots)
def roots(p: Array) -> Array:
    """The eigenvalues of the companion matrix. NumPy drops leading zeros, and so has fewer."""
    p = np.atleast_1d(floating(p))
    if p.ndim != 1:
        raise ValueError("Input must be a rank-1 array.")
    if len(p) < 2:
        return p[:0]
    lead = checked(p[0], p[0] != 0, "has a leading coefficient of zero, so it has fewer roots")
    return np.linalg.eigvals(np.vstack([-p[1:] / lead, np.eye(len(p) - 2, len(p) - 1)]))


@implements(np.polyint)
def polyint(p: Array, m: int = 1, k: Array | None = None) -> Array:
    if m < 0:
        raise ValueError("Order of integral must be positive (see polyder)")
    constants = np.atleast_1d(0 if k is None else k)
    if 1 != len(constants) < m:
        raise ValueError("k must be a scalar or a rank-1 array of length 1 or >m.")
    for i in range(m):
        p = np.append(p / np.arange(len(p), 0, -1), constants[i % len(constants)])
    return p


@implements(np.polyfit)
def polyfit(
    x: Array,
    y: Array,
    deg: int,
    rcond: Any = None,
    full: bool = False,
    w: Array | None = None,
    cov: Any = False,
) -> Any:
    x, y = floating(x), floating(y)
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or y.ndim not in (1, 2) or not 0 < len(x) == len(y):
        raise TypeError(
            f"polyfit: x must be (m,) and y (m,) or (m, k), got {x.shape} and {y.shape}"
        )
    rcond = len(x) * float(np.finfo(x.dtype).eps) if rcond is None else rcond
    design = as_array(np.vander(x, deg + 1))
    if w is not None:
        if np.shape(w) != x.shape:
            raise TypeError("expected w and y to have the same length")
        design, y = (design.T * w).T, (y.T * w).T
    scale = np.linalg.norm(design, axis=0)
    design = design / scale
    solution, residuals, rank, s = np.linalg.lstsq(design, y, rcond)
    coefficients = (solution.T / scale).T
    if full:
        return coefficients, residuals, rank, s, rcond
    if not cov:
        return coefficients
    freedom = len(x) - deg - 1
    if cov != "unscaled" and freedom <= 0:
        raise ValueError(
            "the number of data points must exceed order to scale the covariance matrix"
        )
    covariance = np.linalg.inv(design.T @ design) / np.outer(scale, scale)
    variance = 1 if cov == "unscaled" else residuals / freedom
    return coefficients, (covariance if y.ndim == 1 else covariance[..., None]) * variance
