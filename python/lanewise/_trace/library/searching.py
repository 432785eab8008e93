"""Places of extremes, places in a sorted array, and counts in bins."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise._trace.array import implements, plain, varies
from lanewise._trace.library.sorting import precedes
from lanewise._trace.library.support import (
    as_array,
    as_rows,
    checked,
    fixed,
    floating,
    into,
    like,
    promoted,
)
from lanewise._trace.session import refuse
from lanewise._types import Array


def _place_of(extreme: Callable[..., Array], ignored: float | None = None) -> Callable[..., Array]:
    """The first place of an extreme, or of a NaN unless `ignored` stands in for those."""

    def find(a: Array, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Array:
        rows, shape = as_rows(a, axis if axis is None else operator.index(axis), keepdims)
        is_nan = np.isnan(rows)
        if ignored is not None and rows.type.is_floating:
            rows = np.where(is_nan, ignored, rows)
        is_hit = rows == extreme(rows, 1, keepdims=True)
        if ignored is None and rows.type.is_floating:
            is_hit = is_hit | is_nan
        n = rows.shape[1]
        places = np.min(np.where(is_hit, np.arange(n), n), 1)
        if ignored is not None:
            places = checked(places, ~np.all(is_nan, 1), "has a slice that is all NaN")
        return into(out, places.reshape(shape)[()])

    return find


implements(np.argmax)(_place_of(np.max))
implements(np.argmin)(_place_of(np.min))
implements(np.nanargmax)(_place_of(np.max, -math.inf))
implements(np.nanargmin)(_place_of(np.min, math.inf))


@implements(np.count_nonzero)
def count_nonzero(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    return np.sum(a if a.dtype == bool else a != 0, axis, keepdims=keepdims)


@implements(np.isin)
def isin(
    element: Array,
    test_elements: Array,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> Array:
    found = np.any(np.reshape(element, (-1, 1)) == np.ravel(test_elements), 1)
    return (~found if invert else found).reshape(np.shape(element))


@implements(np.searchsorted)
def searchsorted(a: Array, v: Array, side: Any = "left", sorter: Array | None = None) -> Array:
    """Bisection without branches: the answer always lies in ``[low, low + length]``."""
    np.searchsorted(plain(a), plain(v), side)  # which checks the arguments
    a, v = promoted(a if sorter is None else as_array(a)[sorter], v)

    def is_passed(place: Array) -> Array:
        entry = np.take(a, place, mode="clip")
        return precedes(entry, v) if side == "left" else ~precedes(v, entry)

    low, length = np.zeros(v.shape, int), len(a)
    while length > 1:
        half = length // 2
        low, length = np.where(is_passed(low + half), low + half, low), length - half
    return low + is_passed(low) if length else low[()]


@implements(np.digitize)
def digitize(x: Array, bins: Array, right: bool = False) -> Array:
    np.digitize(plain(x), plain(bins), right)
    bins, side = as_array(bins), "left" if right else "right"
    rising = searchsorted(bins, x, side)
    rises = np.all(~precedes(bins[1:], bins[:-1]))
    if not varies(rises) and rises:
        return rising
    falling = len(bins) - searchsorted(bins[::-1], x, side)
    is_monotonic = rises | np.all(~precedes(bins[:-1], bins[1:]))
    return checked(np.where(rises, rising, falling), is_monotonic, "has bins that are out of order")


def _tally(places: Array, weights: Array | None, length: int) -> Array:
    weights = as_array(1 if weights is None else weights)
    totals = like(weights, np.zeros(length))
    np.add.at(totals, places, weights)
    return totals


@implements(np.bincount)
def bincount(x: Array, /, weights: Array | None = None, minlength: int = 0) -> Array:
    """For traced `x` the length is `minlength`, and an item that needs more fails."""
    length = len(np.bincount(plain(x), plain(weights), fixed(minlength, "a length")))
    if varies(x) and not minlength:
        refuse("count into a number of bins that depends on the data", "give np.bincount minlength")
    x = as_array(x) + 0
    x = checked(x, (x >= 0) & (x < length), "has a value outside the bins of np.bincount")
    return _tally(x, None if weights is None else floating(weights), length)


@implements(np.histogram_bin_edges)
def histogram_bin_edges(a: Array, bins: Any = 10, range: Any = None, weights: Any = None) -> Array:
    if isinstance(bins, str):
        refuse("choose the number of bins from the data", "give bins as a number, or as edges")
    if np.ndim(bins):
        edges = as_array(bins)
        return checked(edges, ~np.any(edges[:-1] > edges[1:]), "has bins that are out of order")
    count = operator.index(fixed(bins, "the number of bins"))
    if count < 1:
        raise ValueError("`bins` must be positive, when an integer")
    low, high = map(floating, (np.min(a), np.max(a)) if range is None else range)
    margin = np.where(low == high, 0.5, 0)
    edges = np.linspace(low - margin, high + margin, count + 1)
    is_range = np.isfinite(low) & np.isfinite(high) & (low <= high)
    return checked(edges, is_range, "has a histogram whose range is not finite, or is reversed")


def _histogram(
    columns: list[Array], bins: Any, ranges: Any, density: Any, weights: Array | None
) -> tuple[Array, list[Array]]:
    ranges = [None] * len(columns) if ranges is None else ranges
    edges = [histogram_bin_edges(*each) for each in zip(columns, bins, ranges, strict=True)]
    # Each axis has a bin for the outliers at either end. The last edge belongs to the last bin.
    shape = [len(e) + 1 for e in edges]
    place: Array = 0
    for x, e, length in zip(columns, edges, shape, strict=True):
        place = place * length + np.searchsorted(e, x, "right") - (x == e[-1])
    counts = _tally(place, weights, math.prod(shape)).reshape(shape)[(slice(1, -1),) * len(shape)]
    if density:
        counts = counts / counts.sum() / math.prod(np.ix_(*map(np.diff, edges)))
    return counts, edges


@implements(np.histogram)
def histogram(
    a: Array, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, Array]:
    if weights is not None and np.shape(weights) != np.shape(a):
        raise ValueError("weights should have the same shape as a.")
    weights = None if weights is None else np.ravel(weights)
    counts, edges = _histogram([np.ravel(a)], [bins], [range], density, weights)
    return counts, edges[0]


@implements(np.histogramdd)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, list[Array]]:
    is_table = getattr(sample, "ndim", 0) == 2
    columns = list(sample.T if is_table else np.atleast_2d(as_array(sample)))
    bins = bins if np.iterable(bins) else [bins] * len(columns)
    counts, edges = _histogram(columns, bins, range, density, weights)
    return floating(counts), edges


@implements(np.histogram2d)
def histogram2d(
    x: Array, y: Array, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, ...]:
    is_shared = np.iterable(bins) and len([*bins]) != 2
    counts, edges = histogramdd(
        [x, y], [bins, bins] if is_shared else bins, range, density, weights
    )
    return counts, *edges


@implements(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: Any = "C") -> Array:
    dims = fixed(dims, "a shape")
    np.ravel_multi_index(plain(multi_index), dims, mode, order)
    lengths = np.atleast_1d(dims).tolist()
    modes = [mode] * len(lengths) if isinstance(mode, str) else mode
    place: Array = np.intp(0)
    for i, n, how in [*zip(multi_index, lengths, modes, strict=True)][:: 1 if order == "C" else -1]:
        place = place * n + in_range(as_array(i), n, how)
    return place


@implements(np.unravel_index)
def unravel_index(indices: Array, shape: Any, order: Any = "C") -> tuple[Array, ...]:
    lengths = np.atleast_1d(fixed(shape, "a shape")).tolist()
    np.unravel_index(plain(indices), lengths, order)
    direction = -1 if order == "C" else 1
    rest, places = in_range(indices, math.prod(lengths), "raise"), []
    for n in lengths[::direction]:
        rest, place = divmod(rest, n)
        places.append(place)
    return tuple(places[::direction])


def in_range(index: Array, length: int, mode: str) -> Array:
    """By NumPy's `mode` for indices."""
    index = index + np.zeros(index.shape, np.intp)
    if mode == "raise":
        return checked(index, (index >= 0) & (index < length), "has an index out of range")
    return index % length if mode == "wrap" else np.clip(index, 0, length - 1)
