"""Four programs exported from PyTorch, and what they compute in PyTorch's own functions.

Version 0.1.0 saved the files, by running this script. They stand for what users have on disk, so
a later version must load them as they are, and never saves them again.
"""

import torch
from stored import save_from_torch
from torch import linalg

import lanewise as lw

POSITIVE = {"assume": "positive_definite"}


def operands(seed):
    """A general and a positive definite matrix, and b. Order 17 makes `solve` save its factors."""
    generator = torch.Generator().manual_seed(seed)
    a, root, b = torch.randn(3, 2, 17, 17, dtype=torch.complex128, generator=generator) / 10
    eye = torch.eye(17)
    return a + eye.roll(1, 0), root @ root.mH + eye, b


def results(a, h, b):
    """Every operation, with each flag off its default somewhere."""
    h = (h + h.mH) / 2
    lu, pivots = lw.lu_factor(a)
    upper, info = lw.cholesky(h, upper=True, return_info=True)
    return (
        lw.matmul(a, b, trans_a="C", trans_b="T", alpha=2j, add=h),
        lw.matvec(a, b[:, 0], trans="T", alpha=-0.5),
        lw.inv(a),
        lw.inv(h, **POSITIVE),
        *lw.solve(a, b, trans="C", left=False, return_info=True),
        lw.solve(h, b[:, 0], vector=True, **POSITIVE),
        lw.solve_triangular(a, b, upper=True, unit_diagonal=True, trans="T"),
        lu,
        pivots,
        *lw.lu_factor(h, pivot=False, return_info=True),
        *lw.lu_unpack(lu, pivots),
        lw.lu_solve(lu, pivots, b, trans="C"),
        upper,
        info,
        lw.cholesky_solve(upper, b, upper=True),
        lw.det(a),
        *lw.slogdet(a),
        lw.slogdet(h, **POSITIVE)[1],
        lw.cholesky(-h.detach(), return_info=True)[1],
        lw.rcond(a.detach()),
    )


def results_in_torch(a, h, b):
    h = (h + h.mH) / 2
    lower = linalg.cholesky(h)
    diagonal = lower.diagonal(0, -2, -1)
    no_info = torch.zeros(2, dtype=torch.int32)
    return (
        2j * a.mH @ b.mT + h,
        -0.5 * (a.mT @ b[:, 0, :, None])[..., 0],
        linalg.inv(a),
        linalg.inv(h),
        b @ linalg.inv(a.mH),
        no_info,
        linalg.solve(h, b[:, 0]),
        linalg.solve_triangular(a.mT, b, upper=False, unitriangular=True),
        *linalg.lu_factor(a),
        (lower / diagonal[:, None]).tril(-1) + diagonal[..., None] * lower.mH,
        torch.arange(1, 18, dtype=torch.int32).expand(2, 17),
        no_info,
        *linalg.lu(a),
        linalg.solve(a.mH, b),
        lower.mH,
        no_info,
        linalg.solve(h, b),
        linalg.det(a),
        *linalg.slogdet(a),
        linalg.slogdet(h)[1],
        no_info + 1,
        1 / linalg.cond(a.detach(), 1),
    )


def gradients(function, *, create_graph=False):
    """The gradients of a loss that weighs every differentiable result of `function`."""

    def pulled(*operands):
        leaves = [x.detach().requires_grad_() for x in operands]
        tracked = [y for y in function(*leaves) if y.requires_grad]
        weights = [y.detach() ** 2 + 1 for y in tracked]
        return torch.autograd.grad(tracked, leaves, weights, create_graph=create_graph)

    return pulled


def some_constant(solve, matmul):
    """Calls whose VJPs are asked for only some of their gradients."""
    return lambda a, h, b: (
        solve(a, b.detach()),
        solve(a.detach(), b),
        matmul(a.detach(), h),
    )


def rule_steps(det, lu_factor):
    """A backward pass that can be differentiated again calls two operations that users cannot."""
    return lambda a, h, b: (det(h), lu_factor(a + b)[0])


#: By the name of its file: the function that was saved, and the same without lanewise.
PROGRAMS = {
    "forward": (results, results_in_torch),
    "backward": (gradients(results), gradients(results_in_torch)),
    "some_gradients": (
        gradients(some_constant(lw.solve, lw.matmul)),
        gradients(some_constant(linalg.solve, torch.matmul)),
    ),
    "differentiable_backward": (
        gradients(rule_steps(lw.det, lw.lu_factor), create_graph=True),
        gradients(rule_steps(linalg.det, linalg.lu_factor)),
    ),
}


if __name__ == "__main__":
    for name, (function, _) in PROGRAMS.items():
        save_from_torch(name, function, operands(0))
