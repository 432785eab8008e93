"""NumPy arrays, lists and scalars: promotes and converts them to what the kernels can address."""

from typing import Any

import numpy as np
import numpy.typing as npt

from lanewise import _core
from lanewise._declarations import OPERATIONS
from lanewise._errors import LinAlgError
from lanewise._masks import require_unmasked
from lanewise._routine import Routine, Traces, argument_type
from lanewise._types import Array, Arrays, Flags, dtype_name

FLOATING = ("float32", "float64", "complex64", "complex128", "float16", "bfloat16")


def call(
    name: str, operands: tuple[Array, ...], flags: Flags, out: Array | None, return_info: bool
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

    if out is None:
        return _core.run_numpy(name, arrays, flags, None, return_info)
    dtype = np.dtype(OPERATIONS[name].results[0].dtype(dtype.name))
    _check_out(name, out, dtype)
    if _is_addressable(out):
        return _core.run_numpy(name, arrays, flags, out, return_info)
    staged = np.empty(out.shape, dtype)
    try:
        results = _core.run_numpy(name, arrays, flags, staged, return_info)
    except LinAlgError:
        out[...] = staged
        raise
    out[...] = staged
    return out if results is staged else (out, *results[1:])


def call_fused(traces: Traces, operands: Arrays, return_info: bool, threads: int = 0) -> Arrays:
    routine, arrays = fused_routine(traces, operands)
    found = routine.core.run(arrays, return_info, False, None, np.empty, threads=threads)
    return routine.finished(found)


def fused_routine(traces: Traces, operands: Arrays) -> tuple[Routine, Arrays]:
    if all(type(x) is np.ndarray and _is_addressable(x) for x in operands) and (
        known := traces.known(operands)
    ):
        return known, operands
    numbers = [numeric(traces.name, *pair) for pair in zip(traces.names, operands, strict=True)]
    floating = [x for x in numbers if isinstance(x, np.ndarray) and x.dtype.kind not in "biu"]
    common = dtype_name(_promote(traces.name, floating))
    arrays = tuple(
        _addressable(x, np.dtype(argument_type(x.dtype.name, common)))
        for x in map(np.asarray, numbers)
    )
    return traces.routine(arrays), arrays


def _array(function: str, argument: str, value: Any) -> npt.NDArray[Any]:
    if type(value) is np.ndarray:
        return value
    require_unmasked(function, argument, value)
    try:
        array = np.asanyarray(value)
    except ValueError as error:
        raise ValueError(f"{function}: {argument} is not a rectangular array: {error}") from None
    require_unmasked(function, argument, array)  # as a netCDF variable gives
    return np.asarray(array)


def numeric(function: str, argument: str, value: Any) -> Any:
    """An array of a supported type. A Python scalar stays one, so that it widens nothing."""
    if type(value) in (int, float, complex):
        return value
    array = _array(function, argument, value)
    if array.dtype.kind not in "biu" and array.dtype.name not in FLOATING:
        raise TypeError(
            f"{function}: {argument} must be boolean, integer or one of {', '.join(FLOATING)}, "
            f"got {array.dtype}"
        )
    return array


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
    array = _array(function, "pivots", value)
    if array.dtype.kind not in "iu" and array.size > 0:
        raise TypeError(f"{function}: pivots must be integers, got {array.dtype}")
    if not np.can_cast(array.dtype, np.int32):
        # Clipped, so that a wild pivot cannot wrap around to a valid one.
        clipped = np.clip(distinct(array), 0, np.iinfo(np.int32).max)
        array = np.broadcast_to(clipped, array.shape)
    return _addressable(array, np.dtype(np.int32))


def distinct(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """The array with each broadcast axis cut to length 1."""
    return array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]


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
