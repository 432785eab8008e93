"""Derivatives where values are equal, or zero, but for rounding: right, or NaN."""

import jax
import numpy as np
import pytest
import torch
from drivers import JAX, TORCH, each_framework
from planes import uniform
from problems import assert_all_close

import lanewise as lw
import oracles

VALUES = {"svdvals": lw.svdvals, "eigvalsh": lw.eigvalsh}
each_function = pytest.mark.parametrize("values", VALUES.values(), ids=VALUES)


def rotations(n, dtype=float, count=40, seed=0):
    return np.linalg.qr(uniform((count, n, n), dtype, seed)).Q


def rotated(w, dtype=float):
    q = rotations(len(w), dtype)
    return oracles.hermitian(q * w @ oracles.op(q, "C"))


def gradients(framework, loss, a):
    """In C++, by the rule, and fused."""
    ones = [np.ones(a.shape[:-2], a.real.dtype)]
    found = [framework.vjp(loss, [a], ones, by_rule=by_rule)[0] for by_rule in (False, True)]
    return [*found, framework.vjp(lw.fuse(loss, ndim=2), [a], ones)[0]]


def right_or_nan(found, expected, bound):
    return (np.isnan(found) | (abs(found - expected) <= bound)).all()


@each_framework
@each_function
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_symmetric_function_whose_slopes_differ_by_rounding(framework, values, dtype):
    def loss(a):
        s = values(a)
        return (s**2).sum(-1) + (s[..., 0] * s[..., 1] * s[..., 2] - 1) ** 2

    x, y = np.random.default_rng(0).uniform(0.5, 1.5, (2, 200, 1, 1))
    diagonal = y * np.eye(3) + (x - y) * np.diag([1, 0, 0])
    a = np.concatenate([diagonal, rotated([0.7, 0.6, 0.6]), rotated([1, 1, 1])])
    det = np.linalg.det(a)[:, None, None]
    expected = 2 * a + 2 * (det - 1) * det * np.linalg.inv(a)
    for found in gradients(framework, loss, a.astype(dtype)):
        np.testing.assert_allclose(found, expected, rtol=0, atol=300 * np.finfo(dtype).eps)


def test_a_stiff_elastic_energy_has_no_force_at_rest():
    def energy(a):
        s = lw.svdvals(a)
        return 1e4 * ((s * s).sum(-1) / 2 - (s[:, 0] * s[:, 1] * s[:, 2]).log())

    a = rotations(3, count=2000).astype("float32")
    (found,) = TORCH.vjp(energy, [a], [np.ones(2000, "float32")])
    assert abs(found).max() < 1e4 * 30 * np.finfo("float32").eps


@each_function
def test_a_steep_symmetric_function_at_small_values(values):
    a = rotated([1e-4, 1e-4, 1])
    for found in gradients(TORCH, lambda a: (values(a) ** -1).sum(-1), a.astype("float32")):
        np.testing.assert_allclose(found, -np.linalg.inv(a @ a), rtol=0, atol=2e6)


@each_framework
@each_function
def test_one_of_two_values_that_rounding_has_split_has_no_gradient(framework, values):
    for found in gradients(framework, lambda a: values(a)[..., 1], rotated([1.2, 0.9, 0.9])):
        assert np.isnan(found).all()


@each_framework
@each_function
def test_the_hessian_at_a_rotated_tie_is_right_or_nan(framework, values):
    a = np.concatenate([rotated([1.2, 0.9, 0.9]), rotated([1.2, 0.9, 0.9 + 1e-7])])
    x = oracles.hermitian(uniform(a.shape, float, 1))
    (found,) = framework.hvp(lambda a: (values(a) - 1) ** 2, [a], [np.ones((80, 3))], [x])
    assert right_or_nan(found, 2 * x, 1e-6)
    assert np.isfinite(found[40:]).all()


@pytest.mark.parametrize(
    ("framework", "jvp"), [(TORCH, torch.func.jvp), (JAX, jax.jvp)], ids=["torch", "jax"]
)
@each_function
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("w", [[1.2, 0.9, 0.9], [1, 1, 1, 2, 3, 3, 4]], ids=len)
def test_forward_mode_at_a_tie_is_the_derivative_from_one_side(framework, jvp, values, dtype, w):
    a = rotated(w, dtype)
    x = oracles.hermitian(uniform(a.shape, dtype, 1))
    expected = (values(a + 1e-8 * x) - values(a)) / 1e-8
    for function in (values, lw.fuse(lambda a: values(a), ndim=2)):
        _, found = jvp(function, (framework.array(a),), (framework.array(x),))
        assert_all_close([framework.numpy(found)], [expected], 1e-5)


def through_svd(a):
    u, s, vh = lw.svd(a)
    return u * s[..., None, :] @ vh


def product_of(factorise):
    return lambda a: lw.matmul(*factorise(a))


#: Each function is the identity.
DEFICIENT = {
    "svd, tall": (through_svd, [[1.0, 0], [0, 0], [0, 0]]),
    "svd, wide": (through_svd, [[1.0, 0, 0], [0, 0, 0]]),
    "svd, complex": (through_svd, [[1j, 0], [0, 0]]),
    "polar, zero": (product_of(lw.polar), np.zeros((3, 3))),
    "polar, tall": (product_of(lw.polar), np.outer([0.1, 0.7, 0.3], [0.3, 0.9])),
    "polar, wide": (product_of(lw.polar), [[0, 0, 0], [0.1, 0.7, 0.3]]),
    "qr": (product_of(lw.qr), np.outer([0.1, 0.7, 0.3], [0.3, 0.9])),
}


@each_framework
@pytest.mark.parametrize(("function", "a"), DEFICIENT.values(), ids=DEFICIENT)
def test_a_deficient_rank_gives_the_right_gradient_or_nan(framework, function, a):
    a = np.array([a])
    g = uniform(a.shape, complex if a.dtype.kind == "c" else float)
    for by_rule in (False, True):
        assert right_or_nan(framework.vjp(function, [a], [g], by_rule=by_rule)[0], g, 1e-12)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("shape", [(6, 6), (8, 6), (6, 8)])
def test_values_that_are_rounding_do_no_harm_if_they_scale_their_vectors(dtype, shape):
    a = uniform((20, shape[0], 4), dtype) @ uniform((20, 4, shape[1]), dtype, 1)
    a = a[lw.svd(a).S.all(-1)]
    g = uniform(a.shape, dtype, 2)
    for by_rule in (False, True):
        assert_all_close(TORCH.vjp(through_svd, [a], [g], by_rule=by_rule), [g], 1e-12)


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 3), (9, 9), (3, 5), (50, 50)])
def test_the_last_pivot_of_a_real_square_q_costs_no_digit(shape):
    """One in 100,000 random float32 matrices has such a pivot, and must not stop a training run."""
    n = shape[0]
    r = np.triu(uniform((20, *shape), float)) / n + np.eye(*shape)
    r[:, -1, n - 1] = 1e-16
    a, g = rotations(n, count=20) @ r, uniform(r.shape, float, 1)
    for by_rule in (False, True):
        assert_all_close(TORCH.vjp(product_of(lw.qr), [a], [g], by_rule=by_rule), [g], 1e-12)


@pytest.mark.parametrize("factorise", [lw.svd, lw.polar, lw.qr], ids=["svd", "polar", "qr"])
def test_a_deficient_matrix_that_is_masked_adds_zero(factorise):
    a = np.array([np.zeros((3, 2)), np.outer([0.1, 0.7, 0.3], [0.3, 0.9])])
    zeros = [np.zeros_like(x) for x in factorise(a)]
    for by_rule in (False, True):
        assert not TORCH.vjp(factorise, [a], zeros, by_rule=by_rule)[0].any()
    assert not TORCH.vjp(lw.fuse(lambda a: tuple(factorise(a)), ndim=2), [a], zeros)[0].any()


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("m", [3, 5])
def test_a_null_vector_has_its_gradient(dtype, m):
    def null_vector(a):
        return lw.svd(a).Vh[..., -1, :]

    a = rotations(m, dtype, seed=1)[..., :3] @ rotated([2, 1, 0], dtype)
    x, g = uniform(a.shape, dtype, 2), uniform((40, 3), dtype, 3)
    slope = (null_vector(a + 1e-6 * x) - null_vector(a - 1e-6 * x)) / 2e-6
    for by_rule in (False, True):
        (found,) = TORCH.vjp(null_vector, [a], [g], by_rule=by_rule)
        along = (found.conj() * x).real.sum((1, 2))
        assert_all_close([along], [(g.conj() * slope).real.sum(1)], 1e-8)
