"""The one layout that derivatives and batching see: no vectors, and batch axes of one count."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lanewise import _core
from lanewise._adapters.convert import described
from lanewise._declarations import OPERATIONS, Operand
from lanewise._types import Array, Arrays, Flags, MoveAxis


class Lifted(NamedTuple):
    """A call in that layout, with the axes to drop from each of its results, in order."""

    operands: Arrays
    flags: Flags
    added_axes: tuple[tuple[int, ...], ...] = ()

    def restore(self, squeeze: Callable[[Array, int], Array], results: Sequence[Array]) -> Arrays:
        restored = list(results)
        for i, axes in enumerate(self.added_axes):
            for axis in axes:
                restored[i] = squeeze(restored[i], axis)
        return tuple(restored)

    def expand(self, results: Sequence[Array]) -> Arrays:
        """The opposite, for results or their gradients."""
        pairs = zip(results, self.added_axes, strict=False)
        return tuple(x if x is None else _with_axes(x, axes) for x, axes in pairs)


def batch_rank(name: str, operands: Arrays) -> int:
    return int(operands[0].ndim) - OPERATIONS[name].inputs[0].rank


def is_lifted(name: str, operands: Arrays, flags: Flags) -> bool:
    """Whether `lift` has nothing to do."""
    rank = batch_rank(name, operands)
    for declared, x in zip(OPERATIONS[name].inputs, operands, strict=True):
        if x is not None and x.ndim - declared.rank != rank:
            return False
    return rank >= 0 and not flags.get("vector")


def lift(name: str, operands: Arrays, flags: Flags, extent: Callable[[Any], int] = int) -> Lifted:
    """Checks the user's own shapes, and inserts axes of length 1."""
    operation = OPERATIONS[name]
    flags, letters, result_letters = _core.lift(name, described(operands, extent), flags)
    pairs = zip(operands, letters, strict=True)
    rank = max(x.ndim - 2 + core.count(".") for x, core in pairs if x is not None)

    def lifted(x: Array, declared: Operand, core: str) -> Array:
        x = _with_axes(x, _vector_axes(declared, core)) if x.ndim else x
        missing = rank + declared.rank - x.ndim
        return x[(None,) * missing] if missing else x

    triples = zip(operands, operation.inputs, letters, strict=True)
    operands = tuple(None if x is None else lifted(x, y, z) for x, y, z in triples)
    return Lifted(operands, flags, tuple(map(_vector_axes, operation.results, result_letters)))


def _with_axes(x: Array, axes: tuple[int, ...]) -> Array:
    for axis in reversed(axes):
        x = x[..., None] if axis == -1 else x[..., None, :]
    return x


def _vector_axes(declared: Operand, core: str) -> tuple[int, ...]:
    """Those that the declaration has, and this call lacks."""
    if declared.rank == 1:
        return (-1,) * (core == "..")
    return tuple(axis for axis in (-2, -1) if core[axis] == "." and declared.rank == 2)


def mapped_operands(
    move: MoveAxis, operands: Sequence[Array], axes: Sequence[int | None]
) -> Arrays:
    """For vmap: each operand with the mapped axis in front, of length 1 if it is shared."""
    return tuple(
        x if x is None else x[None] if axis is None else move(x, axis, 0)
        for x, axis in zip(operands, axes, strict=True)
    )


def mapped_results(results: Sequence[Array], size: int) -> tuple[Arrays, tuple[int | None, ...]]:
    """The results and their mapped axes. The saved factors of a shared matrix have none."""
    axes = tuple(0 if x.shape[0] == size else None for x in results)
    return tuple(x if x.shape[0] == size else x[0] for x in results), axes
