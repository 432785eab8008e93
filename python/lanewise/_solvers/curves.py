"""A model, fitted to each row of a batch."""

from typing import Any, NamedTuple

import numpy as np

from lanewise._derivatives import with_derivative
from lanewise._dispatch import is_compiling
from lanewise._errors import LinAlgError
from lanewise._fuse import Fused
from lanewise._solvers import fits, support
from lanewise._solvers.linear import Linear, by_qr, columns_at, inverted
from lanewise._solvers.support import Function, Info
from lanewise._solvers.trust_region import Bounds
from lanewise._types import Array, dtype_name

_NAME = "curve_fit"


class CurveFitResult(NamedTuple):
    parameters: Array
    covariance: Array


def curve_fit(
    model: Function,
    x: Array,
    y: Array,
    p0: Array,
    *,
    sigma: Array | None = None,
    absolute_sigma: bool = False,
    bounds: Bounds = None,
    nan_policy: str = "raise",
    rtol: float | None = None,
    max_steps: int | None = None,
    return_info: bool = False,
) -> Any:
    """Fit ``model(x, *parameters)`` to each row of `y`, from `p0`.

    Returns ``(parameters, covariance)``, as SciPy's does for one row. The model is traced as a
    fused function is. `sigma` is each sample's standard deviation, up to a factor unless
    `absolute_sigma`. With ``nan_policy="omit"`` a fit leaves out the samples in which `x`, `y` or
    `sigma` is NaN. `bounds`, `rtol` and `max_steps` are as in `least_squares`.

    Shapes:
        ``(..., m)`` for `y`, and for `x` or each of a tuple of them; ``(..., n)`` for `p0`.
        `sigma` broadcasts against `y`, and each bound against `p0`. The results are ``(..., n)``
        and ``(..., n, n)``. A covariance that the data do not determine is infinite.

    Failure:
        As in `least_squares`. `info` is 5 if fewer than n samples are left.

    Derivative:
        That of the minimum, with respect to all but `p0`.

    >>> import numpy as np, lanewise as lw
    >>> t = np.arange(4.0)
    >>> y = [[8, 4, 2, 1], [27, 9, 3, 1]]
    >>> lw.curve_fit(lambda t, a, b: a * b**t, t, y, p0=[1, 1]).parameters.round(3)
    array([[ 8.   ,  0.5  ],
           [27.   ,  0.333]])
    """
    if not callable(model):
        raise TypeError(f"{_NAME}: model must be a function, got {type(model).__name__}")
    if nan_policy not in ("raise", "omit"):
        raise ValueError(f"{_NAME}: nan_policy must be 'raise' or 'omit', got {nan_policy!r}")
    max_steps = support.checked_options(_NAME, rtol, max_steps, fits.MAX_STEPS)
    fits.check_start(_NAME, "p0", p0, bounds)
    xs = x if isinstance(x, tuple) and x and _has_axes(x[0]) else None
    given = {"y": y, "p0": p0, "sigma": sigma}
    given |= {"x": x} if xs is None else {f"x[{i}]": each for i, each in enumerate(xs)}
    given |= {} if bounds is None else {"lower": bounds[0], "upper": bounds[1]}
    vectors = {key: each for key, each in given.items() if _has_axes(each)}
    numbers = {key: each for key, each in given.items() if key not in vectors and each is not None}
    options = bool(absolute_sigma), nan_policy == "omit", rtol, max_steps, bool(return_info)
    try:
        return _fit(_narrowed(vectors), numbers, model, *options)
    except LinAlgError as error:
        error.info %= 1000  # as `return_info` gives it
        raise


def _has_axes(x: Any) -> bool:
    return isinstance(x, (list, tuple)) or getattr(x, "ndim", 0) > 0


def _narrowed(arrays: dict[str, Any]) -> dict[str, Any]:
    """A list of numbers is to widen no float32. Nor does it beside PyTorch's tensors."""
    if is_compiling():
        return arrays
    types = {dtype_name(x.dtype) for x in arrays.values() if hasattr(x, "dtype")}
    if "float64" in types or not any("float" in x for x in types):
        return arrays
    return {
        key: np.asarray(x, np.float32)
        if isinstance(x, (list, tuple)) and support.is_known(x) and np.isrealobj(x)
        else x
        for key, x in arrays.items()
    }


def _fit_one(
    vectors: dict[str, Array],
    numbers: dict[str, Array],
    model: Function,
    is_absolute: bool,
    omits: bool,
    rtol: float | None,
    max_steps: int,
    return_info: bool,
) -> Any:
    given = {key: support.real(_NAME, key, each) for key, each in (vectors | numbers).items()}
    y, p0, weights = np.ravel(given["y"]), np.ravel(given["p0"]), 1 / given.get("sigma", 1)
    xs = tuple(each for key, each in given.items() if key.startswith("x"))
    if len(y) < len(p0):
        raise ValueError(f"{_NAME}: {len(p0)} parameters need as many samples, but y has {len(y)}")
    if np.size(weights) not in (1, len(y)):
        raise ValueError(f"{_NAME}: y has {len(y)} samples, but sigma has {np.size(weights)}")
    is_missing = np.zeros(len(y), bool)
    for each in [y, weights, *(x for x in xs if x.shape == y.shape)] if omits else []:
        is_missing = is_missing | np.isnan(each)

    def misfit(parameters: Array) -> Array:
        values = model(given.get("x", xs), *parameters)
        if values is None or np.shape(values) not in ((), (1,), y.shape):
            got = None if values is None else f"shape {np.shape(values)}"
            raise ValueError(f"{_NAME}: the model must give {len(y)} values, as y has, got {got}")
        return np.where(is_missing, 0, (values - y) * weights) if omits else (values - y) * weights

    residuals = support.on_vectors(_NAME, misfit, p0, ())
    bounds = (given["lower"], given["upper"]) if "lower" in given else None
    fit = fits.fitted(residuals, p0, fits.bounds_like(_NAME, p0, bounds), rtol, max_steps)
    spare = np.sum(np.where(is_missing, 0.0, 1.0)) - len(p0)
    covariance = with_derivative(
        _covariance(fit.model, None if is_absolute else spare),
        _covariance(by_qr(columns_at(residuals, fit.x)), None if is_absolute else spare),
    )
    info = np.where(spare < 0, int(Info.FEW_SAMPLES), fit.info)
    return support.outcome(CurveFitResult(fit.x, covariance), info, fits.CAUSES, return_info)


_fit_one.__name__ = _NAME  # which its errors give
_fit = Fused(_fit_one, (1, 0, *[None] * 6))


def _covariance(model: Linear, spare: Array | None) -> Array:
    """(JᵀJ)⁻¹, times the variance of the residuals if `spare` counts their degrees of freedom."""
    triangle = model.factor[:, :-1]
    deviation = 1 if spare is None else model.size / np.sqrt(spare)
    root = inverted(triangle) * (deviation / model.norms)[:, None]
    is_determined = np.all(triangle.diagonal() != 0) & (spare is None or spare > 0)
    return np.where(is_determined, root @ root.T, np.inf)
