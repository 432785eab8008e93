"""Small cases with known answers. Other libraries have got each of them wrong."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lanewise as lw
from table import DTYPES, HALF_DTYPES, widened

pytestmark = pytest.mark.usefixtures("backend")
each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)


def assert_values(found, expected, dtype):
    assert found.dtype == dtype
    assert_array_equal(widened(found), expected)


@each_dtype
def test_b_is_a_stack_of_vectors_only_when_told(dtype):
    a = np.array([2 * np.eye(2), 4 * np.eye(2)], dtype)
    b = np.array([[4, 8], [12, 16]], dtype)
    assert_values(lw.solve(a, b), [[[2, 4], [6, 8]], [[1, 2], [3, 4]]], dtype)
    assert_values(lw.solve(a, b, vector=True), [[2, 4], [3, 4]], dtype)


def test_a_batch_of_one_broadcasts():
    b = np.arange(200.0).reshape(2, 10, 10)
    assert_array_equal(lw.solve(2 * np.eye(10)[None], b), b / 2, strict=True)


def test_every_triangular_system_from_the_right_is_solved():
    rng = np.random.default_rng(0)
    a = np.triu(rng.uniform(1, 2, (5, 3, 3)))
    b = rng.uniform(1, 2, (5, 7, 3))
    assert_allclose(lw.solve_triangular(a, b, upper=True, left=False) @ a, b, rtol=1e-14)


def test_a_vector_in_a_product_is_not_transposed():
    a, x = [[1, 2], [3, 4]], [1, 10]
    assert_array_equal(lw.matmul(a, x, trans_b="T"), [21, 43])
    assert_array_equal(lw.matmul(x, a, trans_a="T"), [31, 42])


@each_dtype
def test_reversed_operands_and_out(dtype):
    v = np.array([[1, 2], [3, 4]], dtype)[::-1, ::-1]
    buffer = np.full((2, 4), -1, dtype)
    assert_values(lw.matmul(v, v, out=buffer[::-1, ::-2]), [[22, 15], [10, 7]], dtype)
    assert_values(buffer, [[-1, 7, -1, 10], [-1, 15, -1, 22]], dtype)


@each_dtype
def test_out_may_be_both_operands(dtype):
    a = np.array([[1, 2], [3, 4]], dtype)
    lw.matmul(a, a, out=a)
    assert_values(a, [[7, 10], [15, 22]], dtype)


@each_dtype
def test_a_singular_matrix_between_healthy_ones(dtype):
    a = np.array([np.diag([2, 4]), [[3, 6], [1.5, 3]], np.diag([1, 8])], dtype)
    expected = [np.diag([0.5, 0.25]), np.full((2, 2), np.nan), np.diag([1, 0.125])]
    inverse, info = lw.inv(a, return_info=True)
    assert_values(inverse, expected, dtype)
    assert_values(info, [0, 2, 0], np.int32)

    out = np.zeros_like(a)
    with pytest.raises(np.linalg.LinAlgError, match=r"^inv: .*\(1,\).*pivot 2.*1 of 3") as raised:
        lw.inv(a, out=out)
    assert_values(out, expected, dtype)
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert type(error) is lw.LinAlgError
        assert error.index == (1,)
        assert_values(error.info, [0, 2, 0], np.int32)


def test_a_failure_names_its_index_on_every_batch_axis():
    a = np.tile(np.eye(3), (2, 4, 1, 1))
    a[1, 2, 1, 1] = a[1, 3, 0, 0] = -1
    with pytest.raises(lw.LinAlgError, match=r"^cholesky: .*\(1, 2\).*minor 2.*2 of 8") as raised:
        lw.cholesky(a)
    assert raised.value.info[raised.value.index] == 2


@each_dtype
@pytest.mark.parametrize("count", [1, 2, 3, 100])
def test_an_exactly_zero_last_pivot(dtype, count):
    a = np.array(count * [[[2, 4, 6], [1, 3, 3], [4, 1, 12]]], dtype)
    assert_array_equal(lw.solve(a, np.ones(3, dtype), return_info=True)[1], count * [3])
    assert_array_equal(lw.lu_factor(a, return_info=True)[2], count * [3])
    assert_array_equal(widened(lw.rcond(a)), count * [0])


def test_lu_without_pivoting():
    lu, pivots = lw.lu_factor([[1, 2], [3, 4]], pivot=False)
    assert_array_equal(lu, [[1, 2], [3, -2]])
    assert_array_equal(pivots, [1, 2])
    assert lw.lu_factor([[0, 1], [1, 0]], pivot=False, return_info=True)[2] == 1
    with pytest.raises(lw.LinAlgError, match="without pivoting"):
        lw.lu_factor([[0, 1], [1, 0]], pivot=False)


@each_dtype
def test_empty_axes(dtype):
    out = np.full((2, 4, 5), np.nan, dtype)
    lw.matmul(np.empty((2, 4, 0), dtype), np.empty((2, 0, 5), dtype), out=out)
    assert_values(out, np.zeros((2, 4, 5)), dtype)
    assert lw.inv(np.empty((3, 0, 0), dtype)).shape == (3, 0, 0)
    assert_values(lw.det(np.empty((3, 0, 0), dtype)), [1, 1, 1], dtype)


def test_nan_below_the_diagonal_reaches_its_own_determinant_only():
    a = np.array([[[4, 1, 0], [np.nan, 3, 1], [0, 1, 2]], 2 * np.eye(3)], np.float32)
    assert_allclose(lw.slogdet(a)[1], [np.nan, np.log(8)], rtol=3e-7)


def test_rcond_near_the_precision():
    a = np.array([np.eye(2), [[1, 1], [1, 1 + 2**-22]]], np.float32)
    assert_allclose(lw.rcond(a), [1, 2**-24], rtol=1e-5)


@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_half_types_are_computed_in_float32(dtype):
    assert_values(lw.matmul(np.ones((2, 768), dtype), np.ones((768, 2), dtype)), 768, dtype)
    assert_values(lw.solve(np.array([[4, 2], [2, 3]], dtype), np.full(2, 8, dtype)), [1, 2], dtype)


@each_dtype
def test_small_products_of_every_shape_are_exact_and_stay_in_their_rows(dtype):
    """Each depth and width has a kernel of its own."""
    rng = np.random.default_rng(0)
    for m, k, n in itertools.product((1, 7, 9), range(1, 15), (*range(1, 27), 33, 49, 64)):
        a, b, c = (rng.integers(-2, 3, (3, *shape)) for shape in ((m, k), (k, n), (m, n + 1)))
        padded = c.astype(dtype)
        out, factors = padded[..., :n], (a.astype(dtype), b.astype(dtype))
        assert_values(lw.matmul(*factors), a @ b, dtype)
        lw.matmul(*factors, alpha=-2, add=out, out=out)
        c[..., :n] -= 2 * a @ b
        assert_values(padded, c, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
def test_thin_products_are_exact_with_every_flag(dtype):
    """The shape decides which of a, b and c a complex product rearranges."""
    rng = np.random.default_rng(0)
    unit = 1j if np.dtype(dtype).kind == "c" else 0
    undo = {"N": lambda x: x, "T": lambda x: x.mT.copy(), "C": lambda x: x.mT.conj().copy()}
    sides = (1, 2, 3, 14, 70)
    for m, k, n in itertools.product(sides, (3, 17, 300), sides):
        a, b, c = (
            (rng.integers(-2, 3, (3, *shape, 2)) @ [1, unit]).astype(dtype)
            for shape in ((m, k), (k, n), (m, n))
        )
        for trans_a, trans_b, alpha in itertools.product("NTC", "NTC", (-2, 1 + 2 * unit)):
            factors, out = (undo[trans_a](a), undo[trans_b](b)), c.copy()
            flags = {"trans_a": trans_a, "trans_b": trans_b, "alpha": alpha}
            assert_values(lw.matmul(factors[0], factors[1][0], **flags), alpha * a @ b[0], dtype)
            lw.matmul(*factors, **flags, add=out, out=out)
            assert_values(out, alpha * a @ b + c, dtype)


def test_float32_products_keep_every_bit():
    a = np.full((64, 64), 1 + 2**-20, np.float32)
    assert_values(lw.matmul(a, np.eye(64, dtype=np.float32)), a, np.float32)


@pytest.mark.parametrize("n", [2, 5, 9])
def test_every_index_of_a_long_batch(n):
    scales = 2.0 ** (np.arange(70_001) % 7)[:, None, None]
    assert_array_equal(lw.inv(scales * np.eye(n)), np.eye(n) / scales)
