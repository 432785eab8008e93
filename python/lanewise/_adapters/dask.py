"""Dask arrays: a lazy call on each chunk of the batch, whose matrices are whole."""

import functools
import math
from typing import Any

import dask.array as da
import numpy as np

from lanewise import _core
from lanewise._adapters import numpy
from lanewise._adapters.convert import Converter, described, plain_flags, unwrapped
from lanewise._adapters.layout import Lifted, batch_rank, lift
from lanewise._errors import LinAlgError
from lanewise._types import Array, Arrays, Flags


class _Converter(Converter):
    xp = da
    array_type = da.Array

    def dtype(self, name: str) -> Any:
        return np.dtype(name)

    def constant(self, value: Any, like: Array, dtype: Any = None) -> Array:
        return da.from_array(np.asarray(value, dtype), chunks=-1)

    def device(self, x: Array) -> Any:
        return "cpu"


_CONVERTER = _Converter()


def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    if out is not None:
        raise ValueError(f"{name}: out cannot be used with Dask arrays; use dask.array.store")
    if any(isinstance(x, da.Array) and math.isnan(x.size) for x in operands):
        raise ValueError(f"{name}: chunk sizes are unknown; call compute_chunk_sizes() first")
    flags = plain_flags(name, flags)
    operands = _CONVERTER.unify(name, operands, flags)
    lifted = lift(name, operands, flags)
    return unwrapped(lifted.restore(da, _map_chunks(name, lifted, return_info)))


def _map_chunks(name: str, call: Lifted, return_info: bool) -> Arrays:
    rank = batch_rank(name, call.operands)
    results = _core.infer(name, described(call.operands), call.flags, return_info)
    if 0 in results[0][0][:rank]:  # Dask cannot broadcast a length of 1 against 0
        return tuple(da.empty(shape, dtype=dtype, chunks=-1) for shape, dtype in results)
    present = [x for x in call.operands if x is not None]
    whole = [x.rechunk(dict.fromkeys(range(rank, x.ndim), -1)) for x in present]
    inputs = [[f"in{i}_{axis}" for axis in range(rank, x.ndim)] for i, x in enumerate(whole)]
    outputs = [
        {f"out{i}_{axis}": size for axis, size in enumerate(shape[rank:])}
        for i, (shape, _) in enumerate(results)
    ]

    labelled = [(x, (*range(rank), *core)) for x, core in zip(whole, inputs, strict=True)]
    chunks, aligned = da.core.unify_chunks(*(item for pair in labelled for item in pair))
    # These ride along, to tell each chunk where in the batch it lies.
    positions = [
        da.arange(sum(chunks[axis]), chunks=(chunks[axis],))[(..., *[None] * (rank - 1 - axis))]
        for axis in range(rank)
    ]
    signature = "->".join(
        ",".join(f"({','.join(core)})" for core in side)
        for side in ([*inputs, *[[]] * rank], outputs)
    )
    is_present = [x is not None for x in call.operands]
    mapped = da.apply_gufunc(
        functools.partial(_run_chunk, name, call.flags, return_info, is_present),
        signature,
        *aligned,
        *positions,
        output_sizes={label: size for core in outputs for label, size in core.items()},
        meta=unwrapped(tuple(np.empty((0,) * len(shape), dtype) for shape, dtype in results)),
    )
    return tuple(mapped) if len(results) > 1 else (mapped,)


def _run_chunk(
    name: str, flags: Flags, return_info: bool, is_present: list[bool], *blocks: Any
) -> Any:
    remaining = iter(blocks)
    operands = tuple(next(remaining) if present else None for present in is_present)
    try:
        # Dask already runs a chunk on every core.
        return numpy.call(name, operands, flags | {"threads": 1}, None, return_info)
    except LinAlgError as error:
        index = tuple(int(at.flat[i]) for at, i in zip(remaining, error.index, strict=True))
        text = str(error).replace(f"index {error.index}", f"index {index}")
        text = text.replace("failed)", "failed in its chunk)")
        raise LinAlgError(text, index, error.info) from None
