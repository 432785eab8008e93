"""QR, the SVD and least squares: cases that other libraries' users have reported, and bad flags."""

import numpy as np
import pytest

import lanewise as lw
import oracles
from table import DTYPES, TABLE

each_backend = pytest.mark.usefixtures("backend")


def assert_near(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=2.0**-49 * np.abs(expected).max())


def assert_orthonormal(q):
    drift = np.linalg.norm(oracles.op(q, "C") @ q - np.eye(q.shape[-1]), 1)
    assert drift < 30 * len(q) * np.finfo(q.dtype).eps / 2


@each_backend
def test_qr_near_overflow():
    assert_near(lw.qr(2.0**1021 * np.array([[3, 0], [4, 5]]), "r") / 2.0**1021, [[5, 4], [0, 3]])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_an_infinite_entry_fails_its_svd_alone(dtype):
    a = np.array([np.eye(3)] * 2, dtype)
    a[0, 1, 2] = np.inf
    u, s, vh, info = lw.svd(a, return_info=True)
    assert [np.isnan(x[0]).all() for x in (u, s, vh)] == [True] * 3
    assert (s[1].tolist(), info.tolist()) == ([1, 1, 1], [1, 0])
    with pytest.raises(lw.LinAlgError, match=r"svd: .*index \(0,\).* NaN or infinity"):
        lw.svd(a)


@each_backend
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_errors_of_hundreds_of_rotations_do_not_lean_one_way(dtype):
    vh = lw.svd(np.random.default_rng(0).uniform(-1, 1, (2, 256, 256)).astype(dtype)).Vh
    excess = np.square(np.float64(vh)).sum(axis=-1) - 1
    # Each row is off by about 10 eps, so by chance their mean is off by half of one.
    assert abs(excess.mean()) < 3 * np.finfo(dtype).eps


@each_backend
def test_ranks_differ_across_a_batch():
    a = [[[1, 0], [0, 1], [0, 0]], [[1, 1], [1, 1], [0, 0]]]
    x, residuals, rank = lw.lstsq(a, [2, 4, 3])
    assert_near(x, [[2, 4], [1.5, 1.5]])
    assert_near(residuals, [9, 11])
    assert rank.tolist() == [2, 1]


@each_backend
@pytest.mark.parametrize("assume", ["general", "full_rank"])
@pytest.mark.parametrize("rows", [30, 300])
def test_a_vandermonde_fit_loses_the_condition_number_and_not_its_square(assume, rows):
    a = np.vander(np.linspace(0, 1, rows), 10)
    x = lw.lstsq(a, a.sum(axis=1), assume=assume).solution
    assert np.abs(x - 1).max() < 4 * np.linalg.cond(a) * 2.0**-52


@each_backend
@pytest.mark.parametrize("shape", [(2, 2), (3, 5), (9, 4), (40, 40), (70, 90)])
def test_a_rounded_outer_product_and_a_huge_constant_have_rank_1(shape):
    u, v = (np.random.default_rng(n).standard_normal(n) for n in shape)
    for a in np.float32(np.outer(u, v)), np.full(shape, 2.0**126, np.float32):
        assert lw.matrix_rank(a) == 1
        expected = np.float64(a).T / np.square(np.float64(a)).sum()
        bound = 2.0**-19 * np.abs(expected).max() + 2.0**-149
        np.testing.assert_allclose(lw.pinv(a), expected, rtol=0, atol=bound)


@each_backend
def test_the_nearest_rotation():
    u, p = lw.polar(np.diag([2, 1, -0.5]), rotation=True)
    assert_near(u, np.eye(3))
    assert_near(p, np.diag([2, 1, -0.5]))
    a = np.outer([1, 2, 3], [-1, 0, 2])
    u, p = lw.polar(a, rotation=True)
    assert_orthonormal(u)
    assert_near(u @ p, a)
    assert_near(np.linalg.det(u), 1)


@pytest.mark.parametrize(
    ("dtype", "m", "n", "full"), [("f4", 770, 790, False), ("c8", 800, 770, True)]
)
def test_a_matrix_large_enough_for_lapack(dtype, m, n, full):
    a = TABLE["qr"].sample(dtype, m=m, n=n, batches=((), ())).operands["a"]
    u, s, vh = lw.svd(a, full_matrices=full)
    assert_orthonormal(u)
    assert_orthonormal(oracles.op(vh, "C"))
    allowed = 30 * max(m, n) * 2.0**-24
    assert np.linalg.norm(u[:, : len(s)] * s @ vh - a, 1) < allowed * np.linalg.norm(a, 1)
    np.testing.assert_allclose(lw.svdvals(a), s, rtol=0, atol=30 * 2.0**-24 * np.linalg.norm(a, 1))
    largest = vh[np.arange(len(vh)), abs(vh).argmax(axis=1)]
    np.testing.assert_array_equal(largest, abs(largest.real))


def test_a_zero_on_the_diagonal_fails_where_the_rank_was_assumed():
    a = [np.eye(3, 2), np.eye(3, 2) * [1, 0]]
    x, residuals, rank, info = lw.lstsq(a, [1, 2, 3], assume="full_rank", return_info=True)
    np.testing.assert_array_equal(x, [[1, 2], [np.nan] * 2])
    np.testing.assert_array_equal(residuals, [9, np.nan])
    assert (rank.tolist(), info.tolist()) == ([2, -1], [0, 2])
    with pytest.raises(lw.LinAlgError, match=r"lstsq: .*\(1,\) is not of full rank: .* entry 2"):
        lw.lstsq(a, [1, 2, 3], assume="full_rank")


TALL = np.ones((3, 2))
REFUSED = [
    (lw.qr, {"mode": "raw"}, ValueError, "qr: mode must be"),
    (lw.svd, {"rotation": True}, ValueError, r"svd: with rotation, a must be square.*\(3, 2\)"),
    (lw.polar, {"rotation": True}, ValueError, "polar: with rotation, a must be square"),
    (lw.polar, {"a": 1j * np.eye(2), "rotation": True}, TypeError, "polar: rotation needs real"),
    (lw.pinv, {"hermitian": True}, ValueError, "pinv: with hermitian, a must be square"),
    (lw.pinv, {"rtol": -1}, ValueError, "pinv: rtol must be zero or more, got -1"),
    (lw.matrix_rank, {"rtol": np.nan}, ValueError, "matrix_rank: rtol must be zero or more"),
    (lw.matrix_rank, {"rtol": np.ones(2)}, TypeError, "matrix_rank: rtol must be a number"),
    (lw.lstsq, {"b": np.ones(2)}, ValueError, r"lstsq: b must have shape \(\.\.\., 3"),
    (lw.lstsq, {"b": np.ones((5, 3))}, ValueError, "lstsq: .*set `vector`"),
    (lw.lstsq, {"b": TALL, "assume": "positive_definite"}, ValueError, "lstsq: assume .*full_rank"),
    (lw.expm, {}, ValueError, "expm: a must be square"),
]


@pytest.mark.parametrize(("function", "arguments", "error", "words"), REFUSED)
def test_what_is_refused_is_named(function, arguments, error, words):
    with pytest.raises(error, match=words):
        function(**({"a": TALL} | arguments))


def test_results_have_names():
    a = np.eye(2)
    assert lw.qr(a)._fields == ("Q", "R")
    for function, arguments, names in [
        (lw.svd, [a], ("U", "S", "Vh")),
        (lw.polar, [a], ("u", "p")),
        (lw.lstsq, [a, a], ("solution", "residuals", "rank")),
    ]:
        assert function(*arguments)._fields == names
        assert function(*arguments, return_info=True)._fields == (*names, "info")
