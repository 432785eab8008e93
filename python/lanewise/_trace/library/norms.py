"""Norms and condition numbers."""

import math
from typing import Any

import numpy as np

from lanewise import _core, _orthogonal, _solve
from lanewise._trace.array import from_item, implements
from lanewise._trace.library.support import as_rows, axes_of, fixed, floating, like
from lanewise._types import Array


def _euclidean(x: Array, axes: tuple[int, ...]) -> Array:
    if len(axes) == x.ndim or len(axes) == 1:
        along = None if len(axes) == x.ndim else axes[0]
        return from_item(_core.items.norm(x.as_item(), along), x.type.real)
    rows, shape = as_rows(x, axes, False)
    return _euclidean(rows, (1,)).reshape(shape)


def _of_vectors(x: Array, order: Any, axes: tuple[int, ...]) -> Array:
    if order in (None, 2):
        return _euclidean(x, axes)
    if isinstance(order, str):
        raise ValueError(f"Invalid norm order '{order}' for vectors")
    if order == 0:
        return np.sum(like(x.real, x != 0), axes)
    if order == 1:
        return np.sum(abs(x), axes)
    if abs(order) == math.inf:
        return (np.max if order > 0 else np.min)(abs(x), axes)
    return np.sum(abs(x) ** order, axes) ** (1 / order)


def _of_matrices(x: Array, order: Any, axes: tuple[int, ...]) -> Array:
    if order in (None, "fro", "f"):
        return _euclidean(x, axes)
    a = np.moveaxis(x, axes, (-2, -1))
    if order == "nuc":
        return np.sum(_orthogonal.svdvals(a), -1)
    if isinstance(order, str) or abs(order) not in (1, 2, math.inf):
        raise ValueError("Invalid norm order for matrices.")
    sizes = _orthogonal.svdvals(a) if abs(order) == 2 else abs(a).sum(-2 if abs(order) == 1 else -1)
    return (np.max if order > 0 else np.min)(sizes, -1)


def _norm(x: Array, order: Any, axis: Any, keepdims: bool, of_matrices: bool) -> Array:
    x, axes = floating(x), axes_of(axis, np.ndim(x))
    found = (_of_matrices if of_matrices else _of_vectors)(x, fixed(order, "a norm's order"), axes)
    return np.expand_dims(found, axes) if keepdims else found


@implements(np.linalg.norm)
def norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    count = len(axes_of(axis, np.ndim(x)))
    if count not in (1, 2) and not (axis is None and ord is None):
        raise ValueError("Improper number of dimensions to norm.")
    return _norm(x, ord, axis, keepdims, of_matrices=count == 2)


@implements(getattr(np.linalg, "vector_norm", None))
def vector_norm(x: Array, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    return _norm(x, ord, axis, keepdims, of_matrices=False)


@implements(getattr(np.linalg, "matrix_norm", None))
def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    return _norm(x, ord, (-2, -1), keepdims, of_matrices=True)


@implements(np.linalg.cond)
def cond(x: Array, p: Any = None) -> Array:
    """Infinite for a singular matrix, and NaN only for one that holds NaN."""
    if p in (None, 2, -2):
        s = np.linalg.svd(x, compute_uv=False)
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    else:
        inverse, info = _solve.inv(x, return_info=True)
        ratio = np.where(info == 0, matrix_norm(x, ord=p) * matrix_norm(inverse, ord=p), math.nan)
    return np.where(np.isnan(ratio) & ~np.any(np.isnan(x), (-2, -1)), math.inf, ratio)[()]
