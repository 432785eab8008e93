"""What all ufuncs share: types, layouts, ``out=`` and ``where=``, and their methods."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise import _core
from lanewise._trace import promotion, reductions
from lanewise._trace.array import (
    Traced,
    evaluate,
    from_item,
    implements,
    plain,
    refuse_unknown,
    rehearse,
    traced,
    varies,
)
from lanewise._trace.buffer import broadcast, check_axes, positions_in
from lanewise._trace.promotion import BOOL, Type
from lanewise._trace.selection import Selection
from lanewise._trace.session import refuse

Rule = Callable[..., Any]
#: Ufuncs whose rules take the result's type and then the operands as they are.
MIXED: dict[str, Rule] = {}
_PLAIN_OPTIONS = frozenset(("casting", "order", "subok", "axis", "keepdims"))


def step(name: str) -> Callable[..., Traced]:
    """The primitive of this name. Its operands take the type of the first."""

    def apply(x: Traced, *others: Any) -> Traced:
        item = getattr(_core.items, name)(x.as_item(), *(traced(y).as_item(x.type) for y in others))
        if item.dtype == x.type.storage:
            return from_item(item, x.type)
        return from_item(item, BOOL if item.dtype == "bool" else x.type.real)

    return apply


def working(x: Traced, type: Type) -> Any:
    """An operand for a rule: no constant, and with no type but that of its item if floating."""
    name = type.storage if type.is_floating else type.name
    return from_item(x.as_item(type), Type(name, type.storage, type.strength).of_array)


@implements(np.ufunc)
def _apply(ufunc: np.ufunc, method: str, operands: Any, options: dict[str, Any]) -> Any:
    outs = options.get("out", ())
    if any(isinstance(x, Selection) for x in (*operands, *outs)):
        return NotImplemented
    is_constant = not varies((operands, options))
    for x in operands[:1] if method == "at" else outs:
        if x is not None and (type(x) is Traced or not is_constant):
            traced(x).check_writable(is_constant)
    if is_constant:
        return evaluate(getattr(ufunc, method), operands, options)
    name = ufunc.__name__
    if name not in Traced.ufuncs and name not in MIXED:
        refuse_unknown(f"use the ufunc {name}", name)

    values = [traced(x) for x in operands] if method != "at" else operands
    if outs:
        copies = tuple(x if x is None else np.copy(plain(x)) for x in outs)
        rehearse(getattr(ufunc, method), *values, **options | {"out": copies})
    options = {key: x for key, x in options.items() if key != "out"}
    where = options.pop("where", True) if method in ("__call__", "outer") else True
    found = _METHODS[method](ufunc, *values, **options)
    if not outs:
        return found
    results = [*found] if ufunc.nout > 1 else [found]
    for i, out in enumerate(outs):
        if out is not None:
            np.copyto(out, results[i], "unsafe", where)
            results[i] = out
    return tuple(results) if ufunc.nout > 1 else results[0]


def _call(ufunc: np.ufunc, *operands: Traced, dtype: Any = None, **options: Any) -> Any:
    name = ufunc.__name__
    if unknown := options.keys() - _PLAIN_OPTIONS:
        refuse(f"give {name} {min(unknown)}=", "convert or transpose the operands first")
    like = rehearse(ufunc, *operands, dtype=dtype, **options)
    likes = like if ufunc.nout > 1 else (like,)
    check_axes(likes[0].shape)
    if dtype is not None and likes[0].dtype != bool:
        is_complex = any(x.dtype.kind == "c" for x in operands)
        loop = np.result_type(dtype, np.complex64) if is_complex else dtype
        operands = tuple(x.astype(loop) for x in map(_as_variable, operands))
    given = [x.type for x in operands]
    types = [promotion.promoted(given, x.dtype) for x in likes]

    if name in MIXED:
        extra = {key: options[key] for key in options.keys() & {"axis", "keepdims"}}
        found = MIXED[name](types[0], *operands, **extra)
    else:
        # A test or a modulus works in its operands' type, and any other in its result's.
        common = types[0]
        if common == BOOL or (common.kind == "f" and any(x.kind == "c" for x in given)):
            common = promotion.promoted(given, np.result_type(*plain(operands)))
        found = Traced.ufuncs[name](*(working(x, common) for x in operands))

    results = []
    for x, type, like in zip(found if ufunc.nout > 1 else (found,), types, likes, strict=True):
        item = traced(x).as_item(type if type.storage != "int64" else promotion.INT64)
        results.append(from_item(broadcast(promotion.wrapped(item, type), like.shape), type, like))
    if name == "absolute":
        results[0].modulus_of = results[0].buffer.item, working(operands[0], given[0])
    return tuple(results) if ufunc.nout > 1 else results[0]


def _as_variable(x: Traced) -> Traced:
    return x.cast(x.type) if x.is_constant else x


def _outer(ufunc: np.ufunc, x: Traced, y: Traced, **options: Any) -> Any:
    rehearse(ufunc.outer, x, y, **options)
    return ufunc(np.reshape(x, x.shape + (1,) * y.ndim), np.reshape(y, y.shape), **options)


def _at(ufunc: np.ufunc, a: Traced, key: Any, *operands: Any) -> None:
    """One entry after another, so that an index that repeats counts each time."""
    positions = traced(traced(positions_in(a.shape))[key])
    values = [traced(x) for x in operands]
    values = [traced(np.broadcast_to(x, positions.shape)) for x in values]
    if ufunc is np.add and a.dtype.kind in "fc" and values[0].dtype.kind != "c":
        type = promotion.promoted((a.type, values[0].type), a.dtype)
        sums = _core.items.scatter_add(values[0].as_item(type), positions.as_item(), a.shape)
        a += from_item(sums, type)
        return
    for position, *entries in zip(positions.flat, *(x.flat for x in values), strict=True):
        a.flat[position] = ufunc(a.flat[position], *entries)


_METHODS: dict[str, Rule] = {
    "__call__": _call,
    "outer": _outer,
    "at": _at,
    "reduce": reductions.reduce,
    "accumulate": reductions.accumulate,
    "reduceat": reductions.reduceat,
}
