"""Functions that go entry by entry, and are not ufuncs."""

import math
import operator
from typing import Any

import numpy as np

from lanewise._trace.array import implements, plain
from lanewise._trace.library.searching import in_range
from lanewise._trace.library.support import (
    as_array,
    by_parts,
    floating,
    horner,
    into,
    like,
    promoted,
    reuse,
)
from lanewise._trace.session import refuse
from lanewise._types import Array

reuse(np, "angle iscomplex isreal common_type")


@implements(np.fix)
def fix(x: Array, out: Any = None) -> Array:
    return np.trunc(x, out=out)


@implements(np.isposinf)
def isposinf(x: Array, out: Any = None) -> Array:
    np.isposinf(plain(x))  # which refuses complex numbers
    return into(out, x == math.inf)


@implements(np.isneginf)
def isneginf(x: Array, out: Any = None) -> Array:
    np.isneginf(plain(x))
    return into(out, x == -math.inf)


@implements(np.real_if_close)
def real_if_close(a: Array, tol: float = 100) -> Array:
    if a.dtype.kind == "c":
        refuse("let the data decide whether a result is complex", "write np.real(a)")
    return a


@implements(np.round, np.around)
def round_(a: Array, decimals: int = 0, out: Any = None) -> Array:
    scale = 10.0 ** abs(operator.index(decimals))

    def rounded(x: Array) -> Array:
        if decimals == 0:
            return np.rint(x)
        return np.rint(x * scale) / scale if decimals > 0 else np.rint(x / scale) * scale

    if a.dtype.kind in "iu":
        return into(out, a.copy() if decimals >= 0 else like(a, rounded(a)))
    return into(out, by_parts(rounded, a))


@implements(np.nan_to_num)
def nan_to_num(
    x: Array, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    x = as_array(x)

    def finite(part: Array) -> Array:
        largest = float(np.finfo(part.dtype).max)
        found = np.where(np.isnan(part), nan, part)
        found = np.where(part == math.inf, largest if posinf is None else posinf, found)
        return np.where(part == -math.inf, -largest if neginf is None else neginf, found)

    found = by_parts(finite, x) if x.type.is_floating else x.copy()
    return found[()] if copy or not x.ndim else into(x, found)


@implements(np.sinc)
def sinc(x: Array) -> Array:
    """The quotient's derivatives cancel near 0, so the Taylor series is used there."""
    y = math.pi * floating(x)
    terms = 10 if y.type.is_double else 6
    series = horner([(-1) ** k / math.factorial(2 * k + 1) for k in range(terms)], y * y)
    return np.where(abs(y) < 1, series, np.sin(y) / y)[()]


@implements(np.isclose)
def isclose(
    a: Array, b: Array, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> Array:
    a, b = as_array(a), floating(b)
    found = ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b)
    return found | (np.isnan(a) & np.isnan(b)) if equal_nan else found


@implements(np.allclose)
def allclose(*args: Any, **kwargs: Any) -> Array:
    return np.all(isclose(*args, **kwargs))


@implements(np.array_equal)
def array_equal(a1: Array, a2: Array, equal_nan: bool = False) -> Array:
    if np.shape(a1) != np.shape(a2):
        return False
    same = np.equal(a1, a2)
    return np.all(same | (np.isnan(a1) & np.isnan(a2)) if equal_nan else same)


@implements(np.array_equiv)
def array_equiv(a1: Array, a2: Array) -> Array:
    try:
        np.broadcast_shapes(np.shape(a1), np.shape(a2))
    except ValueError:
        return False
    return np.all(np.equal(a1, a2))


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Array = 0) -> Array:
    np.select(*plain([condlist, choicelist, default]))  # which checks the arguments
    found, *choices = promoted(default, *choicelist)
    for condition, choice in reversed([*zip(condlist, choices, strict=True)]):
        found = np.where(condition, choice, found)
    return found


@implements(np.choose)
def choose(a: Array, choices: Any, out: Any = None, mode: Any = "raise") -> Array:
    np.choose(plain(a), plain(choices), mode=mode)
    index, choices = in_range(as_array(a), len(choices), mode), promoted(*choices)
    return into(out, np.select([index == i for i in range(len(choices))], choices, choices[0])[()])


@implements(np.extract)
def extract(condition: Array, arr: Array) -> Array:
    return as_array(arr).reshape(-1)[np.ravel(condition) != 0]


@implements(np.piecewise)
def piecewise(x: Array, condlist: Any, funclist: Any, *args: Any, **kwargs: Any) -> Array:
    x = as_array(x)
    is_one = np.isscalar(condlist) or (x.ndim and not np.ndim(condlist[0]))
    masks = [np.broadcast_to(c, x.shape).ravel() != 0 for c in ([condlist] if is_one else condlist)]
    if len(funclist) == len(masks) + 1:
        masks.append(~np.any(masks, 0))
    if len(funclist) != len(masks):
        n = len(masks)
        raise ValueError(f"with {n} condition(s), either {n} or {n + 1} functions are expected")
    entries = x.reshape(-1)
    found = np.zeros_like(entries)
    for mask, piece in zip(masks, funclist, strict=True):
        found[mask] = piece(entries[mask], *args, **kwargs) if callable(piece) else piece
    return found.reshape(x.shape)
