"""The way into a graph of `torch.compile` or `torch.export`."""

from typing import Any

import numpy as np
import torch

from lanewise._adapters.torch import run, run_fused
from lanewise._routine import Traces
from lanewise._types import Array, Arrays, Flags


def _as_tensors(operands: Arrays) -> Arrays:
    device = [x.device for x in operands if isinstance(x, torch.Tensor)][0]  # noqa: RUF015
    return tuple(
        [torch.as_tensor(x, device=device) if isinstance(x, np.ndarray) else x for x in operands]
    )


def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    return _call_in_graph(name, _as_tensors(operands), flags, out, return_info)


def call_fused(number: int, operands: Arrays, return_info: bool) -> Arrays:
    results: Arrays = _fused_in_graph(number, _as_tensors(operands), return_info)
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
