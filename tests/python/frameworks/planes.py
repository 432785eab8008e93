"""Two orders of derivatives at chosen matrices, in every nesting of modes, beside differences."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import jax
import numpy as np
import torch
from drivers import JAX, PADDLE
from problems import assert_all_close

#: The weights of the losses whose gradients are known exactly.
W = np.array([[1.0, 2, 0], [0, -1, 3], [4, 1, 2]])
#: From equal to well apart, across each change in how divided differences are computed.
GAPS = [0, 1e-15, 1e-12, 1e-8, 1e-4, 0.02, 0.05, 0.2]


def uniform(shape, dtype, seed=0):
    real, imaginary = np.random.default_rng(seed).uniform(-1, 1, (2, *shape))
    return real + 1j * imaginary if dtype is complex else real


@dataclass
class Planes:
    """A plane through each of a stack of matrices, and a real loss of a function on each plane."""

    function: Callable
    oracle: Callable
    origins: np.ndarray
    axes: list

    def __post_init__(self):
        found = self.oracle(self.origins)
        self.weights = uniform(found.shape, complex if found.dtype.kind == "c" else float, 1)

    def losses(self, function, convert=np.asarray):
        a, x, y, weights = map(convert, (self.origins, *self.axes, self.weights))
        return lambda t: (function(a + t[0] * x + t[1] * y) * weights.conj()).real.sum((-1, -2))

    def differences(self):
        """The losses' gradients and Hessians at the origin, from the oracle, to about 1e-9."""

        def derivative(f, h=2.0**-9):
            def along(t, e):
                return (8 * (f(t + e) - f(t - e)) - (f(t + 2 * e) - f(t - 2 * e))) / (12 * h)

            return lambda t: np.stack([along(t, e) for e in h * np.eye(2)], -1)

        gradient = derivative(self.losses(self.oracle))
        return gradient(np.zeros(2)), derivative(gradient)(np.zeros(2))

    def assert_right_in(self, framework):
        gradient, hessian = self.differences()
        if framework is PADDLE:  # which has reverse mode alone
            arguments = self.function, [self.origins], [self.weights]
            found = PADDLE.vjp(*arguments) + PADDLE.hvp(*arguments, self.axes[:1])
            slopes = [
                np.stack([(g.conj() * x).real.sum((-1, -2)) for x in self.axes], -1) for g in found
            ]
            assert_all_close(slopes, [gradient, hessian[:, 0]], 1e-8)
            return

        losses = self.losses(self.function, framework.array)
        modes = (
            (jax.jacfwd, jax.jacrev) if framework is JAX else (torch.func.jacfwd, torch.func.jacrev)
        )

        def derivatives(t):
            nestings = itertools.product(modes, repeat=2)
            return [m(losses)(t) for m in modes] + [
                outer(inner(losses))(t) for outer, inner in nestings
            ]

        found = (jax.jit(derivatives) if framework is JAX else derivatives)(
            framework.array(np.zeros(2))
        )
        assert_all_close(map(framework.numpy, found), [gradient] * 2 + [hessian] * 4, 1e-8)
