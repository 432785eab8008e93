"""Functions of a Hermitian matrix are smooth where eigenvalues repeat, as eigenvectors are not."""

import itertools
from functools import partial

import jax
import numpy as np
import pytest
import torch
from drivers import JAX, PADDLE, TORCH, each_framework
from problems import assert_all_close

import lanewise as lw
import oracles

W = np.array([[1.0, 2, 0], [0, -1, 3], [4, 1, 2]])

#: Each with what it does to an eigenvalue.
FUNCTIONS = {
    "logmh": (lw.logmh, np.log),
    "expmh": (lw.expmh, np.exp),
    "sqrtmh": (lw.sqrtmh, np.sqrt),
    "powmh -0.5": (partial(lw.powmh, p=-0.5), lambda w: w**-0.5),
    "powmh 3": (partial(lw.powmh, p=3), lambda w: w**3),
}
#: From equal to well apart, across each change in how divided differences are computed.
GAPS = [0, 1e-15, 1e-12, 1e-8, 1e-4, 0.02, 0.05, 0.2]
SPECTRA = [w for gap in GAPS for w in ([1, 1 + gap, 1 + 2 * gap], [1, 1 + gap, 2])]


class Planes:
    """A plane through a matrix with each of the spectra, and a real loss on each plane."""

    def __init__(self, dtype):
        real, imaginary = np.random.default_rng(0).uniform(-1, 1, (2, 4, len(SPECTRA), 3, 3))
        x, y, self.weights, turn = real + 1j * imaginary if dtype is complex else real
        v = np.linalg.qr(turn).Q
        v[:2] = np.eye(3)  # so that these ties are exact
        self.origins = oracles.hermitian(v * np.array(SPECTRA)[:, None] @ oracles.op(v, "C"))
        self.axes = [oracles.hermitian(x) / 4, oracles.hermitian(y) / 4]

    def losses(self, function, convert=np.asarray):
        a, x, y, weights = map(convert, (self.origins, *self.axes, self.weights))
        return lambda t: (function(a + t[0] * x + t[1] * y) * weights.conj()).real.sum((-1, -2))

    def differences(self, scalar):
        """The losses' gradients and Hessians at the origin, from NumPy's values, to about 1e-9."""

        def function(a):
            w, v = np.linalg.eigh(a)
            return v * scalar(w)[:, None] @ oracles.op(v, "C")

        def derivative(f, h=2.0**-9):
            def along(t, e):
                return (8 * (f(t + e) - f(t - e)) - (f(t + 2 * e) - f(t - 2 * e))) / (12 * h)

            return lambda t: np.stack([along(t, e) for e in h * np.eye(2)], -1)

        gradient = derivative(self.losses(function))
        return gradient(np.zeros(2)), derivative(gradient)(np.zeros(2))


def assert_right_in_both_modes(framework, modes, nestings, name, dtype):
    function, scalar = FUNCTIONS[name]
    planes = Planes(dtype)
    gradient, hessian = planes.differences(scalar)
    losses = planes.losses(function, framework.array)

    def derivatives(t):
        return [m(losses)(t) for m in modes] + [
            outer(inner(losses))(t) for outer, inner in nestings
        ]

    found = (jax.jit(derivatives) if framework is JAX else derivatives)(
        framework.array(np.zeros(2))
    )
    expected = [gradient] * len(modes) + [hessian] * len(nestings)
    assert_all_close(map(framework.numpy, found), expected, 1e-8)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", [float, complex])
def test_two_orders_in_pytorch_in_every_nesting(name, dtype):
    modes = [torch.func.jacfwd, torch.func.jacrev]
    assert_right_in_both_modes(TORCH, modes, list(itertools.product(modes, repeat=2)), name, dtype)


def test_two_orders_in_jax_in_every_nesting():
    """The functions differ only inside a kernel, so one is worth compiling."""
    modes = [jax.jacfwd, jax.jacrev]
    assert_right_in_both_modes(
        JAX, modes, list(itertools.product(modes, repeat=2)), "logmh", complex
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_two_orders_in_paddle(name):
    function, scalar = FUNCTIONS[name]
    planes = Planes(complex)
    gradient, hessian = planes.differences(scalar)
    arguments = function, [planes.origins], [planes.weights]
    found = PADDLE.vjp(*arguments) + PADDLE.hvp(*arguments, planes.axes[:1])
    slopes = [np.stack([(g.conj() * x).real.sum((-1, -2)) for x in planes.axes], -1) for g in found]
    assert_all_close(slopes, [gradient, hessian[:, 0]], 1e-8)


KNOWN = [
    (lw.sqrtmh, [4, 4, 9], np.array([[15, 15, 24], [15, -15, 24], [24, 24, 20]]) / 60, 1e-15),
    (lw.logmh, [2, 2, 2], (W + W.T) / 4, 1e-15),
    (lw.logmh, [2, 2 + 1e-12, 2], (W + W.T) / 4, 1e-12),
]


@each_framework
@pytest.mark.parametrize(("function", "diagonal", "expected", "bound"), KNOWN)
def test_known_gradients(framework, function, diagonal, expected, bound):
    for by_rule in (False, True):
        found = framework.vjp(function, [np.diag(diagonal).astype(float)], [W], by_rule=by_rule)
        assert_all_close(found, [expected], bound)


@pytest.mark.parametrize(
    ("framework", "mode"),
    [(TORCH, torch.func.jacfwd), (TORCH, torch.func.jacrev), (JAX, jax.jacfwd), (JAX, jax.jacrev)],
    ids=["torch-forward", "torch-reverse", "jax-forward", "jax-reverse"],
)
def test_the_third_order_raises(framework, mode):
    third = mode(mode(mode(Planes(float).losses(lw.logmh, framework.array))))
    third = jax.jit(third) if framework is JAX else third
    # JAX leaves the last gradient to a kernel, whose error comes with the result.
    error = jax.errors.JaxRuntimeError if mode is jax.jacrev else NotImplementedError
    with pytest.raises(error, match="no third derivative"):
        framework.numpy(third(framework.array(np.zeros(2))))


@each_framework
def test_an_array_is_refused_as_the_power_since_it_would_get_no_gradient(framework):
    a = framework.array(np.eye(2))
    with pytest.raises(TypeError, match="powmh: p must be"):
        lw.powmh(a, a[0, 0])
