"""Shows each call by its name to PyTorch's profiler and to `FlopCounterMode`."""

import math
import sys
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from lanewise._declarations import OPERATIONS
from lanewise._types import Arrays, Flags

is_profiling = torch._C._autograd._profiler_enabled


def span(name: str, operands: Arrays) -> AbstractContextManager[Any]:
    given = [x for x in operands if x is not None]
    return torch._C._profiler._RecordFunctionFast(f"lanewise::{name}", given)


def count_flops(name: str, operands: Arrays, flags: Flags, results: Arrays) -> None:
    """Only products count, as among PyTorch's own. A formula could not tell calls apart by name."""
    module = sys.modules.get("torch.utils.flop_counter")
    for mode in _get_current_dispatch_mode_stack() if module else ():
        if module and isinstance(mode, module._FlopCounterMode):
            flops = _flops(name, operands, flags, results)
            for parent in set(mode.counter.mod_tracker.parents):
                mode.counter.flop_counts[parent][f"lanewise.{name}"] += flops


def _flops(name: str, operands: Arrays, flags: Flags, results: Arrays) -> int:
    if not OPERATIONS[name.removesuffix("_vjp")].is_product:
        return 0
    inner = operands[0].shape[-1 if flags.get("trans_a", flags.get("trans", "N")) == "N" else -2]
    if "needs" not in flags:
        return int(2 * inner * math.prod(results[0].shape))
    factors = (flags["needs"] & 3).bit_count()
    return int(factors * 2 * inner * math.prod(operands[-1].shape))
