"""`curve_fit` finds what SciPy's does, or says why not."""

import dask.array as da
import numpy as np
import pytest
from scipy import optimize

import lanewise as lw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # at SciPy's trial points
X = np.linspace(-4, 4, 24)
START = [1.0, 0.0, 1.0, 0.0]


def peak(x, height, centre, width, level):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + level


def two_decays(x, a, k, b, l):
    return a * np.exp(-k * x) + b * np.exp(-l * x)


def cubic(x, a, b, c, d):
    return a + x * (b + x * (c + x * d))


def saturation(x, top, half):
    return top * x / (half + x)


#: The model, its x, typical parameters, and the noise. The cubic is too ill-conditioned for the
#: normal equations in float32, and the sizes reach each way of lowering the sums.
PROBLEMS = {
    "peak": (peak, X, [1, 0.5, 1, 0.2], 0.03),
    "two decays": (two_decays, np.linspace(0, 5, 300), [1, 3, 1, 0.7], 0.02),
    "cubic": (cubic, np.linspace(8, 12, 50), [1, 1, 1, 0.1], 0.1),
    "saturation": (saturation, np.linspace(0.5, 9, 8), [3, 2], 0.05),
}


def samples(name, count=20):
    model, x, typical, noise = PROBLEMS[name]
    rng = np.random.default_rng(0)
    truth = typical * np.exp(rng.normal(0, 0.1, (count, len(typical))))
    return model, x, values(model, x, truth) + rng.normal(0, noise, (count, len(x))), truth


def values(model, x, parameters):
    return model(x, *np.moveaxis(parameters, -1, 0)[..., None].astype(float))


def cost(model, x, y, parameters):
    return np.sum((values(model, x, parameters) - y) ** 2, -1)


def assert_same_fit(found, expected, tolerance=1e-3):
    """In standard deviations."""
    deviations = np.sqrt(np.diagonal(expected[1], 0, -2, -1))
    assert np.max(abs(found[0] - expected[0]) / deviations) < tolerance
    products = deviations[..., None] * deviations[..., None, :]
    assert np.max(abs(found[1] - expected[1]) / products) < tolerance


def stacked(fits):
    return [np.array(x) for x in zip(*fits, strict=True)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("is_bounded", [False, True])
@pytest.mark.parametrize("name", PROBLEMS)
def test_the_cost_and_the_covariance_are_scipys(name, is_bounded, dtype):
    model, x, y, truth = samples(name)
    rng = np.random.default_rng(1)
    side = rng.integers(3, size=truth.shape) if is_bounded else np.zeros(truth.shape)
    lower, upper = (
        np.where(side == 1, 1.1 * truth, -np.inf),
        np.where(side == 2, 0.9 * truth, np.inf),
    )
    p0 = np.clip(truth * np.exp(rng.normal(0, 0.2, truth.shape)), lower, upper)
    x, y, p0, lower, upper = given = [each.astype(dtype) for each in (x, y, p0, lower, upper)]
    found = lw.curve_fit(model, x, y, p0, bounds=(lower, upper) if is_bounded else None)

    assert found.parameters.dtype == found.covariance.dtype == dtype
    x, y, p0, lower, upper = (each.astype(float) for each in given)
    tight = {"method": "trf", "jac": "cs", "ftol": 1e-14, "xtol": 1e-14, "gtol": 1e-14}
    expected = stacked(
        optimize.curve_fit(model, x, y[i], p0[i], bounds=(lower[i], upper[i]), **tight)
        for i in range(len(y))
    )
    excess = cost(model, x, y, found.parameters) / cost(model, x, y, expected[0]) - 1
    assert excess.max() < (1e-3 if dtype == "float32" else 1e-10)
    assert_same_fit(found, expected, 0.05 if dtype == "float32" else 1e-3)
    assert np.all((lower <= found.parameters) & (found.parameters <= upper))
    is_on_bound = (found.parameters == lower) | (found.parameters == upper)
    assert is_on_bound.any() == is_bounded


def test_from_bad_starts_it_arrives_as_often_as_scipy():
    ours, theirs = np.sum([arrivals(name) for name in PROBLEMS], 0)
    assert ours >= theirs


def arrivals(name):
    """How many of our fits, and of SciPy's, find the lowest of the minima."""
    model, x, y, truth = samples(name, 60)
    p0 = truth * np.exp(np.random.default_rng(2).normal(0, 1.2, truth.shape))
    least = cost(model, x, y, lw.curve_fit(model, x, y, truth).parameters)
    found, _, info = lw.curve_fit(model, x, y, p0, return_info=True)
    theirs = [
        optimize.least_squares(lambda p, y=y: model(x, *p) - y, start, method="lm").cost * 2
        for y, start in zip(y, p0, strict=True)
    ]
    for i in np.flatnonzero(info == 0):  # no success is short of a minimum
        better = optimize.least_squares(lambda p, i=i: model(x, *p) - y[i], found[i], max_nfev=3)
        assert 2 * better.cost > 0.9999 * cost(model, x, y[i], found[i])
    return np.sum([cost(model, x, y, found), theirs] < 1.001 * least, 1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("second", "volt"), [(1e-9, 1e-15), (1e12, 1e-24), (1e-6, 1e22)])
def test_units_do_not_matter(second, volt, dtype):
    _, x, y, _ = samples("peak")
    units = np.array([volt, second, second, volt])
    scaled = [each.astype(dtype) for each in (x * second, y * volt, START * units)]
    expected = lw.curve_fit(peak, x, y, START).parameters
    found = lw.curve_fit(peak, *scaled).parameters / units
    np.testing.assert_allclose(found, expected, atol=1e-4 if dtype == "float32" else 1e-12)


def test_a_start_far_up_an_exponential_does_not_end_on_a_plateau():
    def model(x, a, b, c):
        return a * np.exp(b / (x + c))

    x, truth = np.linspace(40, 130, 19), [0.01, 5000, 300]
    found = lw.curve_fit(model, x, model(x, *truth), [[3, 3e5, 2e4], [1, 5e5, 3e4]])
    np.testing.assert_allclose(found.parameters, [truth] * 2, rtol=1e-7)


@pytest.mark.parametrize("absolute", [False, True])
def test_weights(absolute):
    _, x, y, _ = samples("peak", 3)
    sigma = np.random.default_rng(3).uniform(0.02, 0.06, y.shape)
    for own in (sigma, sigma[0], 0.5):
        found = lw.curve_fit(peak, x, y, START, sigma=own, absolute_sigma=absolute)
        pairs = zip(y, np.broadcast_to(own, y.shape), strict=True)
        assert_same_fit(
            found, stacked(optimize.curve_fit(peak, x, a, START, b, absolute) for a, b in pairs)
        )


def test_each_fit_omits_its_own_samples():
    _, x, y, _ = samples("peak", 5)
    x, sigma = np.tile(x, (5, 1)), np.ones((5, 24))
    y[0, 3] = y[1, ::2] = x[2, 11] = sigma[3, 5] = y[4, 3:] = np.nan
    *found, info = lw.curve_fit(peak, x, y, START, sigma=sigma, nan_policy="omit", return_info=True)
    assert info.tolist() == [0, 0, 0, 0, 5]
    for i, keeps in enumerate(~np.isnan(x + y + sigma)[:4]):
        expected = optimize.curve_fit(peak, x[i, keeps], y[i, keeps], START)
        assert_same_fit([each[i] for each in found], expected)


def test_several_predictors_and_batch_axes():
    def plane(xy, a, b, c):
        return a * xy[0] + b * np.exp(c * xy[1])

    x = tuple(np.random.default_rng(0).uniform(size=(2, 30)))
    truth = np.arange(1, 19).reshape(2, 3, 3) / 6
    found = lw.curve_fit(plane, x, values(plane, x, truth), np.ones((3, 3)))
    np.testing.assert_allclose(found.parameters, truth, rtol=1e-9)
    assert found.covariance.shape == (2, 3, 3, 3)
    assert lw.curve_fit(plane, x, np.ones((0, 30)), [1, 1, 1]).parameters.shape == (0, 3)


def test_the_model_sees_all_the_samples_and_current_captures():
    def blurred(x, a, k):
        return np.convolve(a * np.exp(-k * (x - x.min())), kernel, "same")

    x = np.linspace(1, 3, 100)
    for kernel in (np.ones(3), np.arange(3.0)):  # noqa: B007
        np.testing.assert_allclose(lw.curve_fit(blurred, x, blurred(x, 2, 3), [1, 1])[0], [2, 3])


def test_other_data_and_starts_are_not_traced_again():
    def line(x, a, b):
        runs.append(None)
        return a * x + b

    runs = []
    lw.curve_fit(line, X, X, [1, 1], bounds=(-9.0, [9, 9]))
    runs.clear()
    lw.curve_fit(line, -X, 2 * X, [2, 0], bounds=(-8.0, [7, 7]))
    assert not runs


@pytest.mark.parametrize("length", [1000, 100_000])
def test_many_samples_in_float32(length):
    x = np.linspace(-4, 4, length)
    y = peak(x, 1, 0.3, 1.2, 0.1) + np.random.default_rng(0).normal(0, 0.05, length)
    found = lw.curve_fit(peak, x.astype("f"), y.astype("f"), START)
    assert found.parameters.dtype == np.float32
    assert_same_fit(found, optimize.curve_fit(peak, x, y, START), 0.1)


def test_a_covariance_that_is_not_determined_is_infinite():
    y = 2 * X + np.sin(7 * X)
    parameters, covariance = lw.curve_fit(lambda x, a, b: a * b * x, X, y, [1, 3])
    assert parameters.prod() == pytest.approx(X @ y / (X @ X))
    assert np.isposinf(covariance).all()
    assert np.isposinf(lw.curve_fit(saturation, [1, 2], [1, 1.5], [1, 1]).covariance).all()


def test_an_amplitude_on_its_bound_leaves_the_rest_free_and_is_a_success():
    y = np.random.default_rng(0).normal(-0.2, 0.02, (200, 24))
    for dtype in "fd":
        x = (X + 4).astype(dtype)
        fit = lw.curve_fit(
            lambda x, a, k: a * np.exp(-k * x), x, y.astype(dtype), [1, 1], bounds=(0, np.inf)
        )
        assert np.all(fit.parameters[:, 0] == 0)


def test_a_fit_fails_alone_and_says_why():
    _, x, y, truth = samples("peak", 40)
    alone = lw.curve_fit(peak, x, y[0], START)
    y[1, 4], y[2, 0], p0 = np.nan, np.inf, np.array([START] * 40)
    p0[3, 2] = 0
    *found, info = lw.curve_fit(peak, x, y, p0, return_info=True)
    assert (info.dtype, info.tolist()) == (np.int32, [0, 3, 3, 3] + [0] * 36)
    for each, own in zip(found, alone, strict=True):
        assert np.isnan(each[1:4]).all()
        np.testing.assert_array_equal(each[0], own)
    with pytest.raises(lw.LinAlgError, match=r"curve_fit: .*\(1,\) has met NaN") as error:
        lw.curve_fit(peak, x, y, p0)
    np.testing.assert_array_equal(error.value.info, info)

    p0[4] = lw.curve_fit(peak, x, y[4], truth[4]).parameters
    assert lw.curve_fit(peak, x, y, p0, max_steps=1, return_info=True)[2][4:6].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("change", "kind", "text"),
    [
        (
            {"model": lambda x, a, b: x * a if a > 0 else b},
            TypeError,
            r"(?s)np.where.*test_curve_fit.py",
        ),
        ({"model": lambda x, a: x * a}, TypeError, "takes 2 positional arguments but 3"),
        ({"model": lambda x, a, b: (x * a)[1:]}, ValueError, r"must give 24 values.*\(23,\)"),
        ({"model": lambda x, a, b: x * a + 1j}, TypeError, "must be real"),
        ({"model": 3}, TypeError, "model must be a function"),
        ({"bounds": (0, [2, 0.5])}, ValueError, r"outside the bounds: at \[1\] it is 1"),
        ({"bounds": (0, [2, 2, 2])}, ValueError, "bounds of shapes"),
        ({"bounds": 3}, TypeError, "must be a pair"),
        ({"x": [1], "y": [2]}, ValueError, "2 parameters need as many samples, but y has 1"),
        ({"p0": []}, ValueError, "something to solve for"),
        ({"sigma": [1, 2]}, ValueError, "24 samples, but sigma has 2"),
        ({"y": X + 0j}, TypeError, "y must be real"),
        ({"y": np.ma.masked_less(X, 0)}, ValueError, "masked"),
        ({"nan_policy": "propagate"}, ValueError, "nan_policy must be"),
        ({"rtol": -1}, ValueError, "rtol must be"),
        ({"max_steps": 2.5}, ValueError, "max_steps must be"),
    ],
)
def test_bad_input(change, kind, text):
    with pytest.raises(kind, match=text):
        lw.curve_fit(**{"model": lambda x, a, b: a * x + b, "x": X, "y": X, "p0": [1, 1]} | change)


def test_under_dask_and_inside_a_fused_function():
    _, x, y, _ = samples("peak")
    expected = lw.curve_fit(peak, x, y, START)
    lazy = lw.curve_fit(peak, x, da.from_array(y, (7, 10)), START)
    np.testing.assert_array_equal(lazy.covariance.compute(), expected.covariance)
    fused = lw.fuse(lambda y: lw.curve_fit(peak, x, y, [y.max(), x @ y / y.sum(), 1, 0]), ndim=1)
    assert_same_fit(fused(y), expected, 1e-6)


def test_a_lazy_start_outside_the_bounds_fails_its_own_fit():
    p0 = da.from_array(np.array([[1.0, 1], [3, 1]]))
    info = lw.curve_fit(saturation, X + 5, X, p0, bounds=(0, 2), return_info=True)[2]
    assert info.compute().tolist() == [0, 4]
