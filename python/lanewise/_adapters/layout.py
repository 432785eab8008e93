"""The one layout that batching sees: no vectors, and batch axes of one count."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lanewise import _core
from lanewise._adapters.convert import described
from lanewise._declarations import OPERATIONS, Operand
from lanewise._types import Array, Arrays, Flags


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


def aligned(program: _core.Program, operands: Arrays) -> tuple[Arrays, int]:
    """A fused function's operands with batch axes of one count, and that count."""
    ranks = [
        x.ndim - len(item) for x, (item, _) in zip(operands, program.ports(False), strict=True)
    ]
    missing = (max(ranks) - rank for rank in ranks)
    return tuple(x[(None,) * n] if n else x for x, n in zip(operands, missing, strict=True)), max(
        ranks
    )


def fused_results(
    program: _core.Program,
    shapes: Sequence[Sequence[Any]],
    return_info: bool,
    broadcast: Callable[..., Sequence[Any]] | None = None,
) -> list[tuple[tuple[Any, ...], str]]:
    """The shapes and types of a fused function's results, from shapes that may be symbolic.

    Lengths that cannot be compared need their framework's own `broadcast` of shapes.
    """
    pairs = zip(shapes, program.ports(False), strict=True)
    batches = [tuple(shape[: len(shape) - len(item)]) for shape, (item, _) in pairs]
    batch = tuple(broadcast(*batches) if broadcast else _broadcast(program.name, batches))
    results = [((*batch, *item), dtype) for item, dtype in program.ports(True)]
    return [*results, (batch, "int32")] if return_info else results


def _broadcast(name: str, batches: Sequence[Sequence[Any]]) -> list[Any]:
    batch = []
    for lengths in itertools.zip_longest(*map(reversed, batches), fillvalue=1):
        batch.append(next((n for n in lengths if n != 1), 1))
        if any(n != 1 and n != batch[-1] for n in lengths):
            raise ValueError(
                f"{name}: the batch axes must broadcast, got {' and '.join(map(str, batches))}"
            )
    return batch[::-1]


def mapped(
    program: _core.Program,
    run: Callable[[Arrays], Arrays],
    operands: Arrays,
    axes: Sequence[int | None],
    size: Any,
    xp: Any,
    padding: Sequence[int] | None = None,
) -> tuple[Arrays, tuple[int | None, ...]]:
    """The rule for vmap: results and their mapped axes. The operands' mapped axes are in front.

    Without `padding`, the operands' batch axes are of one count, and stay so. With it, a mapped
    operand gets that many more, and the others are left as they are.
    """
    first_blank = len(operands) - (program.result_count if program.modes else 0)
    given = []
    for i, (x, axis) in enumerate(zip(operands, axes, strict=True)):
        if x is not None and axis is None and i >= first_blank:  # or the results would be summed
            x, axis = xp.broadcast_to(x[None], (size, *x.shape)), 0
        if x is None or axis is None:
            given.append(x if x is None or padding else x[None])
        else:
            given.append(x[(slice(None), *(None,) * padding[i])] if padding and padding[i] else x)
    results = list(run(tuple(given)))
    for i, extra in enumerate(padding[first_blank:] if padding else ()):
        if extra and results[i] is not None:
            results[i] = results[i][(slice(None), *(0,) * extra)]
    # The saved factors of a matrix that is not mapped have a first axis of length 1.
    is_mapped = [x is not None and x.shape[0] == size for x in results]
    return (
        tuple(x if x is None or has else x[0] for x, has in zip(results, is_mapped, strict=True)),
        tuple(0 if has else None for has in is_mapped),
    )
