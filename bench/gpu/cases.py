"""The operations that are timed, their operands, and the check of each result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

import lanewise as lw

Tensor = torch.Tensor


@dataclass(frozen=True)
class Case:
    """Each library's call is the one that does not wait for the GPU, where it has one."""

    operands: Callable[[Tensor, Tensor], tuple[Tensor, ...]]
    """From a stack of random matrices and one of random columns."""
    lanewise: Callable[..., Any]
    torch: Callable[..., Any]
    factors: Callable[..., tuple[Tensor, Tensor, Tensor]]
    """From the operands and then the results, x, y and z such that x @ y should be z."""


def _identity(a: Tensor) -> Tensor:
    return torch.eye(a.shape[-1], dtype=a.dtype, device=a.device).expand_as(a)


def _dominant(a: Tensor) -> Tensor:
    return a + a.mT + 4 * a.shape[-1] * _identity(a)


def _lu_factors(a: Tensor, lu: Tensor, pivots: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    p, l, u = torch.lu_unpack(lu, pivots)
    return p @ l, u, a


def _exponential_factors(a: Tensor, e: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    half = torch.linalg.matrix_exp(a.double() / 2)
    return half, half, e


CASES = {
    "inv": Case(
        lambda a, b: (a,),
        lambda a: lw.inv(a, return_info=True)[:1],
        lambda a: torch.linalg.inv_ex(a)[:1],
        lambda a, x: (x, a, _identity(a)),
    ),
    "solve": Case(
        lambda a, b: (a, b),
        lambda a, b: lw.solve(a, b, return_info=True)[:1],
        lambda a, b: torch.linalg.solve_ex(a, b)[:1],
        lambda a, b, x: (a, x, b),
    ),
    "lu_factor": Case(
        lambda a, b: (a,),
        lambda a: lw.lu_factor(a, return_info=True)[:2],
        lambda a: torch.linalg.lu_factor_ex(a)[:2],
        _lu_factors,
    ),
    "solve_triangular": Case(
        lambda a, b: (_dominant(a).tril(), b),
        lambda a, b: lw.solve_triangular(a, b, upper=False, return_info=True)[:1],
        lambda a, b: (torch.linalg.solve_triangular(a, b, upper=False),),
        lambda a, b, x: (a, x, b),
    ),
    "cholesky": Case(
        lambda a, b: (_dominant(a),),
        lambda a: lw.cholesky(a, return_info=True)[:1],
        lambda a: torch.linalg.cholesky_ex(a)[:1],
        lambda a, l: (l, l.mT, a),
    ),
    "matmul": Case(
        lambda a, b: (a, a.flip(0)),
        lambda a, b: (lw.matmul(a, b),),
        lambda a, b: (a @ b,),
        lambda a, b, c: (a, b, c),
    ),
    "eigh": Case(
        lambda a, b: (a + a.mT,),
        lambda a: lw.eigh(a, return_info=True)[:2],
        torch.linalg.eigh,
        lambda a, w, v: (v * w[:, None], v.mT, a),
    ),
    "svd": Case(
        lambda a, b: (a,),
        lambda a: lw.svd(a, return_info=True)[:3],
        lambda a: torch.linalg.svd(a, full_matrices=False),
        lambda a, u, s, vh: (u * s[:, None], vh, a),
    ),
    "qr": Case(lambda a, b: (a,), lw.qr, torch.linalg.qr, lambda a, q, r: (q, r, a)),
    "expm": Case(
        lambda a, b: (a / a.shape[-1] ** 0.5,),
        lambda a: (lw.expm(a),),
        lambda a: (torch.linalg.matrix_exp(a),),
        _exponential_factors,
    ),
}


def weights_like(results: tuple[Tensor, ...]) -> list[Tensor]:
    """Return the gradients of a weighted sum of squares, which no sign of a vector changes."""
    floating = [x.detach() for x in results if x.is_floating_point()]
    return [
        x * (1 + torch.arange(x[0].numel(), device=x.device) % 3).view(x[0].shape) for x in floating
    ]


def with_backward(function: Callable[..., Any], operands: tuple[Tensor, ...]) -> Callable[[], Any]:
    """Return a call that gives the results, and then the operands' gradients."""
    leaves = [x.detach().requires_grad_() for x in operands]
    incoming = weights_like(function(*operands))

    def call() -> tuple[Tensor, ...]:
        results = function(*leaves)
        return *results, *torch.autograd.grad(results[: len(incoming)], leaves, incoming)

    return call


def residual(case: Case, operands: tuple[Tensor, ...], results: tuple[Tensor, ...]) -> float:
    """Return the largest ‖x y - z‖ / (n ‖x‖ ‖y‖ eps), over the two ends of the batch."""
    each = max(1, 256 // operands[0].shape[-1])
    ends = [torch.cat([stack[:each], stack[-each:]]) for stack in (*operands, *results)]
    x, y, z = (factor.double() for factor in case.factors(*ends))
    error, x_norm, y_norm = (torch.linalg.matrix_norm(m, 1) for m in (x @ y - z, x, y))
    scale = x.shape[-1] * torch.finfo(operands[0].dtype).eps
    return float((error / (x_norm * y_norm * scale)).max())
