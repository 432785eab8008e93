"""The types in which arguments enter a trace, and results leave it."""

from typing import Any

from lanewise import _core
from lanewise._trace import promotion
from lanewise._trace.array import Traced, from_item, traced
from lanewise._trace.promotion import Strength, Type
from lanewise._traces import Argument

_items = _core.items


def argument(item: _core.Item, given: Argument) -> Traced:
    """An argument of the fused function, which is read-only."""
    if item.dtype == "int32":
        item = _items.astype(item, "int64")
    if given.is_weak and item.dtype == "bool":
        return traced(from_item(item, promotion.BOOL).tolist())
    if given.is_weak:
        return from_item(item, Type(item.dtype, item.dtype, Strength.PYTHON))
    type = Type(given.own_dtype, item.dtype, Strength.STRONG)
    if type.kind in "fc" and type.name != "bfloat16":  # a list may be wider than the call
        type = promotion.promoted([type], type.dtype)
    found = from_item(item, type)
    found.buffer.owner = "an argument"
    return found


def result(value: Any) -> tuple[_core.Item, str, str]:
    """The item, the type in which the program gives it, and the type in which the user gets it."""
    x = traced(value)
    type = x.type
    if not type.is_floating:
        item = _items.astype(x.as_item(), "int32") if type.name == "int32" else x.as_item()
        return item, item.dtype, type.name
    if x.buffer.type.strength == Strength.EXPLICIT:
        type = promotion.explicit(type.dtype)
    else:
        call = promotion.active_session()
        real = Type(call.precision, call.real, Strength.STRONG)
        type = real.complex if type.kind == "c" else real
    return x.as_item(type), type.name, type.name
