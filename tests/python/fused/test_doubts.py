"""Generated code takes the usual way, and leaves the items that it doubts to a careful program."""

import numpy as np
import pytest
import torch

import lanewise as lw

SPARSE = np.array([[1, 0, 0.5], [0, 0, 0], [0, -1, 0]])
each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@each_dtype
@pytest.mark.usefixtures("backend")
def test_a_constants_zeros_still_meet_nan_and_infinity(dtype):
    f = SPARSE.astype(dtype)

    def program(p, s):
        return f @ p @ f.T, (f @ np.ones(3, dtype)) * s, (f @ p[:, 0]) * s

    rng = np.random.default_rng(0)
    p, s = rng.integers(1, 9, (500, 3, 3)).astype(dtype), np.ones(500, dtype)
    for x in (p, s):
        x.flat[rng.choice(x.size, 90)] = rng.choice([np.nan, np.inf, -np.inf], 90)
    with np.errstate(invalid="ignore"):
        expected = zip(*map(program, p, s), strict=True)
    for x, y in zip(lw.fuse(program, ndim=(2, 0))(p, s), expected, strict=True):
        np.testing.assert_array_equal(x, y)


@each_dtype
@pytest.mark.usefixtures("backend")
def test_a_brief_loop_doubts_only_the_items_that_make_its_trips(dtype):
    """It is a branch of the code around it. A huge angle is doubted, and NaN beside a zero."""

    def program(x, angle, p):
        def body(carry):
            return carry[0] + 1, np.sin(carry[1] * angle), SPARSE @ p

        count, turned, inside = lw.while_loop(lambda c: c[0] < 0, body, (x, x, p), 5, fails=False)
        return count, turned, inside, SPARSE @ p, lw.inv(np.outer(p, p) + np.eye(3))

    rng = np.random.default_rng(0)
    x, p = rng.normal(2, 3, 900).astype(dtype), rng.normal(size=(900, 3)).astype(dtype)
    angle = np.where(x > 0, 2.0**60, 0.5).astype(dtype)
    angle[x < -4], x[:200] = 2.0**60, abs(x[:200])
    fused = lw.fuse(program, ndim=(0, 0, 1))
    found = fused(x, angle, p)
    for i in range(0, 900, 7):
        for each, alone, plain in zip(
            found, fused(x[i], angle[i], p[i]), program(x[i], angle[i], p[i]), strict=True
        ):
            np.testing.assert_array_equal(each[i], alone)
            np.testing.assert_allclose(alone, plain, atol=1e-5 if angle[i] < 1 or x[i] > 0 else 2)
    p[3, 0] = np.nan  # in a vector that skips the branch
    assert np.isnan(lw.fuse(lambda *z: program(*z)[2:4], ndim=(0, 0, 1))(x, angle, p)[1][3]).all()


@each_dtype
@pytest.mark.parametrize("share", [0.002, 0.5, 1])
def test_a_doubted_item_counts_once_and_disturbs_no_other(dtype, share, set_threads):
    """A huge angle is doubted. The batch has two axes that do not merge, and several ranges."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(5, 9001, 2)).astype(dtype)
    x[rng.random(x.shape[:2]) < share, 0] *= 2.0**60
    x = torch.tensor(x)[:, 1:]
    w = torch.ones(2, dtype=x.dtype, requires_grad=True)
    fused = lw.fuse(lambda x, w: (np.sin(x) * w).sum(), ndim=1)

    def run(threads):
        set_threads(threads)
        y = fused(x, w)
        return y.detach(), *torch.autograd.grad(y.sum(), w)

    (y, gradient), eps = run(1), np.finfo(dtype).eps
    exact = np.sin(x.numpy().astype(np.longdouble))
    np.testing.assert_allclose(y, exact.sum(-1), rtol=0, atol=4 * eps)
    np.testing.assert_allclose(gradient, exact.sum((0, 1)), rtol=0, atol=2000 * eps)
    assert all(map(torch.equal, run(3), (y, gradient)))
    assert torch.equal(fused(x[2, 17:60], w), y[2, 17:60])


def test_a_doubt_inside_a_loop_reaches_its_item():
    x = np.random.default_rng(2).normal(size=(30, 700))
    x[7, 333] = 1e22
    found = lw.fuse(lambda x: np.sin(np.abs(x)).sum(), ndim=1)(x)
    np.testing.assert_allclose(found, np.sin(np.abs(x)).sum(1), rtol=1e-13)


def test_bad_pivots_are_refused():
    fused = lw.fuse(lambda lu, pivots, b: 2 * lw.lu_solve(lu, pivots, b), ndim=(2, 1, 1))
    pivots = np.tile(np.int32([1, 2]), (100, 1))
    np.testing.assert_array_equal(fused(np.eye(2), pivots, np.ones(2)), 2)
    pivots[70, 0] = 0
    with pytest.raises(ValueError, match="pivots must be"):
        fused(np.eye(2), pivots, np.ones(2))
