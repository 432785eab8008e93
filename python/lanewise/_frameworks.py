"""Tells which framework an array belongs to."""

from sys import modules
from typing import Any

from numpy import ndarray

from lanewise._types import Arrays

TRACED = "a fused function"
#: A module, the name of an array type there, and the framework whose adapter takes it.
_ARRAY_TYPES = (
    ("lanewise._trace.array", "Traced", TRACED),
    ("torch", "Tensor", "torch"),
    ("jax", "Array", "jax"),
    ("paddle", "Tensor", "paddle"),
    ("cupy", "ndarray", "cupy"),
    ("dask.array", "Array", "dask.array"),
    ("torch.fx", "Proxy", "torch"),
    ("paddle.pir", "Value", "paddle"),
)
_CONSTANTS = (ndarray, list, tuple, int, float, complex)


def framework_of(value: Any) -> str | None:
    """None for a constant. A framework that nobody has imported has no arrays."""
    # By its true type, since a traced value passes for one of NumPy's to `isinstance`.
    if value is None or issubclass(type(value), _CONSTANTS):
        return None
    for module, array_type, framework in _ARRAY_TYPES:
        if module in modules and isinstance(value, getattr(modules[module], array_type)):
            return framework
    return None


def common_framework(function: str, operands: Arrays) -> str | None:
    found = last = None
    for operand in operands:
        if type(operand) is last:
            continue
        framework, last = framework_of(operand), type(operand)
        if TRACED in (found, framework):  # whose adapter says what to do with the others
            return TRACED
        if found and framework and framework != found:
            raise TypeError(f"{function}: cannot mix arrays of {found} and {framework}")
        found = found or framework
    return found
