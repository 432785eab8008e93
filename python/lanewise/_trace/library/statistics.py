"""Moments, and the reductions that skip NaN."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise._trace.array import implements
from lanewise._trace.library.support import (
    as_array,
    axes_of,
    by_parts,
    checked,
    floating,
    into,
    like,
    reuse,
    squared_modulus,
    stop_gradient,
)
from lanewise._types import Array

reuse(np, "ptp")


def _inexact(a: Array, dtype: Any) -> Array:
    return floating(a if dtype is None else as_array(a).astype(dtype))


def _count(a: Array, axis: Any, keepdims: bool, where: Array) -> Array:
    if where is True:
        return math.prod(a.shape[i] for i in axes_of(axis, a.ndim))
    return np.sum(like(a.real, np.broadcast_to(where, a.shape)), axis, keepdims=keepdims)


def _sum(a: Array, axis: Any, keepdims: bool, where: Array) -> Array:
    return np.sum(a if where is True else np.where(where, a, 0), axis, keepdims=keepdims)


def _as_asked(value: Array, dtype: Any, out: Any) -> Array:
    return into(out, value if dtype is None else value.astype(dtype))


@implements(np.mean)
def mean(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Array = True,
) -> Array:
    a = _inexact(a, dtype)
    return _as_asked(_sum(a, axis, keepdims, where) / _count(a, axis, keepdims, where), dtype, out)


def _variance(skips_nan: bool) -> Callable[..., Array]:
    def variance(
        a: Array,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: bool = False,
        *,
        where: Array = True,
        mean: Array | None = None,
        correction: Any = None,
    ) -> Array:
        if correction is not None and ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        is_inexact = as_array(a).type.is_floating
        a = _inexact(a, dtype)
        where = _numbers(a, where) if skips_nan and is_inexact else where
        centre = np.mean(a, axis, keepdims=True, where=where) if mean is None else mean
        squares = _sum(squared_modulus(a - centre), axis, keepdims, where)
        freedom = _count(a, axis, keepdims, where) - (ddof if correction is None else correction)
        least = np.nan if skips_nan and is_inexact else 0
        return _as_asked(squares / np.where(freedom > 0, freedom, least), dtype, out)

    return variance


def _deviation(variance: Callable[..., Array]) -> Callable[..., Array]:
    def deviation(
        a: Array, axis: Any = None, dtype: Any = None, out: Any = None, *args: Any, **kwargs: Any
    ) -> Array:
        return _as_asked(np.sqrt(variance(a, axis, dtype, None, *args, **kwargs)), dtype, out)

    return deviation


implements(np.std)(_deviation(implements(np.var)(_variance(skips_nan=False))))
implements(np.nanstd)(_deviation(implements(np.nanvar)(_variance(skips_nan=True))))


def _numbers(a: Array, where: Array) -> Array:
    return np.equal(a, a) if where is True else np.equal(a, a) & where


@implements(np.nanmean)
def nanmean(a: Array, *args: Any, where: Array = True, **kwargs: Any) -> Array:
    return mean(a, *args, where=_numbers(a, where), **kwargs)


def _replacing_nan(function: Callable[..., Array], neutral: float) -> Callable[..., Array]:
    def apply(a: Array, *args: Any, **kwargs: Any) -> Array:
        is_inexact = as_array(a).type.is_floating
        return function(np.where(np.isnan(a), neutral, a) if is_inexact else a, *args, **kwargs)

    return apply


implements(np.nansum)(_replacing_nan(np.sum, 0))
implements(np.nanprod)(_replacing_nan(np.prod, 1))
implements(np.nancumsum)(_replacing_nan(np.cumsum, 0))
implements(np.nancumprod)(_replacing_nan(np.cumprod, 1))


def _extreme_number(extreme: Callable[..., Array], neutral: float) -> Callable[..., Array]:
    def find(
        a: Array, axis: Any = None, out: Any = None, keepdims: bool = False, **kwargs: Any
    ) -> Array:
        found = _replacing_nan(extreme, neutral)(a, axis, keepdims=keepdims, **kwargs)
        if as_array(a).type.is_floating and "initial" not in kwargs:
            found = np.where(np.all(np.isnan(a), axis, keepdims=keepdims), np.nan, found)[()]
        return into(out, found)

    return find


implements(np.nanmax)(_extreme_number(np.max, -math.inf))
implements(np.nanmin)(_extreme_number(np.min, math.inf))


@implements(getattr(np, "minmax", None))
def minmax(
    a: Array, axis: Any = None, out: Any = None, keepdims: bool = False, **options: Any
) -> tuple[Array, ...]:
    """An option that is a tuple has one value for the minimum and one for the maximum."""
    options |= {"out": out, "keepdims": keepdims}
    return tuple(
        extreme(a, axis, **{key: x[i] if type(x) is tuple else x for key, x in options.items()})
        for i, extreme in enumerate((np.min, np.max))
    )


def _cumulative(function: Callable[..., Array], neutral: int) -> Callable[..., Array]:
    def apply(
        x: Array,
        /,
        *,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        include_initial: bool = False,
    ) -> Array:
        x = np.atleast_1d(x)
        if axis is None and x.ndim > 1:
            raise ValueError(
                "For arrays which have more than one dimension ``axis`` argument is required."
            )
        found = function(x, axis or 0, dtype)
        return into(out, np.insert(found, 0, neutral, axis or 0) if include_initial else found)

    return apply


implements(getattr(np, "cumulative_sum", None))(_cumulative(np.cumsum, 0))
implements(getattr(np, "cumulative_prod", None))(_cumulative(np.cumprod, 1))


@implements(np.average)
def average(
    a: Array,
    axis: Any = None,
    weights: Array | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    a = as_array(a)
    if weights is None:
        found, total = mean(a, axis, keepdims=keepdims), _count(a, axis, keepdims, True)
    else:
        weights, axes = floating(weights), axes_of(axis, a.ndim)
        if weights.shape != a.shape:
            if axis is None:
                raise TypeError("Axis must be specified when shapes of a and weights differ.")
            if weights.shape != tuple(a.shape[i] for i in axes):
                raise ValueError("Shape of weights must be consistent with shape of a along axis.")
            weights = np.moveaxis(
                weights[(..., *[None] * (a.ndim - len(axes)))], range(len(axes)), axes
            )
        total = np.sum(weights, axis, keepdims=keepdims)
        found = np.sum(a * weights, axis, keepdims=keepdims) / total
    if not returned:
        return found
    return found, like(as_array(found), np.broadcast_to(total, np.shape(found))).copy()[()]


@implements(np.cov)
def cov(
    m: Array,
    y: Array | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Array | None = None,
    aweights: Array | None = None,
    *,
    dtype: Any = None,
) -> Array:
    def variables(x: Array, is_first: bool) -> Array:
        if np.ndim(x) > 2:
            raise ValueError("cov: an array has more than 2 dimensions")
        rows = np.atleast_2d(_inexact(x, dtype))
        is_one_variable = np.ndim(x) < 2 if is_first else len(rows) == 1
        return rows if rowvar or is_one_variable else rows.T

    x = variables(m, True) if y is None else np.vstack([variables(m, True), variables(y, False)])
    ddof = int(not bias) if ddof is None else ddof
    given = [as_array(w) for w in (fweights, aweights) if w is not None]
    if not given:
        x = x - np.mean(x, 1, keepdims=True)
        weighted, freedom = x, x.shape[1] - ddof
    else:
        if any(w.shape != x.shape[1:] for w in given):
            raise RuntimeError("incompatible numbers of samples and weights")
        weights = math.prod(checked(w, ~(w < 0), "has a negative weight") for w in given)
        x = x - np.average(x, 1, weights, keepdims=True)
        weighted, total = x * weights, np.sum(weights)
        freedom = total - ddof * (1 if aweights is None else np.sum(weights * aweights) / total)
    return np.squeeze(x @ weighted.T.conj() / np.maximum(freedom, 0))


@implements(np.corrcoef)
def corrcoef(x: Array, y: Array | None = None, rowvar: bool = True, *, dtype: Any = None) -> Array:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviations = np.sqrt(np.diagonal(c).real)
    c = c / deviations[:, None] / deviations
    # The clip only undoes rounding, so it must not touch the derivatives.
    return c + stop_gradient(by_parts(lambda part: np.clip(part, -1, 1), c) - c)
