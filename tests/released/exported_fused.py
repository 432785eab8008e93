"""The programs in fused.pt2 and fused.jax.gz: a fused function and its gradient, in format 2.

Running this script saved the files. A later version must load them as they are, and never saves
them again.
"""

import jax
import numpy as np
import torch
from scipy import special
from stored import save_from_jax, save_from_torch

import lanewise as lw

TABLE = np.arange(12.0).reshape(3, 4)


def item(a, x, i):
    """It has each kind of step: operations, choices, moves, integers and a custom rule."""
    y = np.concatenate([np.linalg.solve(a @ a.T + np.eye(3), x), np.exp(x[:1])])
    y[i % 4] = np.linalg.eigvalsh(a + a.T)[0]
    y[1:3] += np.tril(a)[1, :2]
    np.add.at(y, [0, 0, 2], x)
    z = (y + 1j * y[::-1]) ** 2
    total = np.where(y > 0, np.sqrt(y), z.imag).sum() + special.gammaln(1 + abs(z)).max()
    return total + TABLE @ y * z.real[i // 2], (i << 1) + np.argmax(x), x > 0


fused = lw.fuse(item, ndim=(2, 1, 0))


def operands(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(5, 3, 3)), rng.normal(size=(5, 3)), rng.integers(0, 8, 5)


def tensors(seed):
    return tuple(map(torch.tensor, operands(seed)))


def in_torch(a, x, i):
    x = x.detach().requires_grad_()
    results = fused(a, x, i)
    return *results, *torch.autograd.grad(results[0].sum(), x)


def in_jax(a, x, i):
    return *fused(a, x, i), jax.grad(lambda x: fused(a, x, i)[0].sum())(x)


if __name__ == "__main__":
    save_from_torch("fused", in_torch, tensors(0))
    save_from_jax("fused", in_jax, operands(0))
