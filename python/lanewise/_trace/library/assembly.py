"""Arrays put together from others: stacks, blocks, pads, diagonals and grids."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise._trace.array import implements, leaves, plain
from lanewise._trace.library.support import as_array, axes_of, fixed, floating, like, reuse
from lanewise._trace.session import refuse
from lanewise._types import Array

reuse(np, "column_stack ix_ apply_over_axes tril triu")
reuse(np, "diag_indices_from tril_indices_from triu_indices_from")


def _gathered(function: Callable[..., Array], *arrays: Array) -> Array:
    """Runs a function that only moves entries on their positions, and fetches those."""
    starts = np.cumsum([0, *(x.size for x in arrays)])
    numbered = (
        i + np.arange(x.size).reshape(x.shape) for i, x in zip(starts, arrays, strict=False)
    )
    return np.concatenate([x.reshape(-1) for x in arrays])[function(*numbered)]


@implements(np.vstack)
def vstack(tup: Any, **options: Any) -> Array:
    return np.concatenate([np.atleast_2d(x) for x in tup], 0, **options)


@implements(np.hstack)
def hstack(tup: Any, **options: Any) -> Array:
    parts = [np.atleast_1d(x) for x in tup]
    return np.concatenate(parts, min(1, parts[0].ndim - 1), **options)


@implements(np.dstack)
def dstack(tup: Any) -> Array:
    return np.concatenate([np.atleast_3d(x) for x in tup], 2)


@implements(np.block)
def block(arrays: Any) -> Array:
    ndim = np.block(plain(arrays)).ndim

    def depth(nested: Any) -> int:
        return 1 + depth(nested[0]) if type(nested) is list else 0

    def joined(nested: Any) -> Array:
        if type(nested) is list:
            return np.concatenate([joined(x) for x in nested], -depth(nested))
        return np.reshape(nested, (1,) * (ndim - np.ndim(nested)) + np.shape(nested))

    return joined(arrays) if depth(arrays) else as_array(*leaves(arrays)).copy()


@implements(np.append)
def append(arr: Array, values: Array, axis: int | None = None) -> Array:
    return np.concatenate([np.asarray(arr), np.asarray(values)], axis)


@implements(np.insert)
def insert(arr: Array, obj: Any, values: Array, axis: int | None = None) -> Array:
    arr, where = as_array(arr), fixed(obj, "the place to insert")
    return _gathered(lambda a, b: np.insert(a, where, b, axis), arr, like(arr, values))


@implements(np.diag)
def diag(v: Array, k: int = 0) -> Array:
    if v.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    return np.diagonal(v, k) if v.ndim == 2 else diagflat(v, k)


@implements(np.diagflat)
def diagflat(v: Array, k: int = 0) -> Array:
    n = v.size + abs(operator.index(k))
    flat = np.zeros_like(v, shape=n * n)
    flat[max(k, -k * n) :: n + 1][: v.size] = v.reshape(-1)
    return flat.reshape(n, n)


_STATISTICS: dict[str, Callable[..., Array]] = {
    "maximum": np.max,
    "minimum": np.min,
    "mean": np.mean,
    "median": np.median,
}


def _per_side(value: Any, ndim: int) -> Array:
    return np.broadcast_to(value, (ndim, 2))


def _margin(a: Array, width: int, mode: str, option: Any) -> Array:
    """What follows `a` along the first axis."""
    shape = (width, *a.shape[1:])
    if mode in ("constant", "empty"):
        return np.broadcast_to(like(a, option), shape)
    if mode == "linear_ramp":
        ramp = np.linspace(option, a[-1], width, endpoint=False)[::-1]
        return like(a, ramp if a.type.is_floating else np.floor(ramp))
    if mode in _STATISTICS:
        found = _STATISTICS[mode](a[::-1][: fixed(option, "stat_length")], axis=0)
        return np.broadcast_to(like(a, np.rint(found) if a.dtype.kind in "iu" else found), shape)
    mirrored = a[::-1][int(mode == "reflect") :][:width]
    if len(mirrored) < width:
        refuse("reflect oddly past the far end of an array", "call np.pad again on the result")
    return like(a, 2 * a[-1] - mirrored)


@implements(np.pad)
def pad(array: Array, pad_width: Any, mode: Any = "constant", **options: Any) -> Array:
    a, widths = as_array(array), fixed(pad_width, "the width of a pad")
    if callable(mode):
        refuse("pad by a function", "join the margins on with np.concatenate")
    np.pad(plain(a), widths, mode, **plain(options))  # which checks the arguments
    if mode in ("edge", "wrap", "reflect", "symmetric") and options.get("reflect_type") != "odd":
        return _gathered(lambda x: np.pad(x, widths, mode), a)
    if isinstance(widths, dict):
        by_axis = dict(zip(axes_of(list(widths), a.ndim), widths.values(), strict=True))
        widths = [np.broadcast_to(by_axis.get(i, 0), 2) for i in range(a.ndim)]
    default = max(a.shape, default=0) if mode in _STATISTICS else 0
    option = next((x for k, x in options.items() if k != "reflect_type" and x is not None), default)
    a = a.copy()
    for axis, (before, after) in enumerate(_per_side(widths, a.ndim).tolist()):
        first, last = _per_side(option, a.ndim)[axis]
        rows = np.moveaxis(a, axis, 0)
        head = [_margin(rows[::-1], before, mode, first)[::-1]] if before else []
        tail = [_margin(rows, after, mode, last)] if after else []
        a = np.concatenate([np.moveaxis(x, 0, axis) for x in (*head, rows, *tail)], axis)
    return a


@implements(np.apply_along_axis)
def apply_along_axis(
    func1d: Callable[..., Array], axis: int, arr: Array, *args: Any, **kwargs: Any
) -> Array:
    (axis,) = axes_of(axis, np.ndim(arr))
    rows = np.moveaxis(as_array(arr), axis, -1)
    parts = [as_array(func1d(rows[i], *args, **kwargs)).copy() for i in np.ndindex(rows.shape[:-1])]
    # NumPy's result has the type of the first.
    found = np.stack(
        [x if x.dtype.kind == parts[0].dtype.kind else like(parts[0], x) for x in parts]
    )
    found = found.reshape(rows.shape[:-1] + found.shape[1:])
    new = range(parts[0].ndim)
    return np.moveaxis(found, [rows.ndim - 1 + i for i in new], [axis + i for i in new])


@implements(np.meshgrid)
def meshgrid(*xi: Array, copy: bool = True, sparse: bool = False, indexing: Any = "xy") -> Any:
    shapes = [x.shape for x in np.meshgrid(*plain(xi), sparse=True, indexing=indexing)]
    axes = [np.reshape(x, shape) for x, shape in zip(xi, shapes, strict=True)]
    return tuple(x.copy() if copy else x for x in (axes if sparse else np.broadcast_arrays(*axes)))


@implements(np.linspace)
def linspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    if operator.index(num) < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    span, intervals = floating(stop) - floating(start), num - bool(endpoint)
    counts = np.arange(num).reshape(num, *[1] * np.ndim(span))
    step = span / intervals if intervals > 0 else np.nan
    points = like(span, counts) * (step if intervals > 0 else span) + start
    if endpoint and num > 1:
        points[-1] = stop
    points = np.moveaxis(points, 0, axis)
    if dtype is not None:
        points = (np.floor(points) if np.dtype(dtype).kind in "iu" else points).astype(dtype)
    return (points, step) if retstep else points


@implements(np.logspace)
def logspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    base: Array = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    if np.ndim(base):
        start, stop, base = np.broadcast_arrays(start, stop, base)
    points = np.moveaxis(base ** np.linspace(start, stop, num, endpoint), 0, axis)
    return points if dtype is None else points.astype(dtype)


@implements(np.geomspace)
def geomspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    start, stop = floating(start), floating(stop)
    turn = start / abs(start)
    points = turn * np.exp(np.linspace(np.log(abs(start)), np.log(stop / turn), num, endpoint))
    points[:1] = start
    if endpoint and num > 1:
        points[-1] = stop
    points = np.moveaxis(points, 0, axis)
    return points if dtype is None else points.astype(dtype)
