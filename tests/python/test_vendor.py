"""Very large matrices, which go to SciPy's BLAS and LAPACK."""

import os

import numpy as np
import pytest
import scipy.linalg

import lanewise as lw

N = 770


@pytest.fixture(autouse=True)
def many_threads():
    before = lw.get_num_threads()
    lw.set_num_threads(max(16, os.cpu_count()))
    yield
    lw.set_num_threads(before)


def sample(shape, dtype, seed=0):
    values = np.random.default_rng(seed).standard_normal((2, *shape))
    return (values[0] + 1j * values[1] if np.dtype(dtype).kind == "c" else values[0]).astype(dtype)


def test_show_config_names_the_blas(capsys):
    lw.show_config()
    assert f"from SciPy {scipy.__version__}" in capsys.readouterr().out


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_a_large_product_is_that_of_blas(dtype):
    a, b = sample((N + 1, N), dtype), sample((N, N + 2), dtype, 1)
    gemm = scipy.linalg.get_blas_funcs("gemm", (a,))
    np.testing.assert_array_equal(lw.matmul(a, b, alpha=2), gemm(2, b.T, a.T).T)


@pytest.mark.parametrize(
    ("trans_a", "trans_b", "order"), [("T", "N", "C"), ("N", "C", "C"), ("C", "T", "F")]
)
def test_a_large_product_takes_flags_slices_and_accumulates(trans_a, trans_b, order):
    a, b = sample((N, N + 3), "complex64")[:, :N], sample((2, N, N), "complex64", 1)
    out = np.array(sample((2, N, N), "complex64", 2), order="C")
    out = out if order == "C" else out.swapaxes(-1, -2)
    op = {"N": lambda x: x, "T": lambda x: x.swapaxes(-1, -2), "C": lambda x: op["T"](x).conj()}
    expected = 1j * op[trans_a](a) @ op[trans_b](b) + out
    lw.matmul(a, b, trans_a=trans_a, trans_b=trans_b, alpha=1j, add=out, out=out)
    np.testing.assert_allclose(out, expected, atol=16 * np.finfo("float32").eps * N)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_a_large_lu_is_that_of_lapack(dtype):
    a = sample((N + 5, N), dtype)
    lu, pivots = lw.lu_factor(a)
    expected_lu, expected_pivots = scipy.linalg.lu_factor(a)
    np.testing.assert_array_equal(lu, expected_lu)
    np.testing.assert_array_equal(pivots, expected_pivots + 1)


def test_a_large_lu_keeps_the_contract_where_lapacks_differ():
    singular, poisoned, tiny = sample((3, N, N), "float32")
    singular[:, 400] = 0
    assert lw.lu_factor(singular, return_info=True)[2] == 401

    poisoned[:, 0] = 0
    poisoned[5, 0] = np.nan
    x, info = lw.solve(poisoned, np.ones(N, "float32"), return_info=True)
    assert info == 0
    assert np.isnan(x).all()

    tiny[:, 0] = 0
    tiny[:2, 0] = [2.0**-140, 2.0**-141]
    assert lw.lu_factor(tiny)[0][:, 0].tolist().count(0.5) == 1


def test_a_product_too_deep_for_one_call_of_blas_is_summed_in_pieces():
    rng = np.random.default_rng(0)
    a, b = (np.float32(rng.integers(-2, 3, shape)) for shape in [(1500, 23000), (23000, 1024)])
    probe = rng.integers(-2, 3, 1024)
    np.testing.assert_array_equal(lw.matmul(a, b) @ probe, a @ (b @ probe))
