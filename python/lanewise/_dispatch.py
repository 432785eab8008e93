"""Sends a call to the adapter for its operands' framework."""

from sys import modules
from types import ModuleType, SimpleNamespace
from typing import Any

from numpy import ndarray

from lanewise import _core
from lanewise._adapters import numpy
from lanewise._types import Array, Arrays, Flags

TRACED = "a fused function"
#: A module, the name of an array type there, and the framework whose adapter takes it.
_ARRAY_TYPES = (
    ("lanewise._fuse.traced", "Traced", TRACED),
    ("torch", "Tensor", "torch"),
    ("jax", "Array", "jax"),
    ("paddle", "Tensor", "paddle"),
    ("cupy", "ndarray", "cupy"),
    ("dask.array", "Array", "dask.array"),
    ("torch.fx", "Proxy", "torch"),
    ("paddle.pir", "Value", "paddle"),
)


def call(
    name: str, operands: Arrays, flags: Flags, out: Array | None = None, return_info: bool = False
) -> Any:
    """Run an operation, returning its one result or a tuple of them."""
    # Arrays that need no conversion go straight through: on one matrix, this is the cost.
    # torch.compile cannot trace into the extension.
    if "torch._dynamo" not in modules or not modules["torch"].compiler.is_dynamo_compiling():
        results = _core.call(name, operands, flags, out, return_info)
        if results is not None:
            return results
    adapter = adapter_for(common_framework(name, operands))
    return adapter.call(name, operands, flags, out, bool(return_info))


# What `paddle.jit.marker.unified(for_sot=False)` attaches, without importing Paddle: its rewriting
# of source code would break what follows, before the adapter could say what to do.
call.__dict__["___jit_transform_options___"] = SimpleNamespace(
    need_transform=lambda mode: mode.name != "AST", need_capture_control_flow=bool
)


def framework_of(value: Any) -> str | None:
    """None for a constant. A framework that nobody has imported has no arrays."""
    if value is None or isinstance(value, (ndarray, list, tuple, int, float, complex)):
        return None
    for module, array_type, framework in _ARRAY_TYPES:
        if module in modules and isinstance(value, getattr(modules[module], array_type)):
            return framework
    return None


def common_framework(function: str, operands: Arrays) -> str | None:
    found = None
    for operand in operands:
        framework = framework_of(operand)
        if TRACED in (found, framework):  # whose adapter says what to do with the others
            return TRACED
        if found and framework and framework != found:
            raise TypeError(f"{function}: cannot mix arrays of {found} and {framework}")
        found = found or framework
    return found


def adapter_for(framework: str | None) -> ModuleType:
    """Imports by statement, which torch.compile can follow on the very first call."""
    match framework:
        case "torch":
            from lanewise._adapters import torch

            return torch
        case "jax":
            from lanewise._adapters import jax

            return jax
        case "paddle":
            from lanewise._adapters import paddle

            return paddle
        case "cupy":
            from lanewise._adapters import cupy

            return cupy
        case "dask.array":
            from lanewise._adapters import dask

            return dask
        case "a fused function":
            from lanewise._fuse import traced

            return traced
    return numpy
