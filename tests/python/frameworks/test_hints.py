"""A slip's error names its cause and the way out, and is the same on every route to a kernel."""

import jax
import numpy as np
import pytest
import torch
from drivers import JAX, PADDLE, TORCH, each_eager_framework, each_framework

import lanewise as lw
from lanewise import _core
from table import ROWS, as_tuple

each_kind = pytest.mark.parametrize(
    "array",
    [np.asarray, TORCH.array, JAX.array, PADDLE.array],
    ids=["numpy", "torch", "jax", "paddle"],
)
STACK = np.tile(np.eye(3), (5, 1, 1))


@each_kind
def test_hints(array):
    a = array(STACK)
    with pytest.raises(ValueError, match="for a stack of vectors, use matvec"):
        lw.matmul(a, array(np.ones((5, 3))))
    with pytest.raises(
        ValueError, match="solve: trans must be a string: 'N', 'T' or 'C', got True"
    ):
        lw.solve(a, a, trans=True)
    with pytest.raises(TypeError, match=r"solve_triangular: .* write upper=False for lower=True"):
        lw.solve_triangular(a, a, lower=True)


@pytest.mark.parametrize("row", [row for row in ROWS if "upper" in row.variants()[-1]], ids=repr)
def test_every_function_with_upper_explains_lower(row):
    with pytest.raises(TypeError, match=f"{row.name}: .* write upper=True for lower=False"):
        row.sample().run(lower=False)


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64"])
@pytest.mark.parametrize("n", [3, 70])
def test_nan_is_named_where_it_fails_a_cholesky_factorisation(n, dtype):
    a = np.tile(np.eye(n, dtype=dtype), (2, 4, 1, 1))
    a[1, 2, 2, 1] = a[1, 2, 0, 1] = np.nan
    for call in (
        lw.cholesky,
        lambda a: lw.solve(a[1], np.ones((7, 1, n, 1), dtype), assume="positive_definite"),
    ):
        with pytest.raises(
            lw.LinAlgError, match=r"2\) is not positive definite: entry \(2, 1\) is NaN"
        ):
            call(a)
    with pytest.raises(lw.LinAlgError, match=r"entry \(0, 1\) is NaN"):
        lw.cholesky(a, upper=True)
    a[1, 2, 1, 1] = -1
    with pytest.raises(lw.LinAlgError, match="leading minor 2 is not"):
        lw.cholesky(a)


def test_a_traced_alpha_says_to_multiply():
    with pytest.raises(TypeError, match="multiply the result"):
        jax.jit(lambda a, alpha: lw.matmul(a, a, alpha=alpha))(STACK, 2.0)
    for framework in (TORCH, PADDLE):
        a, alpha = framework.array(STACK), framework.array(2.0, tracked=True)
        with pytest.raises(TypeError, match="multiply the result"):
            lw.matmul(a, a, alpha=alpha)


@each_kind
@pytest.mark.parametrize("alpha", [1 + 0j, np.complex64(1), np.array(1 + 0j)], ids=repr)
def test_an_alpha_of_a_complex_type_makes_the_result_complex(array, alpha):
    x = array(np.ones(3))
    for a in (array(STACK), STACK.tolist()):
        assert str(lw.matvec(a, x, alpha=alpha).dtype).endswith("complex128")


@each_kind
def test_the_batch_may_come_from_add_alone(array):
    a, x = array(np.arange(9.0).reshape(3, 3)), array(np.ones(3))
    np.testing.assert_array_equal(lw.matmul(a, a, add=array(STACK)), np.asarray(a @ a) + STACK)
    np.testing.assert_array_equal(lw.matvec(a, x, add=array(STACK)), np.asarray(a @ x) + STACK)
    np.testing.assert_array_equal(lw.matmul(x, x, add=x), [4, 4, 4])
    with pytest.raises(ValueError, match="add must broadcast"):
        lw.matmul(a, a[:, :1], add=a)


@each_framework
@pytest.mark.parametrize("by_rule", [False, True])
@pytest.mark.parametrize("add_moves", [False, True])
def test_gradients_sum_over_the_batch_of_add(framework, by_rule, add_moves):
    a, g = np.arange(9.0).reshape(3, 3), np.random.default_rng(0).integers(9, size=(5, 3, 3)) * 1.0
    found = framework.vjp(
        lambda a, b, add=STACK: lw.matmul(a, b, add=add),
        [a, a, STACK][: 2 + add_moves],
        [g],
        by_rule=by_rule,
    )
    for x, expected in zip(found, [g.sum(0) @ a.T, a.T @ g.sum(0), g], strict=False):
        np.testing.assert_array_equal(x, expected)


@each_kind
@pytest.mark.parametrize("function", [lw.det, lw.slogdet])
def test_determinants_give_info(array, function):
    a = array(np.array([np.eye(2), [[1, 2], [2, 1]]]))
    *results, info = function(a, assume="positive_definite", return_info=True)
    np.testing.assert_array_equal(info, [0, 2])
    assert all(np.isnan(np.asarray(x)).tolist() == [False, True] for x in results)
    np.testing.assert_array_equal(function(a * 0, return_info=True)[-1], [0, 0])


ODD_FLAGS = [None, "x", 2, 1.5, 1j, True, np.float32(2), np.True_, b"T", [1]]


def outcome(call):
    try:
        return [(np.asarray(x).tolist(), x.dtype) for x in as_tuple(call())]
    except (TypeError, ValueError, lw.LinAlgError) as error:
        return type(error), str(error)


@each_eager_framework
@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_the_shortcut_answers_as_the_general_route_does(framework, row, monkeypatch):
    sample = row.sample().mapped(framework.array)
    cases = [
        sample.with_operands(**{key: x})
        for key, given in sample.operands.items()
        for x in (
            None,
            given[0],
            given[:0],
            given[..., :1],
            framework.array(np.ones(given.shape, np.int32)),
        )
    ]
    calls = [case.run for case in cases]
    calls += [
        lambda k=key, x=x: sample.run(**{k: x}) for key in row.variants()[-1] for x in ODD_FLAGS
    ]
    sample.run()  # which loads the adapter
    short = [*map(outcome, calls)]
    monkeypatch.setattr(_core, "call", lambda *_: None)
    np.testing.assert_equal(short, [*map(outcome, calls)])


@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_plain_numpy_arrays_are_answered_as_a_subclass_is(row):
    class Subclass(np.ndarray):
        pass

    sample = row.sample()
    for key, x in [(key, x) for key in row.variants()[-1] for x in [*ODD_FLAGS, 1 + 0j]]:
        found, expected = (
            outcome(lambda each=each, flag={key: x}: each.run(**flag))
            for each in (sample, sample.mapped(lambda a: a.view(Subclass)))
        )
        np.testing.assert_equal(found, expected)


def test_scipys_pair_is_not_taken_for_a_factor():
    for factor in (np.eye(2), torch.eye(2)):
        with pytest.raises(TypeError, match="upper=not lower"):
            lw.cholesky_solve((factor, False), [1, 2])
