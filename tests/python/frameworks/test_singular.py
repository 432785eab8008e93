"""Singular matrices and ranks, beside the libraries that users come from."""

import contextlib
import itertools
import warnings

import mpmath
import numpy as np
import pytest
import scipy.linalg
import torch

import lanewise as lw
from lanewise.compat import numpy as numpy_linalg
from lanewise.compat import scipy as scipy_linalg
from lanewise.compat import torch as torch_linalg

each_backend = pytest.mark.usefixtures("backend")
EXAMPLES = [
    [[1.0, 2], [3, 6]],
    [[1.0, 2, 3], [4, 5, 6], [7, 8, 9]],
    [[0.3, 0.3, 1], [0.7, 0.7, 2], [0.9, 0.9, 5]],
]


def fails(a):
    return lw.inv(a, return_info=True)[1] != 0


def fails_in_lapack(a):
    getrf = scipy.linalg.get_lapack_funcs("getrf", (a,))
    by_scipy = sum(getrf(each)[2] != 0 for each in a)
    return max(by_scipy, int(torch.linalg.inv_ex(torch.from_numpy(a))[1].count_nonzero()))


@pytest.mark.parametrize("a", EXAMPLES)
def test_every_interface_raises(a):
    fused = lw.fuse(lambda a: np.linalg.solve(a, a[0]) + 1, ndim=2)
    for invert in (lw.inv, fused, numpy_linalg.inv):
        with pytest.raises(np.linalg.LinAlgError, match=r"[Ss]ingular"):
            invert(np.array(a))


def raises(invert, a):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            invert(a)
    except (np.linalg.LinAlgError, torch.linalg.LinAlgError):
        return True
    return False


def test_the_drop_ins_and_the_patch_raise_where_their_frameworks_do():
    """Which of these a framework finds depends on its kernels for the CPU."""
    found = 0
    for factor in range(2, 10):
        stack = np.tile([[1.0, 2], [factor, 2 * factor]], (4096, 1, 1))
        for own, drop_in, a in [
            (np.linalg.inv, numpy_linalg.inv, stack),
            (scipy.linalg.inv, scipy_linalg.inv, stack[0]),
            (torch.linalg.inv, torch_linalg.inv, torch.from_numpy(stack)),
        ]:
            if raises(own, a):
                found += 1
                with lw.patch("numpy"), lw.patch("torch"):
                    assert raises(own, a)
                assert raises(drop_in, a)
    assert found >= 9


@each_backend
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("n", [3, 4, 9, 20])
def test_columns_dependent_but_for_rounding_fail_as_often_as_in_lapack(n, dtype):
    parts = np.random.default_rng(n).standard_normal((2, 300, n, n))
    a = (parts[0] + 1j * parts[1] if dtype == np.complex64 else parts[0]).astype(dtype)
    a[..., -1] = a[..., 0] + a[..., 1]
    assert fails(a).sum() >= fails_in_lapack(a)
    a[..., -1] = a[..., 0]
    assert fails(a).all()


@each_backend
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_no_classic_matrix_fails_that_lapack_solves_to_a_digit(dtype):
    def vandermonde(n):
        return np.vander(np.linspace(0, 1, n))

    families = (scipy.linalg.hilbert, scipy.linalg.pascal, vandermonde)
    solved = 0
    for make, n in itertools.product(families, range(4, 17)):
        a = make(n).astype(dtype)
        with mpmath.workdps(60):
            exact = np.array((mpmath.matrix(a.astype(float)) ** -1).tolist(), float)
        with warnings.catch_warnings(), contextlib.suppress(np.linalg.LinAlgError):
            warnings.simplefilter("ignore")
            found = scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), np.eye(n, dtype=dtype))
            if np.abs(found - exact).max() < 0.1 * np.abs(exact).max():
                solved += 1
                assert not fails(a), (make.__name__, n)
    assert solved >= 15


def test_inverse_iteration_goes_through_the_factors():
    vector = lw.lu_solve(*lw.lu_factor([[1.0, 2], [3, 6 + 2**-50]]), [1.0, 1])
    np.testing.assert_allclose(vector / vector[1], [-2, 1])


@each_backend
def test_a_long_quadratic_fit_keeps_its_rank():
    t = np.linspace(0, 1, 500_000, dtype=np.float32)
    a = np.stack([np.ones_like(t), t, t * t], axis=-1)
    x, _, rank = lw.lstsq(a, 1 + 2 * t - 3 * t * t)
    assert rank == 3
    np.testing.assert_allclose(x, [1, 2, -3], rtol=1e-4)
