"""Nonlinear least squares for one item."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise._derivatives import grad, stop_gradient, with_derivative
from lanewise._loops import while_loop
from lanewise._solvers import support
from lanewise._solvers.gauss_newton import plain_steps
from lanewise._solvers.iteration import minimised
from lanewise._solvers.linear import Linear
from lanewise._solvers.support import Function, Info
from lanewise._solvers.trust_region import Bounds
from lanewise._types import Array

CAUSES = [
    "has not converged in max_steps",
    "has stalled away from a minimum",
    "has met NaN or infinity",
    "starts outside its bounds",
    "has fewer samples than parameters",
]
MAX_STEPS = 1000

#: rho(z) / z for each of SciPy's losses, where z is above rounding. It starts from 1.
_LOSSES: dict[str, Function | None] = {
    "linear": None,
    "soft_l1": lambda z: 2 / (1 + np.sqrt(1 + z)),
    "huber": lambda z: np.where(z > 1, (2 * np.sqrt(z) - 1) / z, 1),
    "cauchy": lambda z: np.log1p(z) / z,
    "arctan": lambda z: np.arctan(z) / z,
}


class LeastSquaresResult(NamedTuple):
    x: Array
    cost: Array
    steps: Array


class Fit(NamedTuple):
    x: Array
    #: At x. It has no derivatives.
    model: Linear
    steps: Array
    info: Array


def least_squares(
    residuals: Function,
    x0: Array,
    args: Sequence[Any] = (),
    *,
    bounds: Bounds = None,
    loss: str = "linear",
    f_scale: Array = 1.0,
    rtol: float | None = None,
    max_steps: int | None = None,
    return_info: bool = False,
) -> Any:
    """Minimise the sum of squares of ``residuals(x, *args)`` from `x0`, in a fused function.

    Returns ``(x, cost, steps)``, where the cost is half that sum. `bounds` is ``(lower, upper)``.
    `loss` is "linear", "soft_l1", "huber", "cauchy" or "arctan", and acts from residuals of
    `f_scale` on, as in SciPy. A fit ends when its next step would change the residuals by less than
    `rtol` of their norm, which by default is √eps. Outside a fused function, it takes one item.

    Shapes:
        `x0` is a real array of any shape, to which the bounds broadcast. So are the residuals.

    Failure:
        `info` is 1 after `max_steps`, which is 1000 by default; 2 if it stalls away from a minimum;
        3 if it cannot get past NaN or infinity; and 4 if `x0` is outside the bounds.

    Derivative:
        That of the minimum, with respect to `args`, the bounds and what the function closes over.

    >>> import numpy as np, lanewise as lw
    >>> @lw.fuse(ndim=1)
    ... def centre(ys):
    ...     return lw.least_squares(lambda x: ys - x, 0.0, loss="huber").x
    >>> centre([[1.0, 2.0, 3.0], [1.0, 2.0, 100.0]]).round(6)
    array([2., 2.])
    """
    name = "least_squares"
    if not support.is_traced():
        options = {"loss": loss, "rtol": rtol, "max_steps": max_steps, "return_info": return_info}
        arrays = {"args": (*args,), "bounds": bounds and (*bounds,), "f_scale": f_scale}
        return support.on_one_item(least_squares, residuals, x0, arrays, options)
    if loss not in [*_LOSSES]:
        raise ValueError(f"{name}: loss must be one of {', '.join(_LOSSES)}, got {loss!r}")
    if support.is_known(f_scale) and not np.all(np.greater(f_scale, 0)):
        raise ValueError(f"{name}: f_scale must be positive, got {f_scale}")
    max_steps = support.checked_options(name, rtol, max_steps, MAX_STEPS)
    check_start(name, "x0", x0, bounds)
    x0 = support.real(name, "x0", x0)
    flat, share = support.on_vectors(name, residuals, x0, args), _LOSSES[loss]

    def robust(x: Array) -> Array:
        """The residuals whose squares are the losses."""
        r = flat(x)
        z = (r / f_scale) ** 2
        return r if share is None else r * np.sqrt(np.where(z > 1e-30, share(z), 1))

    fit = fitted(robust, x0.ravel(), bounds_like(name, x0, bounds), rtol, max_steps)
    cost = with_derivative(fit.model.size**2 / 2, np.sum(robust(fit.x) ** 2) / 2)
    found = LeastSquaresResult(fit.x.reshape(x0.shape)[()], cost, fit.steps)
    return support.outcome(found, fit.info, CAUSES, return_info)


def check_start(solver: str, name: str, x0: Any, bounds: Any) -> None:
    """Raises for what is wrong and can be seen now. The rest fails its own item."""
    if bounds is None:
        return
    if not isinstance(bounds, (tuple, list)) or len(bounds) != 2:
        raise TypeError(f"{solver}: bounds must be a pair (lower, upper), got {bounds!r}")
    if not support.is_known((x0, bounds)):
        return
    try:
        x, lower, upper = np.broadcast_arrays(x0, *bounds)
    except ValueError:
        shapes = " and ".join(str(np.shape(x)) for x in bounds)
        raise ValueError(
            f"{solver}: bounds of shapes {shapes} do not fit {name}, of shape {np.shape(x0)}"
        ) from None
    if np.any(wrong := (x < lower) | (x > upper) | ~(lower <= upper)):
        at = tuple(np.argwhere(wrong)[0].tolist())
        raise ValueError(
            f"{solver}: {name} is outside the bounds: at {[*at]} it is {x[at]}, "
            f"and they are {lower[at]} and {upper[at]}"
        )


def bounds_like(solver: str, x0: Array, bounds: Bounds) -> Bounds:
    if bounds is None:
        return None
    lower, upper = (np.broadcast_to(support.real(solver, "bounds", x), x0.shape) for x in bounds)
    return lower.ravel().astype(x0.dtype), upper.ravel().astype(x0.dtype)


def fitted(
    residuals: Function, x0: Array, bounds: Bounds, rtol: float | None, max_steps: int
) -> Fit:
    """The minimum, with the derivatives that keep its gradient zero."""
    least_gain = np.finfo(x0.dtype).eps if rtol is None else rtol**2
    plain = plain_steps(residuals, x0, bounds, least_gain, max_steps)

    def with_care(fit: Fit) -> Fit:
        found = minimised(
            residuals, fit.x, bounds, lambda _, left: left.gain <= least_gain, max_steps, fit.steps
        )
        return Fit(found.x, found.model, found.steps, found.info)

    # A loop of one trip, since `cond` would make every item prepare for it.
    first = Fit(plain.x, plain.model, plain.steps, np.where(plain.has_converged, 0, -1))
    last = while_loop(lambda fit: fit.info < 0, with_care, first, 1, fails=False)
    x, model, steps, info = stop_gradient(last)
    is_held, wall = False, x
    if bounds:
        # A bound holds a parameter that its own Newton step would take beyond it.
        push = -model.cosines * model.size / model.norms
        wall = np.where(push > 0, bounds[1], bounds[0])
        is_held = (abs(wall - x) < abs(push)) | (bounds[0] == bounds[1])
        x = stop_gradient(np.where(is_held, wall, x))
        info = np.where(np.any((x0 < bounds[0]) | (x0 > bounds[1])), int(Info.BAD_START), info)
    extent = model.size + model.norms @ abs(x)

    def slopes(at: Array, units: Array) -> Array:
        cost = grad(lambda z: np.sum((residuals(at + units * z) / support.unit(extent)) ** 2))
        return np.where(is_held, (at - wall) / units, cost(support.zeros(len(x), x)))

    return Fit(support.implicit(slopes, x, extent / model.norms), model, steps, info)
