"""One way to convert and differentiate in each framework, so that a test serves them all.

Derivatives go in and out as NumPy arrays. Complex gradients are ∂loss/∂re + i ∂loss/∂im.
"""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import paddle
import pytest
import torch

from table import as_tuple


class Eager:
    """PyTorch and Paddle, whose `grad` functions are alike."""

    def __repr__(self):
        return self.xp.__name__

    def leaves(self, arrays):
        return [self.array(x, tracked=True) for x in arrays]

    def pull(self, outputs, leaves, gradients, by_rule):
        pairs = [(y, g) for y, g in zip(outputs, gradients, strict=True) if self.is_tracked(y)]
        ys, gs = map(list, zip(*pairs, strict=True)) if pairs else ([], [])
        found = self.grad(ys, leaves, gs, create_graph=by_rule, allow_unused=True) if ys else None
        found = found or [None] * len(leaves)
        return [
            self.xp.zeros_like(x) if g is None else g for x, g in zip(leaves, found, strict=True)
        ]

    def vjp(self, function, primals, gradients, *, by_rule=False):
        """In C++, or by the rule replayed in the framework."""
        leaves = self.leaves(primals)
        found = self.pull(as_tuple(function(*leaves)), leaves, map(self.array, gradients), by_rule)
        return [self.numpy(x) for x in found]

    def hvp(self, function, primals, gradients, directions):
        """The derivative of `vjp` along `directions`."""
        leaves = self.leaves(primals)
        first = self.pull(as_tuple(function(*leaves)), leaves, map(self.array, gradients), True)
        return [self.numpy(x) for x in self.pull(first, leaves, map(self.array, directions), False)]


class Torch(Eager):
    xp = torch
    array_type = torch.Tensor
    grad = staticmethod(torch.autograd.grad)

    def array(self, x, tracked=False):
        x = np.array(x, order="C")
        if x.dtype == ml_dtypes.bfloat16:
            x = torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)
        return torch.as_tensor(x).requires_grad_() if tracked else torch.as_tensor(x)

    def numpy(self, x):
        if x.dtype == torch.bfloat16:
            return x.detach().view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        return x.numpy(force=True)

    def is_tracked(self, x):
        return x.requires_grad


class Paddle(Eager):
    xp = paddle
    array_type = paddle.Tensor
    grad = staticmethod(paddle.grad)

    def array(self, x, tracked=False):
        x = np.array(x, order="C")
        is_brain = x.dtype == ml_dtypes.bfloat16  # which Paddle holds in NumPy as uint16
        return paddle.to_tensor(x.view(np.uint16) if is_brain else x, stop_gradient=not tracked)

    def numpy(self, x):
        return x.numpy().view(ml_dtypes.bfloat16) if x.dtype == paddle.bfloat16 else x.numpy()

    def is_tracked(self, x):
        return not x.stop_gradient


class Jax:
    xp = jnp
    array_type = jax.Array
    array = staticmethod(jnp.asarray)
    numpy = staticmethod(np.asarray)

    def __repr__(self):
        return "jax"

    def pullback(self, function, gradients):
        def pulled(*primals):
            _, pull = jax.vjp(lambda *xs: as_tuple(function(*xs)), *primals)
            return [x.conj() for x in pull(tuple(g.conj() for g in gradients))]

        return pulled

    def vjp(self, function, primals, gradients, *, by_rule=False):
        if by_rule:  # which a `vmap` over the gradients alone brings about
            pull = jax.vmap(lambda xs, gs: self.pullback(function, gs)(*xs), (None, 0))
            found = jax.jit(pull)(primals, [np.asarray(g)[None] for g in gradients])
            return [np.asarray(x)[0] for x in found]
        return [np.asarray(x) for x in jax.jit(self.pullback(function, gradients))(*primals)]

    def hvp(self, function, primals, gradients, directions):
        pulled = self.pullback(function, gradients)
        along = jax.jit(lambda xs, vs: jax.jvp(pulled, xs, vs)[1])
        return [np.asarray(x) for x in along(tuple(primals), tuple(directions))]


TORCH, JAX, PADDLE = Torch(), Jax(), Paddle()
each_framework = pytest.mark.parametrize("framework", [TORCH, JAX, PADDLE], ids=repr)
each_eager_framework = pytest.mark.parametrize("framework", [TORCH, PADDLE], ids=repr)
