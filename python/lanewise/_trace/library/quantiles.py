"""Medians and quantiles."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise._trace.array import implements, plain
from lanewise._trace.library.support import as_array, as_rows, checked, floating, into, like
from lanewise._trace.session import refuse
from lanewise._types import Array


class _Ordered:
    """The order statistics of each row."""

    def __init__(self, rows: Array, skips_nan: bool) -> None:
        if not rows.shape[1]:
            rows = like(floating(rows), np.full((len(rows), 1), np.nan))
        self.rows = np.sort(rows, 1)
        self.skips_nan = skips_nan and rows.type.is_floating
        #: How many entries count, as a number or a column.
        self.count: Array = rows.shape[1]
        if self.skips_nan:
            self.count = np.sum(~np.isnan(rows), 1, keepdims=True)

    def __getitem__(self, places: Array) -> Array:
        """Whole numbers, which are clipped. A row gives NaN if it has one that counts."""
        places = np.maximum(np.minimum(places, self.count - 1), 0)
        found: Array = np.take_along_axis(self.rows, np.atleast_2d(places).astype(np.intp), 1)
        if self.skips_nan or not found.type.is_floating:
            return found
        last = self.rows[:, -1:]
        return np.where(np.isnan(last), last, found)

    def between(self, place: Array, fraction: Array) -> Array:
        """From the nearer end, which keeps the result monotonic and within the two."""
        low, high = floating(self[place]), floating(self[place + 1])
        gap = high - low
        return np.where(fraction >= 0.5, high - gap * (1 - fraction), low + gap * fraction)


def _median(skips_nan: bool) -> Callable[..., Array]:
    def median(
        a: Array,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        keepdims: bool = False,
    ) -> Array:
        rows, shape = as_rows(floating(a), axis, keepdims)
        ordered = _Ordered(rows, skips_nan)
        low, high = ordered[(ordered.count - 1) // 2], ordered[ordered.count // 2]
        is_odd, mean = ordered.count % 2 == 1, (low + high) / 2
        found = np.where(is_odd, low, mean) if ordered.skips_nan else low if is_odd else mean
        return into(out, found.reshape(shape)[()])

    return median


implements(np.median)(_median(skips_nan=False))
implements(np.nanmedian)(_median(skips_nan=True))

#: Hyndman and Fan's continuous estimators put the kth of n at (k - alpha) / (n + 1 - alpha - beta).
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


def _estimate(ordered: _Ordered, q: Array, method: str) -> Array:
    n = ordered.count
    if method in _ROUNDINGS:
        return ordered[_ROUNDINGS[method]((n - 1) * q)]
    if method == "inverted_cdf":
        return ordered[np.ceil(n * q - 1)]
    if method == "closest_observation":
        return ordered[np.rint(n * q) - 1]
    if method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        place = n * q + (alpha + q * (1 - alpha - beta)) - 1
    else:
        place = n * q - 1 if method == "averaged_inverted_cdf" else (n - 1) * q
    below = np.floor(place)
    if method == "midpoint":
        return ordered.between(below, np.where(place == below, 0, 0.5))
    if method == "averaged_inverted_cdf":
        return ordered.between(below, np.where(place == below, 0.5, 1))
    return ordered.between(below, place - below)


def _quantile(whole: int, skips_nan: bool) -> Callable[..., Array]:
    def quantile(
        a: Array,
        q: Array,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: Any = "linear",
        keepdims: bool = False,
        *,
        weights: Array | None = None,
    ) -> Array:
        if weights is not None:
            refuse(
                "weigh a quantile",
                "with i = np.argsort(a) and c = np.cumsum(weights[i]), write "
                "a[i][np.searchsorted(c, q * c[-1])]",
            )
        a, q = as_array(a), np.divide(q, whole)
        np.quantile(np.zeros(1, a.dtype), plain(q), method=method)  # which checks the arguments
        q = checked(q, (q >= 0) & (q <= 1), "has a quantile out of range")
        rows, shape = as_rows(a, axis, keepdims)
        found = _estimate(_Ordered(rows, skips_nan), np.ravel(q), method)
        return into(out, found.T.reshape(np.shape(q) + shape)[()])

    return quantile


implements(np.quantile)(_quantile(1, skips_nan=False))
implements(np.percentile)(_quantile(100, skips_nan=False))
implements(np.nanquantile)(_quantile(1, skips_nan=True))
implements(np.nanpercentile)(_quantile(100, skips_nan=True))
