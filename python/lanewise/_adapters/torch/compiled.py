"""The way into a graph of `torch.compile` or `torch.export`."""

from typing import Any

import numpy as np
import torch

from lanewise._adapters.torch import run, run_fused
from lanewise._masks import require_unmasked
from lanewise._routine import Traces
from lanewise._types import Array, Arrays, Flags


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _unmasked(function: str, x: Array) -> Array:
    require_unmasked(function, "an operand", x)
    return np.asarray(x)


def _as_tensor(function: str, x: Array, device: Any) -> Array:
    return torch.as_tensor(x if type(x) is np.ndarray else _unmasked(function, x), device=device)


def _as_tensors(function: str, operands: Arrays) -> Arrays:
    device = [x.device for x in operands if isinstance(x, torch.Tensor)][0]  # noqa: RUF015
    return tuple(
        [_as_tensor(function, x, device) if isinstance(x, np.ndarray) else x for x in operands]
    )


def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    return _call_in_graph(name, _as_tensors(name, operands), flags, out, return_info)


def call_fused(name: str, number: int, operands: Arrays, return_info: bool) -> Arrays:
    results: Arrays = _fused_in_graph(number, _as_tensors(name, operands), return_info)
    return results


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _fused_in_graph(number: int, operands: Arrays, return_info: bool) -> Arrays:
    return run_fused(Traces.by_number[int(number)], tuple(operands), return_info, True)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _call_in_graph(
    name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool
) -> Any:
    """Hidden from Dynamo, which refuses a Function that has a `jvp`. AOTAutograd traces it."""
    numbers = {torch.SymInt: int, torch.SymFloat: float}
    flags = {key: numbers[type(x)](x) if type(x) in numbers else x for key, x in flags.items()}
    return run(name, tuple(operands), flags, out, return_info, True)
