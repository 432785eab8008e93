"""The adapter for lanewise's own functions on traced values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise import _core
from lanewise._adapters import numpy as eager
from lanewise._declarations import OPERATIONS, Operand
from lanewise._operands import plain_flags, unwrapped
from lanewise._trace import promotion, session
from lanewise._trace.array import Traced, common_type, evaluate, from_item, traced, varies
from lanewise._trace.promotion import Type
from lanewise._types import Array, Arrays, Flags


def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    if varies(flags):
        option = next(key for key, x in flags.items() if varies(x))
        session.refuse(
            f"give {name} a traced {option}",
            "multiply the result by it" if option == "alpha" else "pass it with ndim=None",
        )
    flags = plain_flags(name, {key: _plain_flag(x) for key, x in flags.items()})
    if out is not None and type(out) is Traced:
        out.check_writable(not varies((operands, out)))
    if not varies((operands, out)):
        return evaluate(eager.call, (name, operands, flags, out, return_info), {}, False)

    operation = OPERATIONS[name]
    given = {
        key: traced(x)
        for key, x in zip(operation.inputs, operands, strict=True)
        if x is not None or not key.optional
    }
    numbers = [x for key, x in given.items() if not key.is_integer]
    numbers += [traced(1j)] if isinstance(flags.get("alpha"), complex) else []
    common, place = common_type(*numbers, floating=True), session.users_line()
    for key, x in given.items():
        if key.is_integer and x.dtype.kind not in "iu":
            raise TypeError(f"{name}: {key.name} must be integers, got {x.dtype}")

    def on_one(*values: Traced) -> list[Traced]:
        pairs = zip(given, values, strict=True)
        items = {key: x.as_item(None if key.is_integer else common) for key, x in pairs}
        ordered = [items.get(key) for key in operation.inputs]
        found = _core.items.call(name, ordered, flags, common.precision, place, return_info)
        return [_result(x, common) for x in found]

    first, *rest = unrolled(on_one, [*given.values()], _ranks(name, given, flags))
    if out is not None:
        _check_out(name, traced(out), first)
        traced(out)[...] = first
    return unwrapped((first if out is None else out, *rest))


def _plain_flag(value: Any) -> Any:
    return value.array if type(value) is Traced else value


def _ranks(name: str, given: dict[Operand, Traced], flags: Flags) -> list[int]:
    """How many axes of each operand belong to one call, and not to the batch."""
    ranks = [
        1 if key.may_be_1d and (x.ndim == 1 or flags.get("vector")) else key.rank
        for key, x in given.items()
    ]
    if name == "matmul" and len(ranks) == 3:  # a vector takes an axis from the product and `add`
        ranks[2] = ranks[0] + ranks[1] - 2
    return [min(rank, x.ndim) for rank, x in zip(ranks, given.values(), strict=True)]


def _result(item: _core.Item, common: Type) -> Traced:
    if item.dtype.startswith("int"):
        return from_item(_core.items.astype(item, "int64"), promotion.INT32)
    if item.dtype == common.storage:
        return from_item(item, common)
    return from_item(item, common.complex if item.dtype.startswith("complex") else common.real)


def _check_out(name: str, out: Traced, found: Traced) -> None:
    if out.shape != found.shape:
        raise ValueError(f"{name}: out must have shape {found.shape}, got {out.shape}")
    if out.dtype.kind != found.dtype.kind:
        raise TypeError(f"{name}: out must be {found.dtype}, got {out.dtype}")


def unrolled(
    function: Callable[..., Sequence[Traced]], operands: Sequence[Traced], ranks: Sequence[int]
) -> list[Traced]:
    """Calls `function` on each entry of the axes before the last `ranks`, which broadcast."""
    cores = [x.shape[x.ndim - rank :] for x, rank in zip(operands, ranks, strict=True)]
    leads = [x.shape[: x.ndim - rank] for x, rank in zip(operands, ranks, strict=True)]
    if not any(leads):
        return [*function(*operands)]
    batch = np.broadcast_shapes(*leads)
    if 0 in batch:  # one call on zeros tells the results' shapes and types
        pairs = zip(operands, cores, strict=True)
        zeros = [traced(np.zeros(core)).cast(x.type) for x, core in pairs]
        results = [(traced(x).type, batch + np.shape(x)) for x in function(*zeros)]
        return [from_item(promotion.constant(np.zeros(n), x.storage), x) for x, n in results]
    stacks = [
        traced(np.broadcast_to(x, batch + core)) if lead else None
        for x, core, lead in zip(operands, cores, leads, strict=True)
    ]
    each = [
        function(*(x if y is None else traced(y[i]) for x, y in zip(operands, stacks, strict=True)))
        for i in np.ndindex(batch)
    ]
    parts = zip(*each, strict=True)
    return [traced(np.stack(x).reshape(batch + np.shape(x[0]))) for x in parts]
