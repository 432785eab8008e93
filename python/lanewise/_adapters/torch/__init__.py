"""PyTorch tensors: the way in, for eager calls, compiled graphs and FX's proxies."""

from typing import Any

import numpy as np
import torch

from lanewise import _versions

_versions.require("torch", torch.__version__)

from lanewise._adapters.torch import autograd, calls, kernels, operators  # noqa: F401 - registers them
from lanewise._declarations import OPERATIONS
from lanewise._masks import require_unmasked
from lanewise._traces import Callee, Trace
from lanewise._types import Array, Arrays, Flags

kernels.SHORTCUT.open(autograd.record)


def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    if torch.compiler.is_compiling():
        from lanewise._adapters.torch import compiled  # only here, since it imports Dynamo

        return compiled.call(name, operands, flags, out, return_info)
    for x in operands:
        if isinstance(x, torch.fx.Proxy):
            arguments = name, tuple(_literal(name, x) for x in operands), flags, out, return_info
            node: Any = x.tracer.create_proxy("call_function", call, arguments, {})
            count = len(OPERATIONS[name].results) + return_info
            return node if count == 1 else tuple(node[i] for i in range(count))
    return calls.run(name, operands, flags, out, return_info, False)


def call_fused(callee: Callee, operands: Arrays, return_info: bool) -> tuple[Trace, Arrays]:
    if torch.compiler.is_compiling():
        from lanewise._adapters.torch import compiled

        return compiled.call_fused(callee, operands, return_info)
    for x in operands:
        if isinstance(x, torch.fx.Proxy):
            raise TypeError(
                f"{callee.name}: its items need shapes, which symbolic_trace lacks; use make_fx"
            )
    return calls.run_fused(callee, operands, return_info, False)


def trace_for(callee: Callee, operands: Arrays) -> Trace:
    return calls.CONVERTER.traced(callee, operands)[0]


def _literal(function: str, x: Any) -> Any:
    require_unmasked(function, "an operand", x)
    return torch.as_tensor(x) if isinstance(x, np.ndarray) else x
