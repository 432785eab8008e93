"""`least_squares`: losses, hard ends, and the derivatives of a minimum."""

import numpy as np
import pytest
from scipy import optimize

import lanewise as lw

T = np.linspace(0, 4, 30)
RNG = np.random.default_rng(0)
Y = 2 * np.exp(-0.7 * T) + RNG.normal(0, 0.05, (6, 30))


def decay(p, y):
    return p[0] * np.exp(-p[1] * T) - y


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("loss", ["linear", "soft_l1", "huber", "cauchy", "arctan"])
def test_each_loss_is_scipys(loss, dtype):
    y = Y + 3 * (np.arange(30) % 9 == 4)
    options = {"loss": loss, "f_scale": 0.2}
    found = lw.fuse(lambda y: lw.least_squares(decay, [1.5, 1], (y,), **options), ndim=1)(
        y.astype(dtype)
    )
    assert found.x.dtype == found.cost.dtype == dtype
    for x, cost, own in zip(found.x, found.cost, y, strict=True):
        expected = optimize.least_squares(decay, [1.5, 1], args=(own,), ftol=1e-15, **options)
        np.testing.assert_allclose(x, expected.x, rtol=3e-3 if dtype == "float32" else 1e-6)
        assert cost == pytest.approx(expected.cost, rel=1e-5 if dtype == "float32" else 1e-12)


def test_on_one_item_and_of_any_shape():
    target = np.array([[4.0, 1], [0, 9]])
    x, cost, steps = lw.least_squares(lambda x, a: x @ x - a, np.eye(2), (target,), bounds=(0, 9))
    np.testing.assert_allclose(x, [[2, 0.2], [0, 3]], atol=1e-12)
    assert (cost < 1e-24, 0 < steps < 200) == (True, True)
    assert lw.least_squares(lambda x: x - 2, 2.0) == (2, 0, 0)
    assert lw.least_squares(lambda x: x.sum() - 3, [0, 0]).x.sum() == pytest.approx(3)


def test_more_parameters_than_generated_code_factors():
    a, b = RNG.normal(size=(40, 20)), RNG.normal(size=40)
    found = lw.least_squares(lambda x: a @ np.sinh(x) - b, np.zeros(20))
    np.testing.assert_allclose(np.sinh(found.x), np.linalg.lstsq(a, b)[0], atol=1e-7)


def test_a_looser_tolerance_takes_fewer_steps():
    steps = [lw.least_squares(decay, [1, 1], (Y[0],), rtol=x).steps for x in (0.1, 1e-4, 1e-13)]
    assert steps[0] < steps[1] < steps[2]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("residuals", "x0", "info", "expected"),
    [
        (lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]], [-1.2, 1], 0, [1, 1]),
        (lambda x: [x[0] ** 2 + 1, x[1] - 2], [1, 0], 0, [0, 2]),  # the Jacobian is singular there
        (lambda x: np.log(x), [30], 0, [1]),  # the first step meets NaN
        (lambda x: 1e3 + x * T[:9] - (1e3 + T[:9] + 0.1 * (T[:9] == 0)), [0], 0, [1]),
        (lambda x: [np.sqrt(x[0]) + 1, x[1] - 2], [1, 0], 3, None),
        (lambda x: [abs(x[0] - x[1]) + 1, (x[1] - 50) / 100], [1, 0.5], 2, None),  # along a kink
        (lambda x: x - 2 + 5 * (x > 1), [0], 2, None),  # at a jump
        (lambda x: np.exp(-(x**2)) - 1, [9], 2, None),  # on a plateau
    ],
)
def test_it_succeeds_at_a_minimum_and_nowhere_else(residuals, x0, info, expected, dtype):
    x, _, _, found = lw.least_squares(residuals, np.array(x0, dtype), return_info=True)
    assert found == info
    np.testing.assert_allclose(x, expected or np.nan, atol=3e-3 if dtype == "float32" else 1e-5)


def test_a_step_at_which_the_function_fails_is_only_refused():
    def residuals(x):
        return np.log(lw.cholesky(x * np.eye(2))[0, 0])

    assert lw.least_squares(residuals, 30.0).x == pytest.approx(1)
    with pytest.raises(lw.LinAlgError, match=r"has met NaN or infinity, in step 1 at .*squares.py"):
        lw.least_squares(residuals, -1.0)


def test_bad_input():
    with pytest.raises(ValueError, match="loss must be one of linear, soft_l1"):
        lw.least_squares(decay, [1, 1], (Y[0],), loss="l1")
    with pytest.raises(ValueError, match="f_scale must be positive"):
        lw.fuse(lambda y: lw.least_squares(decay, [1, 1], (y,), f_scale=0), ndim=1)(Y)
    with pytest.raises(ValueError, match="must return numbers"):
        lw.least_squares(lambda x: None, 1.0)


def differences(function, x, h=1e-5):
    steps = h * np.eye(len(x))
    return np.stack([function(x + d) - function(x - d) for d in steps], -1) / (2 * h)


@pytest.mark.parametrize("loss", ["linear", "soft_l1"])
@pytest.mark.parametrize("ceiling", [5, 0.6])
def test_derivatives_to_third_order(ceiling, loss):
    @lw.fuse(ndim=1)
    def outcome(z):
        found = lw.least_squares(
            lambda p: decay(p, Y[0] * z[0] + np.sin(z[1] * T)),
            [z[3], 0.1],
            bounds=(0, [9, z[2]]),
            loss=loss,
            rtol=1e-14,
        )
        return np.append(found.x, found.cost)

    z, function = np.array([1, 0.03, ceiling, 1]), outcome
    for _ in range(3 if loss == "linear" else 1):
        lower, function = function, lw.jacobian(function)
        np.testing.assert_allclose(function(z), differences(lower, z), rtol=1e-4, atol=1e-5)
    slopes = lw.jacobian(outcome)(z)
    assert (slopes[1, 2] == 1, slopes[:, 3].any()) == (ceiling < 1, False)
    np.testing.assert_allclose(lw.grad(lambda z: outcome(z)[0])(z), slopes[0], atol=1e-12)


def test_the_derivative_of_an_exact_fit_in_tiny_units():
    @lw.fuse(ndim=0)
    def rate(k):
        return lw.least_squares(lambda p: decay(p, 1e-25 * np.exp(-k * T)), [1e-25, 1]).x[1]

    np.testing.assert_allclose(lw.grad(rate)(np.float32([1, 2])), 1, rtol=1e-4)
