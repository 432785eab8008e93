"""The programs in operations.pt2 and operations.jax.gz: every call and flag, with its gradient.

Commit f5f591a saved the files, by running this script, so a later version must load them as they
are, and never saves them again.
"""

import jax
import numpy as np
import torch
from stored import save_from_jax, save_from_torch

import lanewise as lw

POSITIVE = {"assume": "positive_definite"}


def operands(seed):
    """A general and a positive definite matrix, and a tall one. Order 17 makes `solve` save."""
    rng = np.random.default_rng(seed)
    a, root, b = rng.standard_normal((3, 2, 17, 17, 2)) @ [0.1, 0.1j]
    return a + np.roll(np.eye(17), 1, 0), root @ root.conj().mT + np.eye(17), b[..., :5].copy()


def tensors(seed):
    return tuple(map(torch.tensor, operands(seed)))


def differentiable(a, h, b):
    h = (h + h.conj().mT) / 2
    lu, pivots = lw.lu_factor(a)
    upper = lw.cholesky(h, upper=True)
    return (
        lw.matmul(a, b.mT, trans_a="C", trans_b="T", alpha=2j, add=b),
        lw.matvec(a, b[..., 0], trans="T", alpha=-0.5),
        lw.inv(a),
        lw.inv(h, **POSITIVE),
        lw.solve(a, b.mT, trans="C", left=False),
        lw.solve(h, b[..., 0], vector=True, **POSITIVE),
        lw.solve_triangular(a, b, upper=True, unit_diagonal=True, trans="T"),
        lw.lu_factor(h, pivot=False)[0],
        *lw.lu_unpack(lu, pivots)[1:],
        lw.lu_solve(lu, pivots, b, trans="C"),
        lw.cholesky_solve(upper, b, upper=True),
        lw.det(a),
        *lw.slogdet(a),
        lw.slogdet(h, **POSITIVE)[1],
        *lw.eigh(a + a.conj().mT, h, upper=True),
        lw.eigvalsh(h),
        lw.powmh(h, -0.75),
        lw.logmh(h, upper=True),
        lw.expmh(h),
        lw.sqrtmh(h),
        lw.expm(a),
        *lw.qr(b),
        lw.qr(b, "r"),
        *lw.svd(b),
        *lw.svd(a.real, rotation=True),
        lw.svdvals(b),
        *lw.polar(b),
        *lw.polar(a.real, rotation=True),
        lw.lstsq(b, a, rtol=0.01)[0],
        lw.lstsq(b, a[..., 0], vector=True, assume="full_rank")[0],
        lw.pinv(h, hermitian=True),
    )


def values(a, h, b):
    return (
        *differentiable(a, h, b),
        lw.lu_factor(a)[1],
        lw.cholesky(-h, return_info=True)[1],
        lw.solve(0 * a, b, return_info=True)[1],
        lw.rcond(a),
        lw.matrix_rank(b, rtol=0.6),
        *lw.qr(b, "complete"),
        *lw.svd(b, full_matrices=True),
    )


def loss(*operands):
    return sum(((x + 0.5) ** 2).real.sum() for x in differentiable(*operands))


def in_torch(*operands):
    leaves = [x.detach().requires_grad_() for x in operands]
    return *values(*operands), *torch.autograd.grad(loss(*leaves), leaves)


def in_jax(*operands):
    return *values(*operands), *jax.grad(loss, (0, 1, 2))(*operands)


if __name__ == "__main__":
    save_from_torch("operations", in_torch, tensors(0))
    with jax.enable_x64():
        (batch,) = jax.export.symbolic_shape("batch")
        shapes = [jax.ShapeDtypeStruct((batch, *x.shape[1:]), x.dtype) for x in operands(0)]
    save_from_jax("operations", in_jax, shapes)
