"""Reductions and running totals: the methods of ufuncs, and the functions built on them."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise import _core
from lanewise._trace import promotion
from lanewise._trace.array import Traced, from_item, implements, plain, rehearse, traced, varies
from lanewise._trace.buffer import reshaped
from lanewise._trace.promotion import Type
from lanewise._trace.session import refuse

_ON_NUMBERS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_ON_BOOLEANS = dict.fromkeys(("add", "maximum", "logical_or", "bitwise_or"), "max")
_ON_BOOLEANS |= dict.fromkeys(("multiply", "minimum", "logical_and", "bitwise_and"), "min")
_NO_VALUE = np._NoValue


def _accumulator(x: Traced, dtype: Any, like: Any) -> Any:
    """The operand in the type of the result."""
    type = promotion.promoted([x.type], like.dtype) if dtype is None else promotion.explicit(dtype)
    return from_item(x.as_stored(type) if dtype else x.as_item(type), type)


def _primitive(ufunc: np.ufunc, type: Type) -> str | None:
    name = (_ON_BOOLEANS if type.kind == "b" else _ON_NUMBERS).get(ufunc.__name__)
    is_unordered = type.kind == "c" or type.name == "uint64"
    return None if is_unordered and name in ("max", "min") else name


def reduce(
    ufunc: np.ufunc,
    array: Traced,
    axis: Any = 0,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = _NO_VALUE,
    where: Any = True,
) -> Traced:
    if varies((axis, keepdims)):
        refuse("reduce along a traced axis", "pass the axis with ndim=None")
    like = rehearse(ufunc.reduce, array, axis, dtype, None, keepdims, initial, where)
    x = _accumulator(array, dtype, like)
    type, every = x.type, range(x.ndim)
    axes = every if axis is None or not x.ndim else sorted(every[i] for i in np.ravel(plain(axis)))
    start: Any = None if initial is _NO_VALUE or initial is None else traced(initial).cast(type)
    length = math.prod(x.shape[i] for i in axes)
    primitive = _primitive(ufunc, type)
    if start is None and (not length or where is not True):
        start = traced(np.asarray(ufunc.identity)).cast(type)
        is_neutral = True
    else:
        is_neutral = False

    if not length:
        found: Any = np.broadcast_to(start, like.shape)
    elif primitive is None:
        found = _fold(ufunc, x, axes, start, where)
    else:
        if where is not True:
            filler = start if ufunc.identity is None else traced(ufunc.identity).cast(type)
            x = traced(np.where(where, x, filler))
        along = None if len(axes) == x.ndim else axes[0] if len(axes) == 1 else 0
        if len(axes) not in (1, x.ndim):
            x = _merged(x, axes)
        item = getattr(_core.items, primitive)(x.as_item(), along)
        found = from_item(promotion.wrapped(item, type), type)
        if start is not None and not is_neutral:
            found = ufunc(start, found)
    return from_item(reshaped(traced(found).as_item(type), like.shape), type, like)


def _merged(x: Traced, axes: Any) -> Traced:
    """With those axes as one, in front."""
    others = [i for i in range(x.ndim) if i not in axes]
    length = math.prod(x.shape[i] for i in axes)
    return traced(x.transpose([*axes, *others]).reshape([length, *(x.shape[i] for i in others)]))


def _fold(ufunc: np.ufunc, x: Traced, axes: Any, start: Any, where: Any) -> Any:
    rows = _merged(x, axes)
    if where is True:
        return functools.reduce(ufunc, rows if start is None else [start, *rows])
    masks = _merged(traced(np.broadcast_to(traced(where), x.shape)), axes)
    for row, mask in zip(rows, masks, strict=True):
        start = np.where(mask, ufunc(start, row), start)
    return start


def accumulate(ufunc: np.ufunc, array: Traced, axis: int = 0, dtype: Any = None) -> Any:
    like = rehearse(ufunc.accumulate, array, axis, dtype)
    x = _accumulator(array, dtype, like)
    if not x.size:
        return x
    found = traced(np.stack([*itertools.accumulate(np.moveaxis(x, axis, 0), ufunc)], axis))
    return from_item(found.as_item(x.type), x.type, like)


def reduceat(ufunc: np.ufunc, array: Traced, indices: Any, axis: int = 0, dtype: Any = None) -> Any:
    if varies(indices):
        refuse("give reduceat traced indices", "reduce with where=(start <= i) & (i < stop)")
    like = rehearse(ufunc.reduceat, array, indices, axis, dtype)
    x = _accumulator(array, dtype, like)
    rows, starts = np.moveaxis(x, axis, 0), plain(indices).tolist()
    if not starts:
        return np.take(x, starts, axis)
    bounds = zip(starts, [*starts[1:], len(rows)], strict=True)
    parts = [reduce(ufunc, traced(rows[i : max(i + 1, j)]), 0, dtype) for i, j in bounds]
    return np.stack(parts, axis)


def _given(out: Any) -> dict[str, Any]:
    return {} if out is None else {"out": out}


def _total(ufunc: np.ufunc) -> Callable[..., Any]:
    def apply(
        a: Any, axis: Any = None, dtype: Any = None, out: Any = None, *args: Any, **options: Any
    ) -> Any:
        options |= zip(("keepdims", "initial", "where"), args, strict=False)
        options = {key: x for key, x in options.items() if x is not _NO_VALUE}
        return ufunc.reduce(traced(a), axis, dtype, **_given(out), **options)

    return apply


def _extreme(ufunc: np.ufunc, dtype: Any = None) -> Callable[..., Any]:
    total = _total(ufunc)
    return lambda a, axis=None, out=None, *args, **options: total(
        a, axis, dtype, out, *args, **options
    )


def _running(ufunc: np.ufunc) -> Callable[..., Any]:
    def apply(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
        x = np.ravel(a) if axis is None or not np.ndim(a) else traced(a)
        return ufunc.accumulate(x, axis or 0, dtype, **_given(out))

    return apply


implements(np.sum)(_total(np.add))
implements(np.prod)(_total(np.multiply))
implements(np.max, np.amax)(_extreme(np.maximum))
implements(np.min, np.amin)(_extreme(np.minimum))
implements(np.any)(_extreme(np.logical_or, bool))
implements(np.all)(_extreme(np.logical_and, bool))
implements(np.cumsum)(_running(np.add))
implements(np.cumprod)(_running(np.multiply))
