"""Derivatives of fused functions where something is dropped, tied or at the edge of its range."""

import jax
import numpy as np
import pytest
import torch
from drivers import TORCH, each_framework

import lanewise as lw

pytestmark = pytest.mark.usefixtures("backend")


def rodrigues(w):
    angle = np.linalg.norm(w)
    k = np.array([[0, -w[2], w[1]], [w[2], 0, -w[0]], [-w[1], w[0], 0]])
    a = np.where(angle < 1e-6, 1, np.sin(angle) / angle)
    b = np.where(angle < 1e-6, 0.5, (1 - np.cos(angle)) / angle**2)
    return (np.eye(3) + a * k + b * k @ k)[2, 1]


def solve_if_regular(a):
    return np.where(abs(np.linalg.det(a)) > 1e-12, np.linalg.solve(a, np.ones(2)), a[0]).sum()


def power_past_50(x):
    return lw.while_loop(lambda y: y < 50, lambda y: y * x, 1.0)


def product(x):
    return lw.scan(lambda p, e: (lw.cond(e > 0, lambda: p * np.sqrt(e), lambda: p), None), 1, x)[0]


#: A function of one item, the item, and the gradient there.
SLOPES = {
    "while_loop": (power_past_50, 3, 108),
    "scan": (product, [4, -1, 16], [1, 0, 0.25]),
    "rodrigues": (rodrigues, [0, 0, 0], [1, 0, 0]),
    "clip": (lambda x: np.arccos(np.clip(x, -1, 1)), 1.0000001, 0),
    "maximum": (lambda x: np.sqrt(np.maximum(x, 0)), -1, 0),
    "minimum": (lambda x: np.sqrt(-np.minimum(x, 0)), 1, 0),
    "max": (lambda x: np.sqrt(max(x, 0)), -1, 0),
    "nested": (lambda x: np.where(x < 1, np.where(x > 0, np.log(x), x), np.sqrt(x - 1)), -1, 1),
    "entries": (lambda x: np.where(x > 0, np.sqrt(x), 0).sum(), [-1, 0, 4], [0, 0, 0.25]),
    "failure": (solve_if_regular, [[1, 2], [2, 4]], [[1, 1], [0, 0]]),
    "powers": (lambda x: ((x + 0j) ** np.arange(3)).sum().real, 0, 1),
    "tie": (lambda x: x.max(), [2, 2, 2], [1 / 3] * 3),
    "kink": (lambda x: np.sqrt(x) ** 2, 0, np.nan),  # a zero that nothing dropped
}


@each_framework
@pytest.mark.parametrize("name", SLOPES)
def test_gradients(framework, name):
    function, x, expected = SLOPES[name]
    x = np.array(x, float)
    (found,) = framework.vjp(lw.fuse(function, ndim=x.ndim), [x], [np.array(1.0)])
    np.testing.assert_allclose(found, expected, 1e-15)


@pytest.mark.parametrize("name", SLOPES)
def test_forward_mode(name):
    function, x, expected = SLOPES[name]
    x = np.array(x, float)
    fused = lw.fuse(function, ndim=x.ndim)
    np.testing.assert_allclose(jax.jacfwd(fused)(x), expected, 1e-15)
    np.testing.assert_allclose(torch.func.jacfwd(fused)(torch.tensor(x)), expected, 1e-15)


CURVATURES = {
    "while_loop": (lambda x: power_past_50(x[0]), [3], [[108]]),
    "scan": (product, [4, -1, 16], [[-1 / 8, 0, 1 / 32], [0, 0, 0], [1 / 32, 0, -1 / 128]]),
    "logaddexp": (lambda x: np.logaddexp(0, x[0]), [0], [[0.25]]),
    "power": (lambda x: x[0] ** x[1], [2, 0], [[0, 0.5], [0.5, np.log(2) ** 2]]),
    "dropped": (lambda x: np.where(x[0] > 0, np.log(x[0]), x[0] ** 2), [0], [[2]]),
}


@pytest.mark.parametrize("inner", [torch.func.jacfwd, torch.func.jacrev])
@pytest.mark.parametrize("outer", [torch.func.jacfwd, torch.func.jacrev])
def test_second_derivatives(inner, outer):
    def hessian(function, x):
        return outer(inner(lw.fuse(function, ndim=1)))(torch.tensor(x).double()).numpy()

    for name, (function, x, expected) in CURVATURES.items():
        np.testing.assert_allclose(hessian(function, x), expected, 1e-15, err_msg=name)
    found = hessian(lambda v: np.linalg.norm(v) ** 2, [0, 0])
    assert ((found == 2 * np.eye(2)) | np.isnan(found)).all()


@each_framework
@pytest.mark.parametrize("name", ["while_loop", "scan"])
def test_each_framework_takes_two_orders_through_a_loop(framework, name):
    function, x, expected = CURVATURES[name]
    x, fused = np.array(x, float), lw.fuse(function, ndim=1)
    found = framework.hvp(fused, [x], [np.array(1.0)], [np.ones_like(x)])
    np.testing.assert_allclose(found[0], np.sum(expected, 1), 1e-15)


def test_the_slope_of_tanh_does_not_cancel():
    x = np.array(-9.5, np.float32)
    (found,) = TORCH.vjp(lw.fuse(lambda x: np.tanh(x), ndim=0), [x], [np.ones_like(x)])
    np.testing.assert_allclose(found, np.cosh(9.5) ** -2, 1e-6)


def test_values_at_the_edge_of_their_range():
    quotient = lw.fuse(lambda x, y: x // y, ndim=0)
    assert quotient([9.0, -9.0], [0, np.inf]).tolist() == [np.inf, -1]
    norm = lw.fuse(lambda v: np.linalg.norm(v), ndim=1)
    np.testing.assert_allclose(norm(np.float32([3e20, 4e20])), 5e20, 1e-7)


@each_framework
@pytest.mark.parametrize("length", [1, 700], ids=["tiles", "calls"])
def test_an_item_that_is_masked_after_the_call_adds_nothing(framework, length):
    y = np.array([[2], [np.nan], [4]]) * np.ones(length)
    error = lw.fuse(lambda y, w: np.mean((y - w) ** 2), ndim=(1, 0))
    (found,) = framework.vjp(lambda w: error(y, w), [np.array(1.0)], [np.array([1.0, 0, 1])])
    np.testing.assert_allclose(found, -8, 1e-13)


def test_a_failed_item_that_is_masked_adds_nothing_to_a_single_call_either():
    a = np.array([np.eye(2), np.full((2, 2), np.nan)])
    seeds = np.array([[1.0, 2], [0, 0]])
    (found,) = TORCH.vjp(lambda b: lw.solve(a, b, return_info=True)[0], [np.ones(2)], [seeds])
    assert found.tolist() == [1, 2]


def test_a_shared_gradient_counts_each_copy_of_an_expanded_cotangent():
    w = torch.tensor([1.0, 2], requires_grad=True)
    lw.fuse(lambda x, w: 3 * w, ndim=1)(torch.ones(5, 2), w).sum().backward()
    assert w.grad.tolist() == [15, 15]


@pytest.mark.parametrize("name", ["svd", "polar"])
def test_a_singular_value_that_is_rounding_gives_what_it_does_in_a_single_call(name):
    def loss(a):
        return getattr(lw, name)(a)[0][..., 0, -1]

    a = np.random.default_rng(0).normal(size=(70, 4, 3))
    a[3, :, 2] = a[3, :, 0] / 3 + a[3, :, 1] / 7
    found, expected = (TORCH.vjp(f, [a], [np.ones(70)])[0] for f in (lw.fuse(loss, ndim=2), loss))
    assert np.isnan(expected).any((1, 2)).nonzero()[0].tolist() == [3]
    np.testing.assert_allclose(found, expected, 1e-9, 1e-12)
