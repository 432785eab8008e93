"""Sends a call to the adapter for its operands' framework."""

from sys import modules
from types import ModuleType, SimpleNamespace
from typing import Any

from lanewise import _core
from lanewise._adapters import numpy
from lanewise._frameworks import common_framework
from lanewise._types import Array, Arrays, Flags


def is_compiling() -> bool:
    """Whether Dynamo is reading this code, for `torch.compile`."""
    return "torch._dynamo" in modules and modules["torch"].compiler.is_dynamo_compiling()


def call(
    name: str, operands: Arrays, flags: Flags, out: Array | None = None, return_info: bool = False
) -> Any:
    """Run an operation, returning its one result or a tuple of them."""
    # Arrays that need no conversion go straight through: on one matrix, this is the cost.
    # torch.compile cannot trace into the extension.
    if not is_compiling():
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
            from lanewise._trace import calls

            return calls
    return numpy
