"""The derivatives of eigenproblems at ties, and their named results, in every framework."""

import jax
import numpy as np
import pytest
import torch
from drivers import TORCH, each_framework
from planes import W
from problems import Problem, assert_all_close

import lanewise as lw
from table import TABLE

TIED = np.diag([1.0, 1, 3])


def top_projector(a, b=None):
    v = lw.eigh(a, b).eigenvectors[..., -1:]
    return v @ v.mT


@each_framework
@pytest.mark.parametrize("by_rule", [False, True])
def test_a_tie_among_the_other_eigenvalues_does_no_harm(framework, by_rule):
    expected = np.array([[0, 0, 1], [0, 0, 1], [1, 1, 0]])
    assert_all_close(framework.vjp(top_projector, [TIED], [W], by_rule=by_rule), [expected], 1e-15)
    found = framework.vjp(top_projector, [TIED, np.eye(3)], [W], by_rule=by_rule)
    assert_all_close(found, [expected, -3 * expected - np.diag([0, 0, 2])], 1e-15)


@pytest.mark.parametrize("jvp", [torch.func.jvp, jax.jvp], ids=["torch", "jax"])
def test_nor_does_it_in_forward_mode(jvp):
    convert = torch.tensor if jvp is torch.func.jvp else np.asarray
    _, found = jvp(top_projector, (convert(TIED),), (convert(W),))
    assert_all_close([found], [np.array([[0, 0, 1], [0, 0, 1], [1, 1, 0]])], 1e-15)


@each_framework
@pytest.mark.parametrize(("dtype", "n"), [("float64", 3), ("complex64", 33), ("float16", 3)])
def test_a_tie_gives_nan_only_where_a_gradient_tells_its_pair_apart(framework, dtype, n):
    a = np.array([np.diag([1, 1, *range(3, n + 1)])] * 3, dtype)
    gw, gv = np.ones((3, n), a.real.dtype), np.zeros_like(a)
    gw[1, 0] = 2
    gv[2, -1, 1] = 1
    for by_rule in (False, True):
        (found,) = framework.vjp(lw.eigh, [a], [gw, gv], by_rule=by_rule)
        np.testing.assert_array_equal(found[0], np.eye(n))
        assert np.isnan(found[1:]).all()


@each_framework
def test_a_symmetric_function_of_the_values_has_a_gradient_at_a_tie(framework):
    for by_rule in (False, True):
        found = framework.vjp(lambda a: lw.eigvalsh(a) ** 2, [TIED], [np.ones(3)], by_rule=by_rule)
        assert_all_close(found, [2 * TIED], 1e-15)


@each_framework
def test_its_hessian_there_is_right_or_nan(framework):
    (found,) = framework.hvp(lambda a: lw.eigvalsh(a) ** 2, [TIED], [np.ones(3)], [W])
    assert np.isnan(found).all() or np.allclose(found, W + W.T, rtol=0, atol=1e-14), found


@each_framework
def test_a_masked_b_that_fails_contributes_zero(framework):
    problem = Problem(TABLE["eigh"].sample(batches=((), (2,)), b="whole"))
    a, b = problem.primals
    second_only = np.array([0, 1])[:, None] * problem.gradients[0]

    def masked(a, b):
        w, _, info = lw.eigh(a, b, return_info=True)
        return framework.xp.where((info == 0)[:, None], w, framework.xp.zeros_like(w))

    expected = TORCH.vjp(lambda a, b: lw.eigh(a, b)[0], [a, b], [second_only])
    broken = [a, b * np.array([-1, 1])[:, None, None]]
    for by_rule in (False, True):
        found = framework.vjp(masked, broken, problem.gradients[:1], by_rule=by_rule)
        assert_all_close(found, expected, 1e-13)


@each_framework
def test_a_constant_b_may_widen_the_batch(framework):
    problem = Problem(TABLE["eigh"].sample(batches=((), (2,)), b="whole"))
    a, b = problem.primals
    found = framework.vjp(lambda a: lw.eigh(a, b), [a], problem.gradients)
    assert_all_close(found, TORCH.vjp(problem, [a, b], problem.gradients)[:1], 1e-13)


@each_framework
def test_results_have_names(framework):
    a = framework.array(np.diag([-3.0, 2.0]))
    assert lw.eigh(a).eigenvalues.tolist() == [-3, 2]
    assert lw.eigh(a, return_info=True).info.tolist() == 0
    assert lw.slogdet(a).sign.tolist() == -1


def test_the_names_pass_through_transforms_and_compilers():
    def both(a):
        return lw.eigh(a), lw.slogdet(a)

    a = np.diag([-3.0, 2.0])[None]
    for pairs, logarithm in [
        jax.jit(both)(a),
        torch.vmap(both)(torch.tensor(a)),
        torch.compile(both, fullgraph=True, backend="eager")(torch.tensor(a)),
    ]:
        assert (pairs.eigenvalues.tolist(), logarithm.sign.tolist()) == ([[-3, 2]], [-1])
