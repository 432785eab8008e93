"""Checks and converts what a user passes for an operand or a flag, in any framework."""

from typing import Any

import numpy as np
import numpy.typing as npt

from lanewise._declarations import OPERATIONS
from lanewise._masks import require_unmasked
from lanewise._types import Arrays, Flags

FLOATING = ("float32", "float64", "complex64", "complex128", "float16", "bfloat16")
SCALARS = (bool, int, float, complex)


def as_array(function: str, argument: str, value: Any) -> npt.NDArray[Any]:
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
    array = as_array(function, argument, value)
    if array.dtype.kind not in "biu" and array.dtype.name not in FLOATING:
        raise TypeError(
            f"{function}: {argument} must be boolean, integer or one of {', '.join(FLOATING)}, "
            f"got {array.dtype}"
        )
    return array


def distinct(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """The array with each broadcast axis cut to length 1."""
    return array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]


def plain_flags(function: str, flags: Flags) -> Flags:
    """Python's own strings and numbers, which a compiled graph can hold as constants."""
    for key, value in flags.items():
        if type(value) is str or type(value) in SCALARS:
            continue
        default = OPERATIONS[function].flags[key]
        if value is None and default is None:
            continue
        if isinstance(value, (np.generic, np.ndarray)) and value.ndim == 0:
            require_unmasked(function, key, value)
            flags = flags | {key: value.item()}
        elif default is None or type(default) is float:  # a tensor would lose its derivative
            way = "; to trace or learn a scale, multiply the result by it" * (key == "alpha")
            raise TypeError(f"{function}: {key} must be a number, got {type(value).__name__}{way}")
        elif isinstance(value, str):
            flags = flags | {key: str.__str__(value)}
        else:
            raise ValueError(f"{function}: {key} must be a string or a boolean, got {value!r}")
    return flags


def unwrapped(results: Arrays) -> Any:
    """What a public function returns."""
    return results[0] if len(results) == 1 else tuple(results)
