"""Square roots, logarithms and the equations of control, on the inputs that are hard for them."""

import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.transform import Rotation

import lanewise as lw

pytestmark = pytest.mark.usefixtures("backend")
RNG = np.random.default_rng(0)
each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
DOUBLE_INTEGRATOR = np.array([[0.0, 1], [0, 0]]), np.array([[0.0], [1]])


def assert_near(found, expected, roundings=100):
    tolerance = roundings * np.finfo(found.dtype).eps * np.abs(expected).max()
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def info_of(function, *operands):
    x, info = function(*operands, return_info=True)
    assert np.isnan(x[info != 0]).all()
    return info.tolist()


@each_dtype
def test_roots_of_singular_matrices(dtype):
    outer = np.outer([1, 0, 0, 1], [1, 0, 0, 1]).astype(dtype)
    assert_near(lw.sqrtm(outer), outer / np.sqrt(2))
    assert not lw.sqrtm(np.zeros((3, 3), dtype)).any()
    assert_near(lw.sqrtm(np.diag([1, 1e-20, 4e-20]).astype(dtype))[1:, 1:], np.diag([1e-10, 2e-10]))
    u, v = RNG.uniform(0.5, 1, (2, 200, 5, 1))
    for right in (u, v):  # a projection is its own principal root
        projection = u * right.mT / (right.mT @ u)
        assert_near(lw.sqrtm(projection.astype(dtype)), projection)
    apart = np.array([[0, 1, 1], [0, 1, 1], [0, 0, 0]], dtype)
    assert_near(lw.sqrtm(apart), apart)


@each_dtype
def test_what_has_no_principal_root_or_logarithm_fails_alone(dtype):
    a = np.array(
        [np.eye(2), -np.eye(2), [[1, 2], [2, 1]], [[0, 1], [0, 0]], [[1, 2], [3, 6]]], dtype
    )
    a = np.append(a, np.full((1, 2, 2), np.nan, dtype), 0)
    assert info_of(lw.sqrtm, a) == [0, 2, 2, 2, 0, 1]
    assert info_of(lw.logm, a) == [0, 2, 2, 2, 2, 1]
    assert info_of(lw.logm, a + 0j) == [0, 0, 0, 2, 2, 1]
    with pytest.raises(lw.LinAlgError, match="real with a negative eigenvalue"):
        lw.sqrtm(a[1])
    basis = np.linalg.qr(RNG.normal(size=(50, 3, 3)) + 1j * RNG.normal(size=(50, 3, 3)))[0]
    twice = basis * [-4, -4, 1] @ basis.conj().mT  # rounding puts the two on either side of the cut
    assert_near(lw.sqrtm(twice.astype(a.dtype.char.upper())), basis * [2j, 2j, 1] @ basis.conj().mT)


@each_dtype
def test_logarithms_of_turns_poses_and_extremes(dtype):
    quarter = np.array([[0, 1], [-1, 0]], dtype)
    assert_near(lw.logm(quarter), np.pi / 2 * quarter, 8)
    twists = np.zeros((300, 4, 4))
    twists[:, :3, :3] = np.cross(np.eye(3), Rotation.random(300, rng=0).as_rotvec()[:, None] * 0.95)
    twists[:, :3, 3] = RNG.normal(0, 3, (300, 3))
    assert_near(lw.logm(lw.expm(twists).astype(dtype)), twists)
    near = (np.eye(3) + np.triu(RNG.normal(0, 1e-4, (3, 3)))).astype(dtype)
    assert_near(lw.logm(near), scipy.linalg.logm(near.astype(float)), 16)
    for size in (1e-30, 1e30):
        jordan = size * np.array([[1, 1e4], [0, 1]])
        assert_near(lw.logm(jordan.astype(dtype)), [[np.log(size), 1e4], [0, np.log(size)]], 16)
        assert_near(lw.sqrtm(jordan.astype(dtype)), size**0.5 * np.array([[1, 5e3], [0, 1]]), 16)


def test_derivatives_at_the_identity_and_at_a_jordan_block():
    d = RNG.normal(size=(2, 2))
    for a in (np.eye(2), np.array([[2.0, 1], [0, 2]])):
        for function, inverse in ((lw.sqrtm, lambda x: x @ x), (lw.logm, lw.expm)):

            def slope(a, function=function, inverse=inverse):
                return lw.jvp(lambda x: inverse(function(x)), (a,), (d,))[1]

            first, second = lw.jvp(slope, (a,), (d.T,))
            np.testing.assert_allclose([first - d, second], 0, atol=1e-13)


def test_a_real_matrix_with_a_complex_right_side():
    a, q = RNG.normal(0, 0.2, (12, 12)), RNG.normal(size=(12, 12)) + 1j * RNG.normal(size=(12, 12))
    x = lw.solve_discrete_lyapunov(a, q)
    assert_near(x - a @ x @ a.T, q)


@each_dtype
def test_linear_equations_without_one_solution(dtype):
    turns = Rotation.random(40, rng=1).as_matrix().astype(dtype)
    q = np.ones((3, 3), dtype)
    assert info_of(lw.solve_discrete_lyapunov, turns, q) == [1] * 40
    assert info_of(lw.solve_continuous_lyapunov, turns - turns.mT, q) == [1] * 40
    shifts = np.array([[[-1]], [[2]]], dtype)
    assert info_of(lw.solve_sylvester, turns[0], shifts, q[:, :1]) == [1, 0]


@pytest.mark.parametrize("name", ["solve_continuous_are", "solve_discrete_are"])
@pytest.mark.parametrize(("n", "m"), [(1, 1), (3, 1), (4, 2), (9, 3), (2, 5), (40, 20)])
@pytest.mark.parametrize(
    ("state", "effort"), [(1, 1), (1e8, 1e8), (1e-4, 1e3), (1e3, 1e-3), (0, 1)]
)
def test_riccati_solutions_of_unstable_systems_are_scipys(name, n, m, state, effort):
    rng = np.random.default_rng(n)
    a, b = rng.normal(0, 1.2 / n**0.5, (3, n, n)), rng.normal(size=(3, n, m))
    q, r = state * np.eye(n), effort * np.eye(m)
    for x, *own in zip(getattr(lw, name)(a, b, q, r), a, b, strict=True):
        expected = getattr(scipy.linalg, name)(*own, q, r)
        np.testing.assert_allclose(x, expected, rtol=0, atol=1e-7 * max(abs(expected).max(), 1e-6))
        np.testing.assert_array_equal(x, x.T)


@pytest.mark.parametrize("function", [lw.solve_continuous_are, lw.solve_discrete_are])
def test_high_gains_cost_a_riccati_solution_no_digits(function):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((5000, 4, 4), "f"), rng.standard_normal((5000, 4, 2), "f")
    operands = a, b, np.eye(4, dtype="f"), np.eye(2, dtype="f")
    x, info = function(*operands, return_info=True)
    expected = function(*(operand.astype("d") for operand in operands))
    sizes = np.abs(expected).max((1, 2))
    assert sizes[info == 0].max() > 1e4
    assert not info[sizes < 1e4].any()
    assert np.nanmax(np.abs(x - expected).max((1, 2)) / sizes) < 1e-5


@each_dtype
def test_riccati_solutions_that_are_known(dtype):
    a, b = (x.astype(dtype) for x in DOUBLE_INTEGRATOR)
    one, q = np.ones((1, 1), dtype), np.eye(2, dtype=dtype)
    assert_near(lw.solve_continuous_are(a, b, q, one), [[3**0.5, 1], [1, 3**0.5]])
    assert_near(lw.solve_discrete_are(a, b, q, one), np.diag([1, 2]))  # a is singular
    assert_near(lw.solve_discrete_are(3 * one, one, 2 * one, 0 * one), [[2]])  # and here r
    assert_near(lw.solve_continuous_are(-q, b[:, :0], q, one[:0, :0]), q / 2)
    assert_near(lw.solve_discrete_are(q / 2, 0 * b, q, one), q * 4 / 3)


@each_dtype
def test_without_a_stabilising_solution_an_item_fails(dtype):
    basis = np.linalg.qr(RNG.normal(size=(100, 2, 2)))[0]
    a, b = basis * [2, -0.5] @ basis.mT, basis[..., 1:]  # the unstable mode is out of reach
    turn, none = np.array([[0, 1], [-1, 0]]), np.zeros((2, 2))
    for function in (lw.solve_continuous_are, lw.solve_discrete_are):
        for given in ((a, b, np.eye(2), [[1]]), ([turn], [[0], [1]], none, [[1]])):
            assert all(info_of(function, *(np.array(x, dtype) for x in given)))
    with pytest.raises(lw.LinAlgError, match="no stabilising solution"):
        lw.solve_continuous_are([[0]], [[1]], [[-1]], [[1]])


def test_a_controller_in_a_fused_function():
    a, b = DOUBLE_INTEGRATOR
    cost = lw.fuse(lambda r: lw.solve_continuous_are(a, b, np.eye(2), [[r]])[0, 1], ndim=0)
    r = np.array([1.0, 4, 9])
    np.testing.assert_allclose([cost(r), lw.grad(cost)(r)], [r**0.5, 0.5 / r**0.5])
    assert cost([1, -1.0], return_info=True)[1][1] > 0
