"""Times calls with CUDA events, and checks their results."""

import math
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack

from bench.gpu.cases import CASES, Tensor, residual
from bench.gpu.peers import PEERS, Call

ELEMENTS = 2**26
#: A call that takes this long is timed once, and may be a peer's last.
LONG = 0.02


def _queued(call: Callable[[], Any], calls: int) -> float:
    start, end = (torch.Event("cuda", enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(calls):
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / calls


def seconds(call: Callable[[], Any]) -> float:
    """Return the median time of a call that has run before.

    Short calls are queued for about 2 ms, so that the GPU does not wait for Python between them.
    """
    first = _queued(call, 1)
    if first > LONG:
        return first
    return statistics.median(_queued(call, math.ceil(2e-3 / first)) for _ in range(3))


def copy_bandwidth() -> float:
    """Return the bytes read and written in a second by a copy of one float32 batch."""
    source, target = torch.empty((2, ELEMENTS), device="cuda")
    target.copy_(source.normal_())
    return 2 * int(source.nbytes) / seconds(partial(target.copy_, source))


def _checked(name: str, operands: tuple[Tensor, ...], call: Call, limit: float) -> float:
    error = residual(CASES[name], operands, tuple(map(from_dlpack, call())))
    if not error < limit:
        raise ArithmeticError(f"{name} of {tuple(operands[0].shape)} has a residual of {error:.0f}")
    return seconds(call)


def _peer(peer: str, name: str, operands: tuple[Tensor, ...]) -> float | None:
    """Return a peer's best seconds per matrix, on ever longer parts of the batch.

    Some take minutes for the whole of it, and some refuse it. So the parts stop growing once the
    call is long and has stopped gaining.
    """
    best = math.inf
    whole = len(operands[0])
    for count in sorted({max(1, whole >> shift) for shift in (12, 10, 8, 6, 4, 2, 0)}):
        part = tuple(stack[:count] for stack in operands)
        if (call := PEERS[peer](name, part)) is None:
            return None
        try:
            # A peer's inverse may have its small residual on the other side, so it gets more room.
            taken = _checked(name, part, call, 3000)
        except RuntimeError:
            if best == math.inf:
                raise
            break
        gained = taken / count < 0.9 * best
        best = min(best, taken / count)
        if taken > LONG and not gained:
            break
    return best


def measure(name: str, dtype: str, n: int, peers: list[str], bandwidth: float) -> dict[str, Any]:
    """Return one cell: each library's ns per matrix, and lanewise's share of the bandwidth."""
    case = CASES[name]
    count = max(1, ELEMENTS // (n * n))
    random = partial(torch.randn, dtype=getattr(torch, dtype), device="cuda")
    operands = case.operands(random(count, n, n), random(count, n, 1))
    call = partial(case.lanewise, *operands)
    moved = sum(stack.nbytes for stack in (*operands, *call()))
    taken = _checked(name, operands, call, 30)
    cell = {"operation": name, "dtype": dtype, "n": n, "lanewise": taken / count * 1e9}
    for peer in peers:
        if (each := _peer(peer, name, operands)) is not None:
            cell[peer] = each * 1e9
    return cell | {"of bandwidth": moved / taken / bandwidth}
