"""Times one cell, and checks its results."""

import math
from functools import partial
from typing import Any, NamedTuple

import torch

from bench.gpu.cases import CASES, Tensor, residual, with_backward
from bench.gpu.clock import LONG, seconds
from bench.gpu.peers import PEERS, Call, torch_call

ELEMENTS = 2**26


class Work(NamedTuple):
    operation: str
    dtype: str
    n: int
    batch: int = 0
    """If 0, as many as hold `ELEMENTS`."""
    backward: bool = False


def _wait(results: tuple[Any, ...]) -> None:
    if hasattr(results[-1], "block_until_ready"):
        results[-1].block_until_ready()
    elif torch.cuda.is_available():
        torch.cuda.synchronize()


def copy_bandwidth() -> float:
    """Return the bytes read and written in a second by a copy of one float32 batch."""
    source, target = torch.empty((2, ELEMENTS), device="cuda")
    source.normal_()
    return 2 * int(source.nbytes) / seconds(lambda: [target.copy_(source)], _wait)


def _checked(work: Work, operands: tuple[Tensor, ...], call: Call, limit: float) -> float:
    results = call()[: -len(operands) if work.backward else None]
    plain = tuple(
        x.detach() if isinstance(x, Tensor) else torch.utils.dlpack.from_dlpack(x) for x in results
    )
    error = residual(CASES[work.operation], operands, plain)
    if not error < limit:
        raise ArithmeticError(f"{work} has a residual of {error:.0f}")
    return seconds(call, _wait)


def check_gradients(work: Work, operands: tuple[Tensor, ...], call: Call) -> None:
    """The median matrix must agree with PyTorch, since a few may be ill-conditioned."""
    part = tuple(x[:64] for x in operands)
    expected = torch_call(work.operation, part, True)()  # type: ignore[misc]
    for x, right in zip(call()[-len(part) :], expected[-len(part) :], strict=True):
        errors = (x[:64] - right).flatten(1).norm(dim=1) / right.flatten(1).norm(dim=1)
        if not errors.median() < 1e-2:
            raise ArithmeticError(f"the gradient of {work} is off by {errors.median():.1e}")


def _peer(peer: str, work: Work, operands: tuple[Tensor, ...]) -> float | None:
    """Return a peer's best seconds per matrix, on ever longer parts of a long batch.

    Some take minutes for the whole of it, and some refuse it. So the parts stop growing once the
    call is long and has stopped gaining.
    """
    best = math.inf
    whole = len(operands[0])
    shifts = (0,) if work.batch else (12, 8, 4, 2, 0)
    for count in sorted({max(1, whole >> shift) for shift in shifts}):
        part = tuple(stack[:count] for stack in operands)
        if (call := PEERS[peer](work.operation, part, work.backward)) is None:
            return None
        try:
            # A peer's inverse may have its small residual on the other side, so it gets more room.
            taken = _checked(work, part, call, 3000)
        except RuntimeError:
            if best == math.inf:
                raise
            break
        gained = taken / count < 0.9 * best
        best = min(best, taken / count)
        if taken > LONG and not gained:
            break
    return best


def measure(work: Work, peers: list[str], bandwidth: float, device: str = "cuda") -> dict[str, Any]:
    """Return one cell: each library's ns per matrix, and lanewise's share of the bandwidth."""
    case, n = CASES[work.operation], work.n
    count = work.batch or max(1, ELEMENTS // (n * n))
    random = partial(torch.randn, dtype=getattr(torch, work.dtype), device=device)
    operands = case.operands(random(count, n, n), random(count, n, 1))
    call: Call = partial(case.lanewise, *operands)
    moved = sum(stack.nbytes for stack in (*operands, *call()))
    if work.backward:  # which moves a gradient for each, and reads about the operands again
        moved = 2 * moved + sum(stack.nbytes for stack in operands)
        call = with_backward(case.lanewise, operands)
        check_gradients(work, operands, call)
    taken = _checked(work, operands, call, 30)
    cell = work._asdict() | {"lanewise": taken / count * 1e9}
    for peer in peers:
        if (each := _peer(peer, work, operands)) is not None:
            cell[peer] = each * 1e9
    return cell | {"of bandwidth": moved / taken / bandwidth}
