"""Hermitian eigenproblems that users of other libraries have reported, and the named results."""

import pickle

import numpy as np
import pytest

import lanewise as lw
from table import DTYPES, TABLE

each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)


def norm1(x):
    return np.linalg.norm(x, 1)


def assert_decomposes(a, w, v):
    """LAPACK's two ratios are below 30."""
    allowed = 30 * len(a) * np.finfo(a.dtype).eps / 2
    v = v.astype(np.result_type(v, np.float64))
    assert norm1(v * w @ v.conj().T - a) < allowed * norm1(a)
    assert norm1(v.conj().T @ v - np.eye(len(a))) < allowed


@pytest.mark.usefixtures("backend")
def test_ones_on_every_third_row_and_column_converge():
    for n in range(16, 131):
        a = np.zeros((n, n), np.float32)
        a[::3, ::3] = 1
        w, v = lw.eigh(a)
        top = -(-n // 3)
        np.testing.assert_allclose(w, [0] * (n - 1) + [top], rtol=0, atol=30 * top * 2.0**-24)
        assert_decomposes(a, w, v)


@pytest.mark.parametrize(("dtype", "order", "upper"), [("f4", "C", False), ("c8", "F", True)])
def test_a_matrix_large_enough_for_lapack(dtype, order, upper):
    sample = TABLE["eigh"].sample(dtype, n=1024, batches=((), ()), upper=upper)
    a = np.asarray(sample.with_nan_where_unread().operands["a"], order=order)
    w, v = lw.eigh(a, upper=upper)
    assert_decomposes(sample.operands["a"], w, v)
    np.testing.assert_allclose(
        lw.eigvalsh(a, upper=upper), w, rtol=0, atol=30 * norm1(sample.operands["a"]) * 2.0**-24
    )
    largest = v[abs(v).argmax(axis=0), np.arange(len(a))]
    np.testing.assert_array_equal(largest, abs(largest.real))
    a[700, 700] = np.inf
    w, v, info = lw.eigh(a, upper=upper, return_info=True)
    assert (np.isnan(w).all(), np.isnan(v).all(), info) == (True, True, 1)


@each_dtype
@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_an_entry_that_is_not_finite_fails_its_matrix_alone(dtype, special):
    a = np.array([np.diag([special, 2]), np.diag([1, 2])], dtype)
    w, v, info = lw.eigh(a, return_info=True)
    np.testing.assert_array_equal(w.astype(float), [[np.nan, np.nan], [1, 2]])
    np.testing.assert_array_equal(v.astype(complex), [np.full((2, 2), np.nan), np.eye(2)])
    assert info.tolist() == [1, 0]
    alone, info = lw.eigvalsh(a, return_info=True)
    np.testing.assert_array_equal(alone.astype(float), [[np.nan, np.nan], [1, 2]])
    assert info.tolist() == [1, 0]
    with pytest.raises(lw.LinAlgError, match=r"eigh: .*index \(0,\).* NaN or infinity"):
        lw.eigh(a)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("n", [2, 5, 65])
def test_a_tiny_entry_beside_the_diagonal_splits_its_eigenvalues(n):
    a = np.eye(n)
    a[0, 1] = a[1, 0] = 2.0**-30
    expected = [1 - 2.0**-30, *[1] * (n - 2), 1 + 2.0**-30]
    np.testing.assert_allclose(lw.eigvalsh(a), expected, rtol=0, atol=2.0**-51)


@pytest.mark.usefixtures("backend")
def test_nan_in_the_other_triangle_is_not_read():
    np.testing.assert_allclose(lw.eigvalsh([[2, np.nan], [1, 2]]), [1, 3], rtol=2.0**-51)


def test_a_b_that_is_not_positive_definite_is_named():
    b = [np.eye(3), np.diag([1, -1, 1])]
    with pytest.raises(lw.LinAlgError, match=r"eigh: .*\(1,\).* b that is not positive") as caught:
        lw.eigh(np.eye(3), b)
    assert caught.value.info.tolist() == [0, 3 + 2]


def test_results_have_names():
    a = np.diag([-3.0, 2.0])
    pairs, with_info, logarithm = lw.eigh(a), lw.eigh(a, return_info=True), lw.slogdet(a)
    assert pairs._fields == ("eigenvalues", "eigenvectors")
    assert with_info._fields == ("eigenvalues", "eigenvectors", "info")
    assert logarithm._fields == ("sign", "logabsdet")
    assert (pairs.eigenvalues.tolist(), with_info.info, logarithm.sign) == ([-3, 2], 0, -1)
    for results in (pairs, with_info, logarithm):
        np.testing.assert_equal(pickle.loads(pickle.dumps(results))._asdict(), results._asdict())
