"""Derivatives for every framework, from the rules that the operations declare in C++.

First-order gradients run in C++, as an operation's `_vjp` row. `jvp` and `vjp` here replay the same
rules through lanewise's own differentiable calls, so they give forward mode and any order.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise import _core
from lanewise._adapters.layout import is_lifted, lift
from lanewise._declarations import OPERATIONS, Operand
from lanewise._derivatives.algebra import Algebra
from lanewise._derivatives.replay import Node, Record, as_stack, from_stack, replay
from lanewise._types import Array, Arrays, Flags, dtype_name

#: A record's slots, as src/program/derivative.h numbers them.
_INPUTS, _RESULTS, _SEEDS = 0, 4, 8
_HALVES = ("float16", "bfloat16")
#: Real factors of up to this order take longer to allocate, store and load than to compute.
_LARGEST_RECOMPUTED = 20


class Blank(NamedTuple):
    """Stands for an array that was not kept, since its values do not matter."""

    shape: Sequence[int]
    dtype: Any

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: Any) -> "Blank":
        return Blank(np.broadcast_to(0, self.shape)[index].shape, self.dtype)


class Point(NamedTuple):
    """A finished call, at which a derivative is taken. What `reads` leaves out may be a `Blank`."""

    name: str
    inputs: Arrays
    results: Arrays
    flags: Flags
    #: False has the floating-point results computed again.
    kept: bool = True


def jvp(m: Algebra, at: Point, tangents: Arrays) -> Arrays:
    """The tangent of each floating-point result, or None for zero."""
    if not is_lifted(at.name, at.inputs, at.flags):
        call = lift(at.name, at.inputs, at.flags)
        lifted = Point(at.name, call.operands, call.expand(at.results), call.flags, at.kept)
        return _shaped_like(jvp(m, lifted, _shaped_like(tangents, call.operands)), at.results)
    operation = OPERATIONS[at.name]
    found = _replayed(m, at, _present(tangents), None, tangents, operation.inputs)
    return tuple(
        None if d is None else _as_type(m, m.broadcast(from_stack(d, x.core), y.shape), y.dtype)
        for d, x, y in zip(
            found[: operation.cotangents], operation.results, at.results, strict=False
        )
    )


def vjp(m: Algebra, at: Point, gradients: Arrays, needs: Sequence[bool]) -> Arrays:
    """The gradient of each input, or None where it is zero or not needed.

    A loss changes by ``Re sum(conj(gradient) * tangent)``.
    """
    if not is_lifted(at.name, at.inputs, at.flags):
        call = lift(at.name, at.inputs, at.flags)
        lifted = Point(at.name, call.operands, call.expand(at.results), call.flags, at.kept)
        return _shaped_like(vjp(m, lifted, call.expand(gradients), needs), at.inputs)
    operation = OPERATIONS[at.name]
    found = _replayed(m, at, tuple(needs), _present(gradients), gradients, operation.results)
    return tuple(
        None if g is None else _as_type(m, from_stack(g, x.core), y.dtype)
        for g, x, y in zip(found, operation.inputs, at.inputs, strict=False)
    )


def _shaped_like(arrays: Arrays, others: Arrays) -> Arrays:
    return tuple(
        x if x is None else x.reshape(y.shape) for x, y in zip(arrays, others, strict=False)
    )


def _present(arrays: Arrays) -> tuple[bool, ...]:
    return tuple(x is not None for x in arrays)


def _as_type(m: Algebra, x: Array, dtype: object) -> Array:
    return x if x.dtype == dtype else m.cast(x, dtype)


def _replayed(
    m: Algebra,
    at: Point,
    moving: tuple[bool, ...],
    cotangents: tuple[bool, ...] | None,
    seeds: Arrays,
    seeded: Sequence[Operand],
) -> Arrays:
    operation = OPERATIONS[at.name]
    shapes = tuple(
        None if x is None else _pattern(x.shape, declared.rank)
        for x, declared in zip(at.inputs, operation.inputs, strict=True)
    )
    dtype, flags = dtype_name(at.inputs[0].dtype), tuple(at.flags.items())
    record = _record(at.name, shapes, dtype, flags, moving, cotangents, at.kept)
    read = {node.slot for node in record.nodes}
    arguments = {}
    groups = (_INPUTS, at.inputs, operation.inputs), (_RESULTS, at.results, operation.results)
    for first, arrays, operands in (*groups, (_SEEDS, seeds, seeded)):
        for slot, (x, declared) in enumerate(zip(arrays, operands, strict=False), first):
            if slot in read:
                wide = m.cast(x, m.xp.float32) if dtype_name(x.dtype) in _HALVES else x
                arguments[slot] = as_stack(wide, declared.core)
    return replay(m, record, arguments)


def _pattern(shape: Sequence[int], rank: int) -> tuple[int, ...]:
    """Of a batch axis, a record knows only whether it is shared."""
    batch = len(shape) - rank
    return tuple(int(n) if i >= batch else 1 if n == 1 else 2 for i, n in enumerate(shape))


@functools.lru_cache(maxsize=1024)
def _record(
    name: str,
    shapes: tuple[tuple[int, ...] | None, ...],
    dtype: str,
    flags: tuple[tuple[str, object], ...],
    moving: tuple[bool, ...],
    cotangents: tuple[bool, ...] | None,
    kept: bool,
) -> Record:
    kept = kept and dtype not in _HALVES  # whose results are rounded
    operands = [None if shape is None else (shape, dtype) for shape in shapes]
    nodes, steps, outputs = _core.record(name, operands, dict(flags), moving, cotangents, kept)
    return Record(list(map(Node._make, nodes)), steps, outputs)


def reads(name: str, needs: tuple[bool, ...], dtype: str, flags: Flags) -> tuple[bool, ...]:
    """Whether the derivatives with respect to `needs` read each input, and then each result."""
    return _reads(name, needs, dtype, flags.get("mode"))


@functools.cache
def _reads(name: str, needs: tuple[bool, ...], dtype: str, mode: str | None) -> tuple[bool, ...]:
    """No shape changes the answer, and no flag but one that leaves out a result."""
    operation = OPERATIONS[name]
    slots = [*range(len(needs)), *range(_RESULTS, _RESULTS + len(operation.results))]
    shapes = tuple((2,) * x.rank for x in operation.inputs)
    try:
        record = _record(name, shapes, dtype, (("mode", mode),) if mode else (), needs, None, True)
    except NotImplementedError:  # which is raised again if that derivative is ever taken
        return (False,) * len(slots)
    return tuple(any(node.slot == slot for node in record.nodes) for slot in slots)


def as_mask(bits: Sequence[bool]) -> int:
    return sum(1 << i for i, bit in enumerate(bits) if bit)


def worth_saving(name: str, first: Array, flags: Flags) -> bool:
    """Whether the flag `save` gives the `_vjp` row anything that is slower to compute again."""
    if not OPERATIONS[name].saved:
        return False
    n = int(first.shape[-1])
    is_cheap = n <= _LARGEST_RECOMPUTED and "complex" not in dtype_name(first.dtype)
    return not is_cheap and _saves(name, n, tuple(flags.items()))


@functools.cache
def _saves(name: str, n: int, flags: tuple[tuple[str, object], ...]) -> bool:
    operation = OPERATIONS[name]
    inputs = [((n,) * x.rank, "float32") for x in operation.inputs]
    specs = _core.infer(name, inputs, dict(flags, save=True), False)
    return any(math.prod(shape) > 0 for shape, _ in specs[len(operation.results) :])


def row_operands(name: str, arrays: Arrays, saved: Arrays, gradients: Arrays) -> Arrays:
    """The inputs of the `_vjp` row, from the call's inputs and results. `saved` may be empty."""
    return *arrays, *(saved or (None,) * OPERATIONS[name].saved), *gradients


def scatter(values: Sequence[Array], mask: Sequence[bool]) -> Arrays:
    """`values` at the places that `mask` picks, and None at the others."""
    remaining = iter(values)
    return tuple(next(remaining) if picked else None for picked in mask)
