"""Where singular values repeat or vanish: what stays smooth, what is NaN, and what raises."""

from functools import partial

import jax
import numpy as np
import pytest
import torch
from drivers import JAX, PADDLE, TORCH, each_framework
from planes import GAPS, Planes, W, uniform
from problems import Problem, assert_all_close

import lanewise as lw
import oracles
from table import TABLE

QUARTER_TURN = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
SPECTRA = [s for gap in GAPS for s in ([1 + 2 * gap, 1 + gap, 1], [2, 1 + gap, 1])]


def polar_parts(module, a, **flags):
    """One array that depends on both. Paddle's own complex `@` has a wrong second derivative."""
    u, p = module.polar(a, **flags)
    return u + module.matmul(module.matmul(u, p), p)


def fit(module, a, **flags):
    b = np.arange(2.0 * a.shape[-2]).reshape(-1, 2) / 8
    x, residuals, _ = module.lstsq(a, b, **flags)
    return x + residuals[..., None, :]


#: Each takes `lanewise` or the oracles. With a shape, and what its last singular value is times.
SMOOTH = {
    "polar": (polar_parts, (3, 3), 1),
    "polar, tall": (polar_parts, (4, 3), 1),
    "polar, wide": (polar_parts, (3, 4), 1),
    "rotation, of rank 2": (partial(polar_parts, rotation=True), (3, 3), 0),
    "rotation, inverted": (partial(polar_parts, rotation=True), (3, 3), -0.25),
    "expm": (lambda module, a: module.expm(a), (3, 3), 1),
    "pinv": (lambda module, a: module.pinv(a), (4, 3), 1),
    "pinv, cut": (lambda module, a: module.pinv(a, rtol=0.2), (3, 4), 0.1),
    "lstsq": (fit, (4, 3), 1),
    "lstsq, wide": (fit, (3, 4), 1),
    "lstsq, cut at a zero": (partial(fit, rtol=0.2), (4, 3), 0),
}


def planes_for(name, dtype):
    function, shape, last = SMOOTH[name]
    u, v = (
        np.linalg.qr(uniform((len(SPECTRA), n, 3), dtype, seed)).Q for seed, n in enumerate(shape)
    )
    u[:2], v[:2] = np.eye(shape[0], 3), np.eye(shape[1], 3)  # so that these ties are exact
    u[1] = u[1] @ QUARTER_TURN
    if "rotation" in name:
        u, v = (x * np.linalg.det(x)[:, None, None] for x in (u, v))
    origins = u * (np.array(SPECTRA) * [1, 1, last])[:, None] @ oracles.op(v, "C")
    axes = list(uniform((2, *origins.shape), dtype, 2) / 4)
    return Planes(partial(function, lw), partial(function, oracles), origins, axes)


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize(
    ("framework", "dtype"), [(TORCH, float), (TORCH, complex), (PADDLE, complex)], ids=str
)
def test_two_orders_at_equal_and_nearly_equal_values(framework, name, dtype):
    planes_for(name, float if "rotation" in name else dtype).assert_right_in(framework)


@pytest.mark.parametrize("name", ["polar", "expm"])
def test_two_orders_there_in_jax(name):
    planes_for(name, float).assert_right_in(JAX)


@pytest.mark.parametrize("shape", [(4, 3), (3, 4)])
@pytest.mark.parametrize("function", [lambda module, a: module.pinv(a), fit], ids=["pinv", "lstsq"])
def test_two_orders_along_matrices_of_a_constant_low_rank(function, shape):
    right = np.eye(2, shape[1]) + uniform((2, shape[1]), complex, 3) / 4
    noise, *axes = uniform((3, 5, shape[0], 2), complex) / 4
    origins = np.eye(shape[0], 2) + noise

    def through(module, left):
        convert = torch.tensor if isinstance(left, torch.Tensor) else np.asarray
        return function(module, left @ (convert(right) + left[..., :2, :1] / 4))

    Planes(partial(through, lw), partial(through, oracles), origins, axes).assert_right_in(TORCH)


def best_of_rank_1(a):
    u, s, vh = lw.svd(a)
    return u[..., :1] * s[..., :1] @ vh[..., :1, :]


KNOWN = [
    (lambda a: lw.polar(a).u, QUARTER_TURN, [[0, 0, 0.5], [0, 0, -0.5], [0.5, 0.5, 0]]),
    (best_of_rank_1, np.diag([5.0, 0, 0]), [[1, 2, 0], [0, 0, 0], [4, 0, 0]]),
    (lw.expm, np.zeros((3, 3)), W),
    (lw.pinv, np.eye(3), -W),
]


@each_framework
@pytest.mark.parametrize(("function", "a", "expected"), KNOWN)
def test_known_gradients(framework, function, a, expected):
    for by_rule in (False, True):
        assert_all_close(
            framework.vjp(function, [a], [W], by_rule=by_rule), [np.array(expected)], 1e-14
        )


@each_framework
def test_a_function_of_the_values_alone_has_a_gradient_at_a_tie(framework):
    for by_rule in (False, True):
        found = framework.vjp(
            lambda a: lw.svdvals(a) ** 2, [QUARTER_TURN], [np.ones(3)], by_rule=by_rule
        )
        assert_all_close(found, [2 * QUARTER_TURN], 1e-15)
        (found,) = framework.vjp(lambda a: lw.svd(a).U, [QUARTER_TURN], [W], by_rule=by_rule)
        assert np.isnan(found).all()


@pytest.mark.parametrize("by_rule", [False, True])
@pytest.mark.parametrize("m", [3, 5])
@pytest.mark.parametrize("scale", [2.0**70, 2.0**-70])
def test_the_gradient_of_a_scaled_svd_is_the_scaled_gradient(by_rule, m, scale):
    problem = Problem(TABLE["svd"].sample("float32", m=m))
    (a,), (gu, gs, gvh) = problem.primals, problem.gradients
    (found,) = TORCH.vjp(lw.svd, [a * scale], [gu, gs / scale, gvh], by_rule=by_rule)
    assert_all_close([found * scale], TORCH.vjp(lw.svd, [a], [gu, gs, gvh]), 1e-5)


@pytest.mark.parametrize("by_rule", [False, True])
@pytest.mark.parametrize("scale", [2.0**20, 2.0**-100, 2.0**100])
def test_the_gradient_of_expm_is_linear_in_the_one_that_comes_in(by_rule, scale):
    a, w = np.float32(W / 4), np.float32(W)
    found, unscaled = (TORCH.vjp(lw.expm, [a], [w * x], by_rule=by_rule)[0] for x in (scale, 1))
    np.testing.assert_array_equal(found, unscaled * scale)


@each_framework
@pytest.mark.parametrize(
    "function",
    [partial(lw.qr, mode="complete"), partial(lw.svd, full_matrices=True)],
    ids=["qr", "svd"],
)
def test_vectors_that_complete_a_basis_have_no_derivative(framework, function):
    a = uniform((4, 2), float)
    errors = (NotImplementedError, OSError, jax.errors.JaxRuntimeError)
    for by_rule in (False, True):
        with pytest.raises(errors, match="no derivative"):
            framework.vjp(function, [a], function(a), by_rule=by_rule)
