"""NumPy's functions that move, join or describe entries, and compute nothing."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise import _core
from lanewise._trace import promotion
from lanewise._trace.array import (
    Traced,
    evaluate,
    from_item,
    implements,
    plain,
    rehearse,
    traced,
    varies,
)
from lanewise._trace.buffer import check_axes
from lanewise._trace.session import refuse

_REARRANGEMENTS = """array_split broadcast_to copy delete diagonal dsplit expand_dims flip fliplr
    flipud hsplit matrix_transpose moveaxis ravel repeat reshape resize roll rollaxis rot90 split
    squeeze swapaxes tile transpose unstack vsplit"""


def _rearrangement(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*given: Any, **kwargs: Any) -> Any:
        a, *args = given or [kwargs.pop(next(iter(inspect.signature(function).parameters)))]
        if varies((args, kwargs)):
            refuse(
                f"give {function.__name__} a traced count, shift or position",
                "compute the indices, as in x[(np.arange(len(x)) - shift) % len(x)]",
            )
        return traced(a).rearranged(lambda x: function(x, *plain(args), **plain(kwargs)))

    return apply


for _function in (
    *(getattr(np, name, None) for name in _REARRANGEMENTS.split()),
    *(getattr(np.linalg, name, None) for name in ("diagonal", "matrix_transpose")),
    np.fft.fftshift,
    np.fft.ifftshift,
    np.lib.stride_tricks.sliding_window_view,
):
    implements(_function)(_rearrangement(_function))  # type: ignore[arg-type]


@implements(np.compress)
def _compress(condition: Any, a: Any, axis: int | None = None) -> Any:
    if varies(condition):
        refuse("compress by a traced condition", "keep the shape, with np.where(condition, a, 0)")
    return traced(a).rearranged(lambda x: np.compress(plain(condition), x, axis))


def _of_each(function: Callable[..., Any]) -> None:
    @implements(function)
    def apply(*arrays: Any) -> Any:
        found = tuple(traced(x).rearranged(function) for x in arrays)
        return found[0] if len(found) == 1 else found


for _function in (np.atleast_1d, np.atleast_2d, np.atleast_3d):
    _of_each(_function)


@implements(np.broadcast_arrays)
def _broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Any, ...]:
    arrays = [traced(x).rearranged(np.asarray) for x in args]
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    return tuple(x if x.shape == shape else np.broadcast_to(x, shape) for x in arrays)


def _part(x: Traced, view: Any) -> Traced:
    if x.is_scalar:
        return from_item(Traced(x.buffer, view).as_item(), x.type.real)
    return Traced(x.buffer, view, x.shift)


@implements(np.real)
def _real(val: Traced) -> Traced:
    return _part(val, val.array.real) if val.dtype.kind == "c" else val


@implements(np.imag)
def _imag(val: Traced) -> Any:
    if val.dtype.kind == "c":
        return _part(val, val.array.imag)
    zeros = from_item(promotion.constant(np.zeros(val.shape), val.type.storage), val.type)
    zeros.array.flags.writeable = False
    return zeros


@implements(getattr(np, "astype", None))
def _astype(x: Traced, dtype: Any, /, *, copy: bool = True) -> Any:
    return x.astype(dtype, copy=copy)


def _of_placeholders(function: Callable[..., Any]) -> None:
    implements(function)(lambda *args, **kwargs: rehearse(function, *args, **kwargs))


implements(np.size)(lambda a, axis=None: np.size(traced(a).array, axis))
for _function in (np.shape, np.ndim, np.result_type, np.can_cast, np.common_type):
    _of_placeholders(_function)
for _function in (np.iscomplexobj, np.isrealobj):
    _of_placeholders(_function)


def _of_memory(function: Callable[..., Any]) -> None:
    @implements(function)
    def apply(a: Any, b: Any, /) -> Any:
        x, y = traced(a), traced(b)
        if x.buffer is y.buffer and (x.shift or y.shift):
            refuse("tell whether a traced index makes two views overlap", "compare the indices")
        return function(x.array, y.array)


for _function in (np.shares_memory, np.may_share_memory):
    _of_memory(_function)


def _like(function: Callable[..., Any]) -> None:
    @implements(function)
    def apply(a: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
        x = traced(a)
        found = evaluate(function, (x.placeholder, dtype, *args), kwargs)
        if dtype is None and x.type.strength >= promotion.Strength.STRONG:
            found.buffer.type = x.type
        return found


for _function in (np.zeros_like, np.ones_like):
    _like(_function)
implements(np.empty_like)(Traced.functions[np.zeros_like])


@implements(np.full_like)
def _full_like(a: Any, fill_value: Any, *args: Any, **kwargs: Any) -> Any:
    found = Traced.functions[np.zeros_like](a, *args, **kwargs)
    found[...] = fill_value
    return found


@implements(np.concatenate)
def _concatenate(
    arrays: Sequence[Any], /, axis: int | None = 0, out: Any = None, **options: Any
) -> Any:
    parts = [traced(x) for x in arrays]
    like = rehearse(np.concatenate, parts, axis, **options)
    check_axes(like.shape)
    if axis is None:
        parts, axis = [traced(x.ravel()) for x in parts], 0
    if options.get("dtype") is None:
        type = promotion.promoted((x.type for x in parts), like.dtype)
        items = [x.as_item(type) for x in parts]
    else:
        type = promotion.explicit(like.dtype)
        items = [x.as_stored(type) for x in parts]
    found = from_item(_core.items.concatenate(items, axis % like.ndim), type, like)
    if out is None:
        return found
    rehearse(np.concatenate, parts, axis, np.copy(plain(out)), **options)
    traced(out)[...] = found
    return out


@implements(np.stack)
def _stack(arrays: Sequence[Any], axis: int = 0, out: Any = None, **options: Any) -> Any:
    parts = [traced(x) for x in arrays]
    if len({x.shape for x in parts}) > 1:
        raise ValueError(f"stack: the arrays must have one shape, got {[x.shape for x in parts]}")
    return _concatenate([np.expand_dims(x, axis) for x in parts], axis, out, **options)


@implements(np.where)
def _where(condition: Any, *choices: Any) -> Traced:
    if not choices:
        refuse(
            "list where a traced condition holds, since the count differs from item to item",
            "write np.where(condition, a, b), or np.argmax(condition) for the first place",
        )
    mask, *values = map(traced, (condition, *choices))
    like = rehearse(np.where, mask, *values)
    type = promotion.promoted((x.type for x in values), like.dtype)
    item = _core.items.where(mask.as_item(promotion.BOOL), *(x.as_item(type) for x in values))
    return from_item(item, type, like)
