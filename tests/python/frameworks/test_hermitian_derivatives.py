"""Functions of a Hermitian matrix are smooth where eigenvalues repeat, as eigenvectors are not."""

from functools import partial

import jax
import numpy as np
import pytest
import torch
from drivers import JAX, PADDLE, TORCH, each_framework
from planes import GAPS, Planes, W, uniform
from problems import assert_all_close

import lanewise as lw
import oracles

#: Each with what it does to an eigenvalue.
FUNCTIONS = {
    "logmh": (lw.logmh, np.log),
    "expmh": (lw.expmh, np.exp),
    "sqrtmh": (lw.sqrtmh, np.sqrt),
    "powmh -0.5": (partial(lw.powmh, p=-0.5), lambda w: w**-0.5),
    "powmh 3": (partial(lw.powmh, p=3), lambda w: w**3),
}
SPECTRA = [w for gap in GAPS for w in ([1, 1 + gap, 1 + 2 * gap], [1, 1 + gap, 2])]


def planes_for(name, dtype):
    """Through a matrix with each of the spectra."""
    x, y, turn = uniform((3, len(SPECTRA), 3, 3), dtype)
    v = np.linalg.qr(turn).Q
    v[:2] = np.eye(3)  # so that these ties are exact
    function, scalar = FUNCTIONS[name]

    def oracle(a):
        w, v = np.linalg.eigh(a)
        return v * scalar(w)[:, None] @ oracles.op(v, "C")

    origins = oracles.hermitian(v * np.array(SPECTRA)[:, None] @ oracles.op(v, "C"))
    return Planes(function, oracle, origins, [oracles.hermitian(x) / 4, oracles.hermitian(y) / 4])


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", [float, complex])
def test_two_orders_in_pytorch_in_every_nesting(name, dtype):
    planes_for(name, dtype).assert_right_in(TORCH)


def test_two_orders_in_jax_in_every_nesting():
    """The functions differ only inside a kernel, so one is worth compiling."""
    planes_for("logmh", complex).assert_right_in(JAX)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_two_orders_in_paddle(name):
    planes_for(name, complex).assert_right_in(PADDLE)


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
    third = mode(mode(mode(planes_for("logmh", float).losses(lw.logmh, framework.array))))
    third = jax.jit(third) if framework is JAX else third
    with pytest.raises(NotImplementedError, match="no third derivative"):
        framework.numpy(third(framework.array(np.zeros(2))))


@each_framework
def test_an_array_is_refused_as_the_power_since_it_would_get_no_gradient(framework):
    a = framework.array(np.eye(2))
    with pytest.raises(TypeError, match="powmh: p must be"):
        lw.powmh(a, a[0, 0])
