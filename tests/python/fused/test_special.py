"""`scipy.special`'s ufuncs in a fused function."""

import numpy as np
import pytest
import torch
from expressions import check_all
from scipy import special

import lanewise as lw

NAMES = """erf erfc erfcx ndtr log_ndtr expit log_expit logit gammaln gamma digamma entr
    i0 i1 i0e i1e""".split()  # noqa: SIM905


def points(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.tiny, 1e-20, 0.5, 0.5 + 1e-6, 1 - info.eps, 1, 2, 3, 4, 10, 20, 1e9, 1e30]
    sizes += [np.inf, np.nan, 91, 713, *np.geomspace(1e-4, 800, 400)]
    return np.array([*sizes, *(-x for x in sizes)], dtype)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_over_the_whole_range(dtype):
    x, info = points(dtype), np.finfo(dtype)
    for name in NAMES:
        ufunc = getattr(special, name)
        found = lw.fuse(lambda x, *, f=ufunc: f(x), ndim=0)(x)
        assert found.dtype == dtype
        with np.errstate(all="ignore"):
            exact = ufunc(x.astype(float))
            expected, sizes = exact.astype(dtype), abs(x.astype(float))
            # A rounding of the argument moves these by so many eps.
            condition = np.minimum(sizes**2, 1500) * (name in ("erfc", "erfcx", "ndtr", "log_ndtr"))
            if name == "gamma":
                condition = abs(np.log(abs(exact)))
            if name == "digamma":
                condition = (x < 0) * sizes / abs(x - np.rint(x))
        if name in ("i0", "i1"):  # SciPy's overflow early, and give NaN at infinity
            expected = np.where(np.isinf(expected) | np.isinf(x), found, expected)
        is_finite = np.isfinite(expected)
        np.testing.assert_array_equal(found[~is_finite], expected[~is_finite], err_msg=name)
        has_roots = name in ("digamma", "gammaln")
        scale = np.maximum(abs(expected), 1 if has_roots else info.tiny / info.eps)
        errors = abs(found[is_finite] - expected[is_finite]) / scale[is_finite] / info.eps
        allowed = 16 + 2 * np.nan_to_num(condition[is_finite], nan=0, posinf=0)
        assert (errors <= allowed).all(), (name, x[is_finite][~(errors <= allowed)], errors.max())


@pytest.mark.parametrize("ufunc", [special.xlogy, special.xlog1py])
def test_a_product_with_a_logarithm(ufunc):
    x = np.array([0, 1e-30, 0.5, 1, 3, -1, -2, np.inf, np.nan])
    found = lw.fuse(lambda x, y: ufunc(x, y), ndim=0)(x, x[:, None])
    np.testing.assert_allclose(found, ufunc(x, x[:, None]), 1e-15)


def test_the_functions_that_scipy_writes_in_python():
    check_all(f"special.{name}(a, 1)" for name in ("softmax", "log_softmax", "logsumexp"))


def derivatives(function, x):
    x = torch.tensor(x, requires_grad=True)
    found = lw.fuse(lambda x: function(x), ndim=0)(x)
    (first,) = torch.autograd.grad(found.sum(), x, create_graph=True)
    return first.detach().numpy(), torch.autograd.grad(first.sum(), x)[0].numpy()


def density(x):
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def hazard(x):
    return np.sqrt(2 / np.pi) / special.erfcx(-x / np.sqrt(2))


def logistic_slope(x):
    return special.expit(x) * special.expit(-x)


def scaled_bessel(order):
    def slopes(x):
        f, df, ddf = (special.ivp(order, x, n) * np.exp(-abs(x)) for n in range(3))
        return df - np.sign(x) * f, ddf - 2 * np.sign(x) * df + f

    return slopes


LINE = [-30.5, -9.5, -1.25, -1, -1e-3, 0, 1e-3, 0.5, 1, 2, 4, 10, 19.9, 20, 35]
OFF_POLES = [x for x in LINE if x not in (-1, 0)]
DERIVATIVES = {
    "erf": (LINE, lambda x: (g := 2 * np.exp(-x * x) / np.sqrt(np.pi), -2 * x * g)),
    "erfc": (LINE, lambda x: (g := -2 * np.exp(-x * x) / np.sqrt(np.pi), -2 * x * g)),
    "erfcx": (
        LINE[1:-3],
        lambda x: (
            g := 2 * x * special.erfcx(x) - 2 / np.sqrt(np.pi),
            2 * special.erfcx(x) + 2 * x * g,
        ),
    ),
    "ndtr": (LINE, lambda x: (density(x), -x * density(x))),
    "log_ndtr": (LINE, lambda x: (hazard(x), -hazard(x) * (x + hazard(x)))),
    "expit": (LINE, lambda x: (logistic_slope(x), -logistic_slope(x) * np.tanh(x / 2))),
    "log_expit": (LINE, lambda x: (special.expit(-x), -logistic_slope(x))),
    "logit": ([1e-9, 0.25, 0.4, 0.5, 0.99], lambda p: (g := 1 / (p - p * p), (2 * p - 1) * g * g)),
    "entr": ([1e-9, 1, 5], lambda x: (-np.log(x) - 1, -1 / x)),
    "gammaln": ([*OFF_POLES, 1e12], lambda x: (special.digamma(x), special.polygamma(1, x))),
    "digamma": (OFF_POLES[2:], lambda x: (special.polygamma(1, x), special.polygamma(2, x))),
    "gamma": (
        OFF_POLES,
        lambda x: special.gamma(x) * [g := special.digamma(x), g * g + special.polygamma(1, x)],
    ),
    "i0": (LINE, lambda x: (special.ivp(0, x), special.ivp(0, x, 2))),
    "i1": (LINE, lambda x: (special.ivp(1, x), special.ivp(1, x, 2))),
    "i0e": (OFF_POLES, scaled_bessel(0)),
    "i1e": (OFF_POLES, scaled_bessel(1)),
}


@pytest.mark.parametrize("name", NAMES)
def test_first_and_second_derivatives(name):
    x, slopes = DERIVATIVES[name]
    x = np.array(x, float)
    found = derivatives(getattr(special, name), x)
    np.testing.assert_allclose(found, slopes(x), 1e-9, 1e-300)


def test_derivatives_where_a_factor_is_zero():
    x = np.zeros(1)
    assert derivatives(lambda x: special.xlogy(x, 2.0) + x * x, x) == (np.log(2), 2)
    assert derivatives(lambda y: special.xlogy(0.0, y) + y * y, x) == (0, 2)
    assert not np.isfinite(derivatives(special.entr, x)).any()
    assert derivatives(special.i1e, x)[0] == 0.5


def test_integers_and_complex_values():
    found = lw.fuse(lambda n: special.gammaln(n + 1), ndim=0)(np.arange(5))
    np.testing.assert_allclose(np.exp(found), [1, 1, 2, 6, 24])
    with pytest.raises(TypeError, match="complex"):
        lw.fuse(lambda z: special.gamma(z), ndim=0)(np.array([1j]))
