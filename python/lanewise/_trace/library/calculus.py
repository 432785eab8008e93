"""Differences, integrals, convolutions and interpolation of samples."""

import math
from typing import Any

import numpy as np

from lanewise._trace.array import implements, plain
from lanewise._trace.library.support import as_array, axes_of, floating, like, promoted, reuse
from lanewise._types import Array

reuse(np, "diff trapezoid trapz")


@implements(np.ediff1d)
def ediff1d(ary: Array, to_end: Array | None = None, to_begin: Array | None = None) -> Array:
    np.ediff1d(*plain([ary, to_end, to_begin]))  # which checks the types
    steps = as_array(np.diff(np.ravel(ary)))
    parts = (to_begin, steps, to_end)
    return np.concatenate([like(steps, np.ravel(x)) for x in parts if x is not None])


def _slopes(f: Array, spacing: Array, edge_order: int) -> Array:
    """Along the last axis, those of the parabola through each three neighbours."""
    is_even = not np.ndim(spacing)
    h = spacing if is_even else np.diff(floating(spacing))
    secants = np.diff(f) / h
    if is_even:
        inner = (f[..., 2:] - f[..., :-2]) / (2 * h)
    else:
        inner = (secants[..., :-1] * h[1:] + secants[..., 1:] * h[:-1]) / (h[:-1] + h[1:])
    first, last = secants[..., :1], secants[..., -1:]
    if edge_order == 2:  # a parabola's secant is the mean of the slopes at its ends
        first, last = 2 * first - inner[..., :1], 2 * last - inner[..., -1:]
    return np.concatenate([first, inner, last], -1)


@implements(np.gradient)
def gradient(f: Array, *spacings: Array, axis: Any = None, edge_order: Any = 1) -> Any:
    with np.errstate(all="ignore"):
        np.gradient(plain(f), *plain(spacings), axis=axis, edge_order=edge_order)
    f, axes = floating(f), axes_of(axis, np.ndim(f))
    if len(spacings) != len(axes):
        spacings = (spacings or (1.0,)) * len(axes)
    found = tuple(
        np.moveaxis(_slopes(np.moveaxis(f, i, -1), spacing, edge_order), -1, i)
        for i, spacing in zip(axes, spacings, strict=True)
    )
    return found[0] if len(axes) == 1 else found


@implements(np.convolve)
def convolve(a: Array, v: Array, mode: Any = "full") -> Array:
    return _convolution(a, v, mode, leans_right=False)


@implements(np.correlate)
def correlate(a: Array, v: Array, mode: Any = "valid") -> Array:
    np.correlate(plain(a), plain(v), mode)
    v = as_array(v)[::-1]
    return _convolution(a, v.conj() if v.dtype.kind == "c" else v, mode, len(a) < len(v))


def _convolution(a: Array, v: Array, mode: Any, leans_right: bool) -> Array:
    """`leans_right` says which of two middles of the full convolution "same" is."""
    length = len(np.convolve(plain(a), plain(v), mode))
    signal, taps = sorted(promoted(np.atleast_1d(a), np.atleast_1d(v)), key=len, reverse=True)
    start = (len(signal) + len(taps) - 1 - length + leans_right) // 2
    places = np.arange(start, start + length)[:, None] - np.arange(len(taps))
    is_inside = (places >= 0) & (places < len(signal))
    terms = np.take(signal, places, mode="clip") * taps
    if not is_inside.all():  # zeros for the signal would make NaN of an infinite tap
        terms = np.where(is_inside, terms, like(terms, 0))
    return like(terms, np.sum(terms, 1))


@implements(np.unwrap)
def unwrap(p: Array, discont: Any = None, axis: int = -1, *, period: Any = 2 * math.pi) -> Array:
    p = np.moveaxis(as_array(p), axis, -1)
    steps = np.diff(p)
    is_whole = np.result_type(steps, period).kind in "iu"
    half = period // 2 if is_whole else period / 2
    wrapped = (steps + half) % period - half
    wrapped = np.where((wrapped == -half) & (steps > 0) & (2 * half == period), half, wrapped)
    is_small = abs(steps) < (period / 2 if discont is None else discont)
    turns = np.cumsum(np.where(is_small, 0, wrapped - steps), -1)
    return np.moveaxis(
        np.concatenate([p[..., :1], like(wrapped, p[..., 1:] + turns)], -1), -1, axis
    )


@implements(np.interp)
def interp(
    x: Array, xp: Array, fp: Array, left: Any = None, right: Any = None, period: Any = None
) -> Array:
    np.interp(np.ravel(plain(x)), plain(xp), plain(fp))
    x, xp, fp = floating(x), floating(xp), floating(fp)
    if period is not None:
        period, left, right = abs(period), None, None
        x, order = x % period, np.argsort(xp % period)
        xp, fp = as_array(xp % period)[order], fp[order]
        xp, fp = np.hstack([xp[-1] - period, xp, xp[0] + period]), np.hstack([fp[-1], fp, fp[0]])
    x, xp, _ = promoted(x, xp, fp.real)
    fp, _ = promoted(fp, x)
    found = fp[0] if len(xp) == 1 else _piecewise_linear(x, xp, fp)
    found = np.where(x < xp[0], fp[0] if left is None else left, found)
    return np.where(x > xp[-1], fp[-1] if right is None else right, found)[()]


def _piecewise_linear(x: Array, xp: Array, fp: Array) -> Array:
    segment = np.searchsorted(xp[1:-1], x, "right")
    (x0, f0), (x1, f1) = ((xp[i], fp[i]) for i in (segment, segment + 1))
    slope = (f1 - f0) / (x1 - x0)
    from_left, from_right = slope * (x - x0) + f0, slope * (x - x1) + f1
    found = np.where(x == x1, from_right, from_left)
    # An infinite sample makes NaN of the line, but a knot and a level segment still have values.
    is_level = (f0 == f1) & ~np.isnan(x)
    rescued = np.where(x == x1, f1, np.where((x == x0) | is_level, f0, from_right))
    return np.where(np.isnan(found), rescued, found)
