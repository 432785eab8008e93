"""`root` and `root_scalar` give a root or fail."""

import numpy as np
import pytest

import lanewise as lw

BOTH = pytest.mark.parametrize("dtype", ["float32", "float64"])


def helix(x):
    turn = np.arctan2(x[1], x[0]) / (2 * np.pi)
    return [10 * (x[2] - 10 * turn), 10 * (np.hypot(x[0], x[1]) - 1), x[2]]


@BOTH
@pytest.mark.parametrize(
    ("f", "x0", "expected"),
    [
        (helix, [-1, 0.1, 0], [1, 0, 0]),
        (lambda x: [np.exp(x[0]) - 1 + x[1], np.cos(x[0]) + x[1] - 1], [0.3, 0.2], [0, 0]),
        (lambda x: x**3, 1, 0),
        (np.arctan, 20, 0),  # from where Newton's method diverges
        (lambda x: x**3, 0, 0),
        (lambda x: np.exp(x) - 2, 60, np.log(2)),
        (lambda x: [1e12 * (x[0] + x[1] - 3), x[0] - x[1] ** 2 + 3], [5, 5], [1, 2]),
        (lambda x: [np.exp(x[0]) - 1 - x[1], x[1] - 1], [40, 9], [np.log(2), 1]),
        (lambda x: [x[0] * 1e-15 - x[1] * 1e9, (x[1] * 1e9) ** 2 - 4], [1e15, 1e-9], [2e15, 2e-9]),
        (lambda x: [x[0] * x[1] - 2, x[0] - 1], [0, 0], [1, 2]),  # the first Jacobian is singular
    ],
)
def test_systems(f, x0, expected, dtype):
    x, _ = lw.root(f, np.array(x0, dtype))
    eps = np.finfo(dtype).eps
    assert (x.dtype, x.shape) == (dtype, np.shape(x0))
    np.testing.assert_allclose(x, expected, rtol=32 * eps, atol=0 if np.all(expected) else 2 * eps)


@BOTH
def test_a_root_that_rounding_hides_is_found(dtype):
    tiny = np.geomspace(1e-12, 1e-2, 200).astype(dtype)
    found = lw.fuse(lambda a: lw.root(lambda x: np.exp(x) - 1 - a, 0.0).x, ndim=0)(tiny)
    np.testing.assert_allclose(found, np.log1p(tiny), atol=2 * np.finfo(dtype).eps)
    scalar = lw.fuse(lambda a: lw.root_scalar(lambda x: np.exp(x) - 1 - a, (-1, 1)).x, ndim=0)
    np.testing.assert_allclose(scalar(tiny), np.log1p(tiny), atol=2 * np.finfo(dtype).eps)


@BOTH
@pytest.mark.parametrize(
    "f",
    [
        lambda x: x * x + 1,
        lambda x: x * x + 1e-4,
        lambda x: np.exp(-x) + 1,
        lambda x: np.sin(x) + 1.5,
        lambda x: abs(x - 1) + 0.01,
        lambda x: x + np.where(x > 0, 0.5, -0.5),
        lambda x: np.tanh(x) - 2,
    ],
)
def test_no_start_finds_a_root_that_is_not_there(f, dtype):
    starts = np.random.default_rng(0).normal(0, 5, 500).astype(dtype)
    x, _, info = lw.fuse(lambda x0: lw.root(f, x0, return_info=True), ndim=0)(starts)
    assert np.isnan(x).all()
    assert set(info.tolist()) <= {1, 2, 3}


def test_the_causes_of_failure():
    fused = lw.fuse(lambda a, x0: lw.root(lambda x: x * x - a, x0), ndim=0)
    a, x0 = [4, -1, np.nan], [2, 1, 1]
    x, steps, info = fused(a, x0, return_info=True)
    assert (x[0], steps[0], info.tolist()) == (2, 0, [0, 1002, 1003])
    assert lw.root(np.cos, 1.0, max_steps=2, return_info=True)[1:] == (2, 1)
    with pytest.raises(ValueError, match="f must give 2 numbers, as x0 has, got 1"):
        lw.root(np.sum, [1, 2])


@BOTH
@pytest.mark.parametrize(
    ("f", "bracket", "expected", "most"),
    [
        (lambda x: np.cos(x) - x, (1, 0), 0.7390851332151607, 8),
        (lambda x: x * x - 4, (2, 9), 2, 0),
        (lambda x: (x - 1) ** 3, (0, 7), 1, 70),
        (lambda x: np.cbrt(x - 1), (0, 7), 1, 70),
        (lambda x: x**3, (-1, 2), 0, 400),
        (np.log, (0, 1e30), 1, 130),
        (lambda x: x - 1e-20, (-3e38, 3e38), 1e-20, 400),
        (lambda x: np.tanh(1e3 * (x - 0.3)), (0, 1), 0.3, 30),
    ],
)
def test_brackets(f, bracket, expected, most, dtype):
    x, steps = lw.root_scalar(f, np.array(bracket, dtype))
    assert (x.dtype, steps <= most) == (dtype, True)
    np.testing.assert_allclose(
        x, expected, rtol=8 * np.finfo(dtype).eps, atol=1e-12 * (not expected)
    )


@BOTH
@pytest.mark.parametrize(
    ("f", "bracket", "info"),
    [
        (np.tan, (1, 2), 2),
        (lambda x: 1 / (x - 0.3), (0, 1), 2),
        (lambda x: x + np.where(x > 0.3, 1, -1), (0, 1), 2),
        (np.log, (-1, 2), 3),
        (np.arctan, (-1, np.inf), 3),
        (lambda x: x * np.sqrt(x * x - 1), (-2, 3), 3),
        (np.exp, (0, 1), 4),
    ],
)
def test_brackets_without_a_root(f, bracket, info, dtype):
    x, _, found = lw.root_scalar(f, np.array(bracket, dtype), return_info=True)
    assert (np.isnan(x), found) == (True, info)


def test_the_options_of_a_bracket():
    assert lw.root_scalar(np.cos, (0, 2), max_steps=2, return_info=True)[2] == 1
    x, steps = lw.root_scalar(lambda x, a: x**5 - a, (0, 9), (3,), rtol=0.01)
    assert x == pytest.approx(3**0.2, rel=0.01)
    assert steps < lw.root_scalar(lambda x: x**5 - 3, (0, 9)).steps
    with pytest.raises(ValueError, match="bracket must be two numbers"):
        lw.root_scalar(np.cos, (0, 1, 2))


@pytest.mark.parametrize(("solver", "start"), [(lw.root, 2.0), (lw.root_scalar, (2, 5))])
def test_derivatives_are_the_roots_and_not_the_iterations(solver, start):
    function = lw.fuse(lambda a: solver(lambda x, b: x * x - b, start, (a,)).x, ndim=0)
    a, factor = np.array([4.0, 9.0]), 1  # the first needs no step
    for order in range(5):
        np.testing.assert_allclose(function(a), factor * a ** (0.5 - order))
        function, factor = lw.grad(function), factor * (0.5 - order)


def test_a_root_with_no_derivative_has_nan():
    assert np.isnan(lw.grad(lambda a: lw.root(lambda x: x**3 - a, 0.0).x)(0.0))


def test_one_solver_in_another_and_in_a_scan():
    def radius(volume):
        return lw.root_scalar(lambda r: r**3 - volume, (0, 10)).x

    def implicit_steps(rate):
        def step(y, _):
            return lw.root(lambda z: z - y + rate * z * z, y).x, None

        return lw.scan(step, np.float64(1), None, 3)[0]

    assert lw.root(lambda v: radius(v) - 3, 1.0).x == pytest.approx(27)

    def expected(rate, y=1):
        for _ in range(3):
            y = 2 * y / (1 + np.sqrt(1 + 4 * rate * y))
        return y

    value, slope = lw.value_and_grad(implicit_steps)(0.5)
    assert (value, slope) == pytest.approx((expected(0.5), expected(0.5 + 1e-20j).imag * 1e20))
