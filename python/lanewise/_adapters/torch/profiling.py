"""Shows each call by its name to PyTorch's profiler and to `FlopCounterMode`."""

import math
import sys
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from lanewise._core import Program
from lanewise._declarations import OPERATIONS
from lanewise._types import Arrays

is_profiling = torch._C._autograd._profiler_enabled


def span(name: str, operands: Arrays) -> AbstractContextManager[Any]:
    given = [x for x in operands if x is not None]
    return torch._C._profiler._RecordFunctionFast(f"lanewise::{name}", given)


def count_flops(program: Program, operands: Arrays, results: Arrays) -> None:
    """Only products count, as among PyTorch's own. A formula could not tell calls apart by name."""
    module = sys.modules.get("torch.utils.flop_counter")
    for mode in _get_current_dispatch_mode_stack() if module else ():
        if module and isinstance(mode, module._FlopCounterMode):
            flops = _flops(program, operands, results)
            for parent in set(mode.counter.mod_tracker.parents):
                mode.counter.flop_counts[parent][f"lanewise.{program.name}"] += flops


def _flops(program: Program, operands: Arrays, results: Arrays) -> int:
    """Of a product, and of its first derivatives: one more product for each factor that moves."""
    modes, flags = program.modes, program.flags
    if not (program.operation and OPERATIONS[program.operation].is_product) or len(modes) > 1:
        return 0
    a = operands[0].shape[: -1 if program.blanks[0] else None]
    inner = a[-1 if len(a) == 1 or flags.get("trans_a", flags.get("trans")) == "N" else -2]
    if not modes:
        return int(2 * inner * math.prod(results[0].shape))
    # After the three inputs and the result come the seeds, and then the blanks.
    product, moving = (
        (results[0], operands[4:6]) if modes == ["jvp"] else (operands[4], operands[5:7])
    )
    return int(sum(x is not None for x in moving) * 2 * inner * math.prod(product.shape))
