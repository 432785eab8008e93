"""Dask arrays: a lazy call on each chunk. Matrices are made whole, but a product's long axes.

It uses only what Dask also has under `array.query-planning`.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from lanewise import _core, _versions
from lanewise._adapters import numpy
from lanewise._adapters.convert import Converter, StandIns, described
from lanewise._adapters.layout import Lifted, aligned, batch_rank, fused_results, lift
from lanewise._declarations import OPERATIONS
from lanewise._errors import LinAlgError
from lanewise._operands import as_array, numeric, plain_flags, unwrapped
from lanewise._programs import call_of
from lanewise._traces import Callee, Trace
from lanewise._types import Array, Arrays, Flags

_versions.require("dask[array]", dask.__version__)


class _Converter(Converter):
    xp = da
    array_type = da.Array

    def dtype(self, name: str) -> Any:
        return np.dtype(name)

    def constant(self, value: Any, like: Array, dtype: Any = None) -> Array:
        return da.from_array(np.asarray(value, dtype), chunks=-1)

    def broadcast(self, constant: Array, shape: tuple[int, ...]) -> Array:
        return constant.map_blocks(np.broadcast_to, shape, chunks=shape, meta=constant._meta)

    def device(self, x: Array) -> Any:
        return "cpu"


Run = Callable[[Arrays], Arrays]
Chunks = tuple[Any, ...]
_CONVERTER = _Converter()
#: A product's axis keeps its chunks if it is longer than this.
_LONGEST_MERGED = 256


def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    if out is not None:
        raise ValueError(f"{name}: out cannot be used with Dask arrays; use dask.array.store")
    flags = plain_flags(name, flags)
    operands = _CONVERTER.unify(name, operands, flags)
    lifted = lift(name, operands, flags, _stand_ins(operands))
    return unwrapped(lifted.restore(_squeezed, _map_chunks(name, lifted, return_info)))


def _squeezed(x: Array, axis: int) -> Array:
    return x[..., 0] if axis == -1 else x[..., 0, :]


def _stand_ins(operands: Arrays) -> StandIns:
    return StandIns(operands, lambda size: not math.isnan(size))


def _map_chunks(name: str, call: Lifted, return_info: bool) -> Arrays:
    rank = batch_rank(name, call.operands)
    sizes = _stand_ins(call.operands)
    descriptions = described(call.operands, sizes)
    results = call_of(name, call.flags).infer(descriptions, return_info)
    if 0 in results[0][0][:rank]:  # Dask cannot broadcast a length of 1 against 0
        return tuple(da.empty(shape, dtype=dtype, chunks=-1) for shape, dtype in results)
    _, cores, result_cores = _core.lift(name, descriptions, call.flags)
    if OPERATIONS[name].is_product:
        return (
            _product(name, call, [core.strip(".") for core in cores], result_cores[0].strip(".")),
        )

    return _by_chunk(name, _runner(name, call.flags, return_info), call.operands, rank, results)


def call_fused(callee: Callee, operands: Arrays, return_info: bool) -> tuple[Trace, Arrays]:
    trace, arrays = _traced(callee, operands)
    arrays, rank = aligned(trace.program, arrays)
    sizes = _stand_ins(arrays)
    results = fused_results(trace.program, [[*map(sizes, x.shape)] for x in arrays], return_info)
    if 0 in results[0][0][:rank]:
        found = tuple(da.empty(shape, dtype=dtype, chunks=-1) for shape, dtype in results)
    else:
        run = functools.partial(
            _run_fused, callee.name, callee.names, _Shipped(trace.program), return_info
        )
        found = _by_chunk(callee.name, run, arrays, rank, results)
    return trace, _CONVERTER.finished(trace, found)


def trace_for(callee: Callee, operands: Arrays) -> Trace:
    return _traced(callee, operands)[0]


def _traced(callee: Callee, operands: Arrays) -> tuple[Trace, Arrays]:
    for x, rank in zip(operands, callee.ranks, strict=True):
        if isinstance(x, da.Array):
            _require_known(callee.name, x.shape[x.ndim - rank :])
    return _CONVERTER.traced(callee, operands)


class _Shipped:
    """A program that goes to another process as its text."""

    def __init__(self, program: _core.Program | str) -> None:
        self.program = _core.Program.load(program) if isinstance(program, str) else program

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shipped, (self.program.text,)


# Dask already runs a chunk on every core, so these take one thread.


def _run_fused(
    name: str, names: tuple[str, ...], shipped: _Shipped, return_info: bool, blocks: Arrays
) -> Arrays:
    arrays = (*map(as_array, itertools.repeat(name), names, blocks), *blocks[len(names) :])
    return numpy.run(shipped.program, arrays, return_info, threads=1)


def _run_operation(name: str, flags: Flags, return_info: bool, blocks: Arrays) -> Arrays:
    found = numpy.call(name, blocks, flags, None, return_info, threads=1)
    return found if isinstance(found, tuple) else (found,)


def _run_sum(name: str, blocks: Arrays) -> Arrays:
    return (blocks[0] + numeric(name, "add", blocks[1]),)


def _runner(name: str, flags: Flags, return_info: bool = False) -> Run:
    return functools.partial(_run_operation, name, flags, return_info)


def _require_known(name: str, lengths: Sequence[float]) -> None:
    if math.isnan(math.prod(lengths)):
        raise ValueError(
            f"{name}: a matrix axis has unknown chunk sizes; call compute_chunk_sizes() first"
        )


def _by_chunk(
    name: str, run: Run, operands: Arrays, rank: int, results: Sequence[tuple[Any, str]]
) -> Arrays:
    """Runs on whole items, in the chunks of the `rank` batch axes."""
    for x in operands:
        _require_known(name, () if x is None else x.shape[rank:])
    batch = _labels(rank)
    labelled = [
        (x, None)
        if x is None
        else (_merged(x, range(rank, x.ndim)), (*batch, *(f"{i} {j}" for j in range(rank, x.ndim))))
        for i, x in enumerate(operands)
    ]
    parts = _blockwise(name, run, labelled, batch, rank, np.dtype(object))
    return tuple(
        parts.map_blocks(
            operator.getitem,
            i,
            new_axis=range(rank, len(shape)),
            chunks=(*parts.chunks, *shape[rank:]),
            meta=np.empty((0,) * len(shape), dtype),
        )
        for i, (shape, dtype) in enumerate(results)
    )


def _product(name: str, call: Lifted, cores: list[str], result: str) -> Array:
    """Where the inner axis stays in chunks, their products are summed."""
    rank = batch_rank(name, call.operands)
    batch, dtype = _labels(rank), call.operands[0].dtype
    a, b, add = (
        x
        if x is None
        else _merged(x, [i for i in range(rank, x.ndim) if x.shape[i] <= _LONGEST_MERGED])
        for x in call.operands
    )
    labelled: list[tuple[Array, Any]] = [
        (x, None if x is None else (*batch, *core))
        for x, core in zip((a, b, add), cores, strict=True)
    ]
    is_summed = any(x.numblocks[axes.index("k")] > 1 for x, axes in labelled[:2] if axes)
    if not is_summed:
        run = _runner(name, call.flags)
        return _first(_blockwise(name, run, labelled, (*batch, *result), rank, dtype))
    wide = np.promote_types(dtype, np.float32)  # so that a half type is rounded once
    labelled = [*((x.astype(wide), axes) for x, axes in labelled[:2]), (None, None)]
    parts = _blockwise(
        name, _runner(name, call.flags), labelled, (*batch, *result, "k"), rank, wide
    )
    chunks = (*parts.chunks[:-1], (1,) * parts.numblocks[-1])
    total = parts.map_blocks(_as_term, chunks=chunks, meta=parts._meta).sum(-1)
    if add is not None:
        labelled = [(total, (*batch, *result)), (add.astype(wide), (*batch, *cores[2]))]
        run = functools.partial(_run_sum, name)
        total = _first(_blockwise(name, run, labelled, (*batch, *result), rank, wide))
    return total.astype(dtype)


def _labels(rank: int) -> tuple[str, ...]:
    return tuple(map(str, range(rank)))


def _first(parts: Array) -> Array:
    return parts.map_blocks(operator.getitem, 0, meta=parts._meta)


def _as_term(results: Arrays) -> Array:
    return results[0][..., None]


def _merged(x: Array, axes: Iterable[int]) -> Array:
    return x.rechunk(dict.fromkeys(axes, -1))


def _blockwise(
    name: str,
    run: Run,
    labelled: Sequence[tuple[Array, Any]],
    axes: tuple[Any, ...],
    rank: int,
    dtype: Any,
) -> Array:
    """An array each of whose chunks is the tuple of a call's results."""
    axes_of: dict[Any, list[tuple[int, int]]] = {}  # by label: each operand and axis that has it
    for i, (x, labels) in enumerate(labelled):
        for axis, label in enumerate(labels or ()):
            axes_of.setdefault(label, []).extend([(i, axis)] * (x.shape[axis] != 1))
    chunks = {
        label: _common_chunks(name, [labelled[i][0].chunks[axis] for i, axis in places])
        for label, places in axes_of.items()
    }
    pairs = [(x if x is None else _aligned(x, labels, chunks), labels) for x, labels in labelled]
    unknown = [axes_of[x] for x in chunks if len(chunks[x]) > 1 and math.isnan(sum(chunks[x]))]
    # These ride along, to tell each chunk where in the batch it lies.
    pairs += [(da.from_array(np.cumsum([0, *chunks[i][:-1]]), chunks=1), (i,)) for i in axes[:rank]]
    return da.blockwise(
        functools.partial(_run_chunk, name, run, len(labelled), unknown),
        axes,
        *(item for pair in pairs for item in pair),
        align_arrays=False,
        adjust_chunks={label: chunks[label] for label in axes},
        concatenate=True,
        token=name,
        meta=np.empty((0,) * len(axes), dtype),
    )


def _common_chunks(name: str, each: list[Chunks]) -> Chunks:
    """With every boundary that any of these has. Unknown ones must be taken as they are."""
    if len(set(map(len, each))) > 1 and any(math.isnan(sum(chunks)) for chunks in each):
        raise ValueError(
            f"{name}: unknown chunks cannot be lined up; call compute_chunk_sizes() first"
        )
    if not each or math.isnan(sum(each[0])) or len(set(each)) == 1:
        return each[0] if each else (1,)
    ends = sorted({end for chunks in each for end in itertools.accumulate(chunks)})
    return tuple(end - start for start, end in itertools.pairwise([0, *ends]))


def _aligned(x: Array, labels: Sequence[Any], chunks: dict[Any, Chunks]) -> Array:
    wanted = {
        axis: (1,) if length == 1 else chunks[label]
        for axis, (label, length) in enumerate(zip(labels, x.shape, strict=True))
        if not math.isnan(length)
    }
    return x if all(x.chunks[axis] == wanted[axis] for axis in wanted) else x.rechunk(wanted)


def _run_chunk(
    name: str, run: Run, count: int, unknown: list[list[tuple[int, int]]], *blocks: Any
) -> Arrays:
    """Along axes of unknown chunks, a block of length 1 must not broadcast."""
    for places in unknown:
        if len(lengths := {blocks[i].shape[axis] for i, axis in places}) > 1:
            raise ValueError(
                f"{name}: unknown chunks of lengths {sorted(lengths)} do not line up; filter the "
                "operands alike, or call compute_chunk_sizes() first"
            )
    try:
        return run(blocks[:count])
    except LinAlgError as error:
        index = [start.item() + i for start, i in zip(blocks[count:], error.index, strict=True)]
        is_known = not math.isnan(sum(index))
        whole = tuple(map(int, index)) if is_known else error.index
        where = f"index {whole}" if is_known else f"index {whole} of a chunk"
        text = str(error).replace(f"index {error.index}", where)
        raise LinAlgError(
            text.replace("failed)", "failed in its chunk)"), whole, error.info
        ) from None
