"""In the drop-ins and under the patch, QR has LAPACK's signs and no sign depends on the batch."""

import contextlib
import functools

import numpy as np
import paddle
import pytest
import scipy.linalg
import torch
from counting import counted_calls

import lanewise as lw
from lanewise.compat import numpy as for_numpy
from lanewise.compat import paddle as for_paddle
from lanewise.compat import scipy as for_scipy
from lanewise.compat import torch as for_torch

#: The module to call, the framework's own, what makes its arrays, and the patch if any.
WAYS = {
    "numpy": (for_numpy, np.linalg, np.array, None),
    "scipy": (for_scipy, scipy.linalg, np.array, None),
    "torch": (for_torch, torch.linalg, torch.tensor, None),
    "paddle": (for_paddle, paddle.linalg, paddle.to_tensor, None),
    "patched numpy": (np.linalg, np.linalg, np.array, "numpy"),
    "patched torch": (torch.linalg, torch.linalg, torch.tensor, "torch"),
}
DTYPES = ["float32", "float64", "complex64", "complex128"]
SHAPES = [(1, 1), (2, 2), (4, 4), (9, 9), (7, 3), (3, 7), (70, 3), (66, 66), (66, 70)]


def draw(dtype, *shape):
    z = np.random.default_rng(0).standard_normal((*shape, 2)) @ [1, 1j]
    return (z if np.dtype(dtype).kind == "c" else z.real).astype(dtype)


def run(way, name, a, own=False, **options):
    ours, theirs, convert, patched = WAYS[way]
    if way == "scipy":
        options = {"check_finite": False, **options}
    with lw.patch(patched) if patched and not own else contextlib.nullcontext():
        results = getattr(theirs if own else ours, name)(convert(a), **options)
    return [np.asarray(x) for x in results]


def structured(dtype, m, n):
    """Matrices with zeros below the diagonal, exact or left by cancellation, or on it."""
    rng, a = np.random.default_rng(1), draw(dtype, m, n)
    blocks = a.copy()
    blocks[2:, :2] = 0
    exact = [a, np.triu(a), -np.triu(a), np.triu(a, -1), blocks, -3 * np.eye(m, n), 0 * a]
    permutations = [rng.permutation(np.eye(m, n) * a.real) for _ in range(4)]
    integers = rng.integers(-1, 2, (12, m, n))
    return np.array([*exact, *permutations, *integers], dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_kernels_follow_lapacks_rule(backend, dtype):
    for shape in SHAPES:
        a = structured(dtype, *shape)
        expected = np.linalg.qr(a)
        close = functools.partial(np.testing.assert_allclose, atol=1e4 * np.finfo(dtype).eps)
        for x, y in zip(lw.qr(a[:7], signs="lapack"), expected, strict=True):
            close(x, y[:7], err_msg=str(shape))
        q, r = lw.qr(a, signs="lapack_or_nan")
        is_sure = ~np.isnan(r[:, 0, 0])
        assert is_sure[0]
        assert np.isnan(q[~is_sure]).all()
        close(r[is_sure], expected.R[is_sure], err_msg=str(shape))
        assert (lw.qr(a).R.diagonal(0, 1, 2).real >= 0).all()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_qr_has_the_frameworks_signs(way, dtype):
    for shape in SHAPES:
        a = np.concatenate(
            [structured(dtype, *shape), draw(dtype, max(8, 600 // np.prod(shape)), *shape)]
        )
        options = {"mode": "economic"} if way == "scipy" else {}
        with counted_calls() as counts:
            found = run(way, "qr", a, **options)
        assert counts["qr"]
        for x, y in zip(found, run(way, "qr", a, own=True, **options), strict=True):
            np.testing.assert_allclose(x, y, atol=1e4 * np.finfo(dtype).eps, strict=True)


@pytest.mark.parametrize("dtype", DTYPES[1::2])
@pytest.mark.parametrize("mode", ["reduced", "r"])
@pytest.mark.parametrize("shape", [(3, 3), (4, 2), (2, 4)])
def test_derivatives_follow_lapacks_signs(dtype, mode, shape):
    a = torch.tensor(draw(dtype, 2, *shape), requires_grad=True)
    function = functools.partial(for_torch.qr, mode=mode)
    assert (function(a).R.diagonal(0, 1, 2).real < 0).any()
    assert torch.autograd.gradcheck(function, a, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda a: function(a).R, a, fast_mode=True)
    torch.testing.assert_close(torch.vmap(function)(a).R, torch.linalg.qr(a).R)


def test_paddle_differentiates_qr_with_lapacks_signs():
    def gradient(module):
        a = paddle.to_tensor([[[0.0, 2], [3, 1]], [[1, 2], [3, 4]]], "float64", stop_gradient=False)
        q, r = module.qr(a)
        return paddle.grad((q + r).exp().sum(), a)[0].numpy()

    np.testing.assert_allclose(gradient(for_paddle), gradient(paddle.linalg))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("name", "shape"),
    [("eigh", (2, 2)), ("eigh", (5, 5)), ("svd", (3, 3)), ("svd", (70, 3)), ("svd", (3, 70))],
)
def test_signs_do_not_depend_on_the_size_of_the_batch(way, name, shape):
    a = draw("float64", 200, *shape)
    a[0, :, 1] = a[0, :, 0]  # which leaves vectors that are not unique
    a[0, 1] = a[0, 0]
    options = {"full_matrices": False} if name == "svd" else {}
    with counted_calls() as counts:
        whole = run(way, name, a, **options)
    assert counts[name]
    for part in (0, 1, slice(7), slice(8)):
        for x, y in zip(run(way, name, a[part], **options), whole, strict=True):
            np.testing.assert_array_equal(x, y[part])


@pytest.mark.parametrize("way", WAYS)
def test_signs_do_not_depend_on_a_neighbour_that_fails(way):
    a = draw("float64", 2, 100, 2, 2)
    alone = run(way, "eigh", a)
    a[1, 0, 1, 1] = np.inf
    try:
        expected = run(way, "eigh", a, own=True)
    except Exception as error:
        with pytest.raises(type(error)):
            run(way, "eigh", a)
        return
    for x, y, z in zip(run(way, "eigh", a), alone, expected, strict=True):
        np.testing.assert_array_equal(x[0], y[0])
        np.testing.assert_array_equal(x[1, 0], z[1, 0])


@pytest.mark.parametrize("dtype", DTYPES[1::2])
def test_paddle_differentiates_beside_a_neighbour_that_fails(dtype):
    def gradient(a):
        a = paddle.to_tensor(a, stop_gradient=False)
        w, v = for_paddle.eigh(a)
        return paddle.grad(w[0].exp().sum() + v[0].abs().sum(), a)[0].numpy()[0]

    a = draw(dtype, 2, 1, 1)
    expected = gradient(a)
    a[1] = np.inf
    np.testing.assert_allclose(gradient(a), expected)


@pytest.mark.parametrize("function", [torch.linalg.eigh, torch.linalg.svd, torch.svd])
def test_signs_do_not_depend_on_a_neighbour_with_ties(function):
    a = torch.tensor(draw("float64", 100, 3, 3), requires_grad=True)
    with lw.patch("torch"):
        alone, beside = function(a), function(torch.cat([a, torch.eye(3)[None]]))
    for x, y in zip(alone, beside, strict=True):
        assert torch.equal(x, y[:-1])


def test_a_failure_that_raises_names_its_place_in_the_whole_batch():
    a = torch.tensor(draw("float64", 100, 3, 3))
    a[42] = torch.nan
    with lw.patch("torch"), pytest.raises(torch.linalg.LinAlgError, match="Batch element 42"):
        torch.linalg.svd(a)
