"""Shapes under tracing, where a size may be symbolic and a comparison would tie the graph to it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from lanewise import _core
from lanewise._adapters.convert import described
from lanewise._adapters.layout import batch_rank
from lanewise._declarations import OPERATIONS
from lanewise._types import Arrays, dtype_name


def _is_symbolic(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and size.node.maybe_as_int() is None


def _hint(size: Any) -> Any:
    """A size's present value, got without a guard; or None if it depends on data."""
    return size.node.hint if isinstance(size, torch.SymInt) else int(size)


def depend_on_data(operands: Sequence[Any]) -> bool:
    return any(_hint(size) is None for x in operands if x is not None for size in x.shape)


def must_stay_open(shape: Sequence[Any]) -> bool:
    """Whether a guard on it would fail, and not merely have the function compiled again."""
    return any(
        _is_symbolic(size) and (_hint(size) is None or torch.compiler.is_exporting())
        for size in shape
    )


def extent_for(operands: Arrays) -> Callable[[Any], int]:
    """An integer for each size, by which to check a call. If one depends on data, all count as 1:
    the graph and the kernel then check them."""
    return (lambda _: 1) if depend_on_data(operands) else lambda size: int(_hint(size))


def infer(call: _core.Program, operands: Arrays, return_info: bool) -> list[tuple[list[Any], str]]:
    """The shapes and types of a single call's results, from operands in the lifted layout."""
    name = call.operation
    rank, checked = batch_rank(name, operands), described(operands, extent_for(operands))
    _, input_cores, result_cores = _core.lift(name, checked, call.flags)
    cores = [core.replace(".", "") for core in input_cores]
    sizes: dict[str, Any] = {}
    for declared, x, core in zip(OPERATIONS[name].inputs, operands, cores, strict=True):
        if x is None or declared.broadcasts:
            continue
        for letter, size in zip(core, x.shape[rank:], strict=True):
            known = sizes.setdefault(letter, size)
            torch._check(size == known, lambda: f"{name}: the operands' matrices do not fit")
    batch = torch.broadcast_shapes(*(x.shape[:rank] for x in operands if x is not None))

    def result_shapes(lengths: dict[str, int]) -> list[tuple[int, ...]]:
        items = [
            x if x is None else ([lengths[letter] for letter in core], dtype_name(x.dtype))
            for x, core in zip(operands, cores, strict=True)
        ]
        return [shape for shape, _ in call.infer(items, return_info)]

    def length(letter: str, result: int, axis: int) -> Any:
        """A letter that no operand has is a constant, a side of the first, or the shorter side."""
        if letter in sizes:
            return sizes[letter]
        others, sides = dict.fromkeys(sizes, 1), [*dict.fromkeys(cores[0])]
        if not any(_is_symbolic(sizes[side]) for side in sides):
            return result_shapes(others | {x: int(sizes[x]) for x in sides})[result][axis]
        followed: dict[str, Any] = {}
        for order in (sides, sides[::-1]):
            trial = {side: i for i, side in enumerate(order, 2)}
            try:
                found = result_shapes(others | trial)[result][axis]
            except ValueError:  # a flag requires a square
                torch._check(sizes[sides[0]] == sizes[sides[-1]])
                return sizes[sides[0]]
            followed |= {side: sizes[side] for side in sides if trial[side] == found}
        return functools.reduce(torch.sym_min, followed.values()) if followed else found

    specs = call.infer(checked, return_info)
    results = OPERATIONS[name].results
    shapes = []
    for i, (_, dtype) in enumerate(specs):
        is_info = return_info and i == len(specs) - 1
        core = "" if is_info else result_cores[i].replace(".", "")
        own = batch if is_info or i < len(results) else operands[0].shape[:rank]  # what is saved
        shapes.append(([*own, *(length(x, i, axis) for axis, x in enumerate(core))], dtype))
    return shapes
