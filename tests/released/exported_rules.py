"""The programs in rules.pt2 and rules.jax.gz: derivatives of the decompositions, to second order.

These hold the steps that only derivative rules call. Commit f5f591a saved the files, by running
this script, so a later version must load them as they are, and never saves them again.
"""

import jax
import jax.numpy as jnp
import numpy as np
import torch
from stored import save_from_jax, save_from_torch

import lanewise as lw


def operands(seed):
    """A square and a tall matrix. The square's Hermitian part has eigenvalues of either sign."""
    a, tall = np.random.default_rng(seed).standard_normal((2, 2, 4, 3))
    return a[:, :3] + np.diag([-3, 0, 3]), tall


def tensors(seed):
    return tuple(map(torch.tensor, operands(seed)))


def loss(a, tall):
    h = a + a.mT
    parts = (
        *lw.eigh(h),
        lw.eigvalsh(h),
        *lw.svd(tall),
        lw.svdvals(a),
        *lw.polar(a),
        *lw.polar(tall.mT),
        *lw.qr(tall),
        lw.sqrtmh(tall.mT @ tall),
        lw.pinv(tall, rtol=0.01),
    )
    return sum(((x + 0.5) ** 3).sum() for x in parts)


def in_torch(*operands):
    leaves = [x.detach().requires_grad_() for x in operands]
    plain = torch.autograd.grad(loss(*leaves), leaves)
    first = torch.autograd.grad(loss(*leaves), leaves, create_graph=True)
    return *plain, *torch.autograd.grad(sum((g * g).sum() for g in first), leaves)


def in_jax(*operands):
    def slope(*xs):
        return jax.jvp(loss, xs, tuple(map(jnp.cos, xs)))[1]

    return *jax.grad(loss, (0, 1))(*operands), *jax.grad(slope, (0, 1))(*operands)


if __name__ == "__main__":
    save_from_torch("rules", in_torch, tensors(0))
    save_from_jax("rules", in_jax, operands(0))
