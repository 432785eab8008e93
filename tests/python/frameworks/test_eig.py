"""The general eigenproblem: its derivatives where they are hard, and its drop-ins."""

import dask.array as da
import numpy as np
import paddle
import pytest
import scipy.linalg
import torch
from counting import counted_calls
from drivers import each_framework
from problems import assert_all_close

import lanewise as lw
from lanewise.compat import numpy as compat_numpy
from lanewise.compat import paddle as compat_paddle
from lanewise.compat import scipy as compat_scipy
from lanewise.compat import torch as compat_torch
from table import as_tuple

RNG = np.random.default_rng(0)
BASIS = RNG.normal(size=(3, 3))
JORDAN = np.array([[0.0, 1, 0], [0, 0, 0], [0, 0, 2]])
REAL_SPECTRUM, TURN = np.array([[2.0, 1], [3, 0]]), np.array([[1.0, -4], [1, 1]])


def squares(a):
    """They sum to the trace of a @ a, whose gradient is 2 a.T."""
    w = lw.eigvals(a)
    return w * w


@each_framework
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("a", [JORDAN, np.eye(3, k=1)], ids=["pair", "triple"])
def test_defective_eigenvalues_have_derivatives_of_nan(framework, dtype, a):
    a = np.array([a, BASIS @ a @ np.linalg.inv(BASIS)], dtype)
    g = np.ones((2, 3), np.result_type(dtype, 1j))
    assert np.isnan(framework.vjp(lw.eigvals, [a], [g])).all()
    assert np.isnan(framework.hvp(lw.eigvals, [a], [g], [np.ones_like(a)])).all()


@each_framework
def test_a_tie_gives_nan_only_where_a_gradient_tells_its_pair_apart(framework):
    a = np.array([np.diag([1.0, 1, 3]), BASIS @ np.diag([1.0, 1, 3]) @ np.linalg.inv(BASIS)])
    projectors = (a - np.eye(3)).swapaxes(1, 2) / 2  # onto the last eigenvector
    gw, gv = np.array([[2, 2, 5 + 0j]] * 2), np.zeros((2, 3, 3), complex)
    for found in framework.vjp(lw.eig, [a], [gw, gv]), framework.vjp(lw.eigvals, [a], [gw]):
        assert_all_close(found, [2 * np.eye(3) + 3 * projectors], 1e-12)
    assert np.isnan(framework.hvp(lw.eigvals, [a], [gw], [np.ones_like(a)])).all()
    gw[0, 0], gv[1, 2, 1] = 1, 1
    assert np.isnan(framework.vjp(lw.eig, [a], [gw, gv])).all()


def test_in_forward_mode_only_the_tied_pairs_are_nan():
    a, da = torch.diag(torch.tensor([1.0, 1, 3])), torch.ones(3, 3)
    _, (dw, dv) = torch.func.jvp(lambda x: tuple(lw.eig(x)), (a,), (da,))
    assert dw[:2].isnan().all()
    assert dv[:, :2].isnan().all()
    assert [dw[2], *dv[:, 2]] == [1, 0.5, 0.5, 0]


@each_framework
def test_a_masked_defective_matrix_contributes_zero(framework):
    a = np.array([JORDAN, BASIS])
    found = framework.vjp(squares, [a], [np.array([[0j] * 3, [1] * 3])])
    assert_all_close(found, [np.array([0 * JORDAN, 2 * BASIS.T])], 1e-13)


@each_framework
def test_units_of_the_coordinates_make_no_tie(framework):
    units = np.array([1, 2.0**-14, 2.0**14], "f")
    a = BASIS.astype("f") * units[:, None] / units
    (found,) = framework.vjp(squares, [a], [np.ones(3, "F")])
    np.testing.assert_allclose(found, 2 * a.T, rtol=1e-4)


@pytest.mark.parametrize("n", [6, 80])
def test_each_gradient_goes_with_its_own_eigenvalue_where_rounding_orders_them(n):
    x = RNG.normal(size=(n, n))
    a = torch.tensor(x - x.T, requires_grad=True)
    w = lw.eigvals(a)
    (found,) = torch.autograd.grad(w, a, w.detach())  # of half the sum of squared moduli
    np.testing.assert_allclose(found, a.detach(), atol=1e-10)


def test_schur_says_that_it_has_no_derivative():
    t, _ = lw.schur(torch.tensor(BASIS, requires_grad=True))
    with pytest.raises(NotImplementedError, match="schur: it has no derivative"):
        t.sum().backward()


def assert_eigenpairs(a, found, expected):
    found, expected = ([np.asarray(x) for x in as_tuple(each)] for each in (found, expected))
    assert [(x.dtype, x.shape) for x in found] == [(x.dtype, x.shape) for x in expected]
    np.testing.assert_allclose(found[0], np.sort(expected[0]), atol=1e-5)
    for v in found[1:]:
        np.testing.assert_allclose(a @ v, v * found[0][..., None, :], atol=1e-5)


@pytest.mark.parametrize("name", ["eig", "eigvals"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize(
    ("ours", "own", "convert"),
    [
        (compat_numpy, np.linalg, np.asarray),
        (compat_scipy, scipy.linalg, np.asarray),
        (compat_torch, torch.linalg, torch.tensor),
        (compat_paddle, paddle.linalg, paddle.to_tensor),
    ],
    ids=["numpy", "scipy", "torch", "paddle"],
)
def test_a_drop_in_has_its_librarys_types(ours, own, convert, dtype, name):
    for a in (REAL_SPECTRUM, np.array([REAL_SPECTRUM, TURN + (dtype[0] == "c") * np.tri(2) * 1j])):
        if a.ndim > 2 and own is scipy.linalg and scipy.__version__ < "1.16":
            continue
        a = (a if dtype[0] == "c" else a.real).astype(dtype)
        with counted_calls() as counts:
            found = getattr(ours, name)(convert(a))
        expected = getattr(own, name)(convert(a))
        assert counts
        if type(expected) is list:  # SciPy's, for a stack
            expected = tuple(expected)
        assert type(found) is type(expected)
        assert_eigenpairs(a, found, expected)


def test_the_patch_takes_one_matrix_too_so_that_no_order_depends_on_the_batch():
    a = np.diag([3.0, 1, 2])
    with lw.patch("numpy"), lw.patch("torch"):
        assert np.linalg.eigvals(a).tolist() == np.linalg.eig(a)[0].tolist() == [1, 2, 3]
        assert torch.linalg.eigvals(torch.tensor(a)).tolist() == [1, 2, 3]
        with pytest.raises(np.linalg.LinAlgError, match="must not contain infs or NaNs"):
            np.linalg.eig(np.nan * a)


def test_the_patch_leaves_a_tie_its_finite_gradient():
    a = torch.tensor(np.array([np.diag([1.0, 1, 3]), BASIS]), requires_grad=True)
    with lw.patch("torch"):
        torch.linalg.eigvals(a)[:, 0].sum().real.backward()
    np.testing.assert_allclose(a.grad.diagonal(0, 1, 2).sum(1), 1)


def test_a_dask_array_stays_lazy_and_so_is_complex():
    w = compat_numpy.eigvals(da.from_array(REAL_SPECTRUM))
    assert w.dtype == w.compute().dtype == complex


@pytest.mark.parametrize("output", ["real", "c"])
def test_scipys_schur(output):
    with counted_calls() as counts:
        t, z = compat_scipy.schur(TURN, output)
    assert counts
    assert t.dtype == z.dtype == scipy.linalg.schur(TURN, output)[0].dtype
    np.testing.assert_allclose(z @ t @ z.conj().T, TURN, atol=1e-14)
    assert compat_scipy.schur(TURN, output, sort="rhp")[2] == 2


def test_a_leading_coefficient_of_zero_fails_its_item():
    roots = lw.fuse(np.roots, ndim=1)
    found, info = roots(np.array([[1.0, -3, 2, 0], [0, 1, 2, 3]]), return_info=True)
    np.testing.assert_allclose(found[0], [0, 1, 2], rtol=1e-14)
    assert info.astype(bool).tolist() == [False, True]
    with pytest.raises(lw.LinAlgError, match="leading coefficient of zero"):
        roots(np.zeros(3))
