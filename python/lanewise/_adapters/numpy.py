"""NumPy arrays, lists and scalars: promotes and converts them to what the kernels can address."""

import functools
from typing import Any

import numpy as np
import numpy.typing as npt

from lanewise import _core
from lanewise._adapters.arguments import argument_type, number_type, traced_as_given, traced_for
from lanewise._declarations import OPERATIONS
from lanewise._errors import LinAlgError
from lanewise._masks import require_unmasked
from lanewise._operands import as_array, distinct, numeric, unwrapped
from lanewise._traces import Callee, Trace
from lanewise._types import Array, Arrays, Flags

#: The integers that a program gives as int64.
_NARROWED = frozenset(("int8", "int16", "uint8", "uint16", "uint32", "uint64"))


def call(
    name: str,
    operands: Arrays,
    flags: Flags,
    out: Array | None,
    return_info: bool,
    threads: int = 0,
) -> Any:
    given = dict(zip(OPERATIONS[name].inputs, operands, strict=True))
    numbers = {
        key: numeric(name, key.name, value)
        for key, value in given.items()
        if not (key.is_integer or (key.optional and value is None))
    }
    # As in `1j * a @ b`, a complex alpha makes the result complex without widening it.
    weak = [1j] if np.iscomplexobj(flags.get("alpha", 1)) else []
    dtype = _promote(name, [*numbers.values(), *weak])
    given |= {key: _addressable(np.asarray(value), dtype) for key, value in numbers.items()}
    given |= {key: _pivots(name, value) for key, value in given.items() if key.is_integer}
    arrays = tuple(given.values())
    program = _core.Program.call(name, flags)

    if out is None:
        return unwrapped(run(program, arrays, return_info, threads))
    dtype = np.dtype(OPERATIONS[name].results[0].dtype(dtype.name))
    _check_out(name, out, dtype)
    if _is_addressable(out):
        return unwrapped(_core.run_numpy(program, arrays, out, return_info))
    staged = np.empty(out.shape, dtype)
    try:
        results = _core.run_numpy(program, arrays, staged, return_info)
    except LinAlgError:
        out[...] = staged
        raise
    out[...] = staged
    return unwrapped((out, *results[1:]))


def call_fused(callee: Callee, operands: Arrays, return_info: bool) -> tuple[Trace, Arrays]:
    trace, arrays = _traced(callee, operands)
    results = run(trace.program, arrays, return_info)
    if _NARROWED.isdisjoint(trace.dtypes):
        return trace, results
    found = zip(results, (*trace.dtypes, "int32"), strict=False)
    return trace, tuple([x.astype(dtype) if dtype in _NARROWED else x for x, dtype in found])


def trace_for(callee: Callee, operands: Arrays) -> Trace:
    return _traced(callee, operands)[0]


def run(program: _core.Program, arrays: Arrays, return_info: bool, threads: int = 0) -> Arrays:
    """On arrays of the types that it takes."""
    found: Arrays | None = _core.run_numpy(program, arrays, None, return_info, threads)
    if found is None:
        arrays = tuple(_addressable(x, x.dtype.newbyteorder("=")) for x in arrays)
        found = _core.run_numpy(program, arrays, None, return_info, threads)
    assert found is not None
    return found


def _traced(callee: Callee, operands: Arrays) -> tuple[Trace, Arrays]:
    if trace := traced_as_given(callee, operands, np.ndarray):
        return trace, operands + trace.hidden
    values: list[Any] = [
        x if type(x) is np.ndarray or type(x) is bool else numeric(callee.name, name, x)
        for name, x in zip(callee.names, operands, strict=True)
    ]
    kinds = [x.dtype if type(x) is np.ndarray else None for x in values]
    common, known = _argument_types(callee.name, callee.names, *kinds)
    types = [*known]
    for i, x in enumerate(values):
        if kinds[i] is None:
            types[i] = number_type(x, common)
            values[i] = np.array(x, types[i][0])
        elif types[i][0] != types[i][1]:
            values[i] = _addressable(x, np.dtype(types[i][0]))
    trace = traced_for(callee, common, values, types)
    return trace, (*values, *trace.hidden)


@functools.lru_cache(maxsize=256)
def _argument_types(
    function: str, names: tuple[str, ...], *dtypes: Any
) -> tuple[str, tuple[Any, ...]]:
    """The common type, and that of each array. None stands for a Python number."""
    pairs = zip(names, dtypes, strict=True)
    empties = [numeric(function, name, np.empty(0, x)) for name, x in pairs if x is not None]
    common = _promote(function, [x for x in empties if x.dtype.kind not in "biu"]).name
    return common, tuple(None if x is None else argument_type(x.name, common) for x in dtypes)


def _promote(function: str, values: list[Any]) -> np.dtype[Any]:
    arrays = [value for value in values if isinstance(value, np.ndarray)]
    try:
        dtype = np.result_type(*arrays, np.bool_)
    except TypeError:
        names = " and ".join(sorted({array.dtype.name for array in arrays}))
        raise TypeError(f"{function}: NumPy has no common type for {names}") from None
    if dtype.kind in "biu":
        dtype = np.dtype(np.float64)
    if any(isinstance(value, complex) for value in values):
        dtype = np.result_type(dtype, np.complex64)
    return dtype


def _pivots(function: str, value: Any) -> npt.NDArray[np.int32]:
    array = as_array(function, "pivots", value)
    if array.dtype.kind not in "iu" and array.size > 0:
        raise TypeError(f"{function}: pivots must be integers, got {array.dtype}")
    if not np.can_cast(array.dtype, np.int32):
        # Clipped, so that a wild pivot cannot wrap around to a valid one.
        clipped = np.clip(distinct(array), 0, np.iinfo(np.int32).max)
        array = np.broadcast_to(clipped, array.shape)
    return _addressable(array, np.dtype(np.int32))


def _is_addressable(array: npt.NDArray[Any]) -> bool:
    whole = all(stride % array.itemsize == 0 for stride in array.strides)
    return whole and array.flags.aligned and array.dtype.isnative


def _addressable(array: npt.NDArray[Any], dtype: np.dtype[Any]) -> npt.NDArray[Any]:
    if array.dtype == dtype and _is_addressable(array):
        return array
    return np.broadcast_to(distinct(array).astype(dtype, order="C"), array.shape)


def _check_out(function: str, out: Any, dtype: np.dtype[Any]) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"{function}: out must be a NumPy array, got {type(out).__name__}")
    require_unmasked(function, "out", out)
    if not out.flags.writeable:
        raise ValueError(f"{function}: out is read-only")
    if out.dtype.name != dtype.name:
        raise TypeError(f"{function}: out must be {dtype}, got {out.dtype}")
