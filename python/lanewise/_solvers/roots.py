"""Roots of one item's equations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise._derivatives import implicit_root, jvp, stop_gradient
from lanewise._loops import scan, while_loop
from lanewise._solvers import support
from lanewise._solvers.iteration import SLACK, minimised
from lanewise._solvers.linear import columns_at
from lanewise._solvers.support import Function, Info, first_cause
from lanewise._solvers.trust_region import Distance
from lanewise._types import Array

_CAUSES = [
    "has not converged in max_steps",
    "has stalled where there is no root",
    "has met NaN or infinity",
    "has the same sign at both ends of its bracket",
]


class RootResult(NamedTuple):
    x: Array
    steps: Array


class _Attempt(NamedTuple):
    x: Array
    sizes: Array
    steps: Array
    #: Negative if another is to follow.
    info: Array


def root(
    f: Function,
    x0: Array,
    args: Sequence[Any] = (),
    *,
    rtol: float | None = None,
    max_steps: int | None = None,
    return_info: bool = False,
) -> Any:
    """Solve ``f(x, *args) = 0`` from `x0`, in a fused function, and return ``(x, steps)``.

    It takes Newton's steps, within a trust region. It ends when the next would change each of `x`
    by less than `rtol`, which by default is 4 eps. Outside a fused function, it takes one item.

    Shapes:
        `x0` is a real array of any shape, and `f` gives as many numbers.

    Failure:
        `info` is 1 after `max_steps`, which is 1000 by default; 2 if it stalls where `f` is not
        zero; and 3 if it cannot get past NaN or infinity.

    Derivative:
        That of the root, with respect to `args` and what `f` closes over.

    >>> import numpy as np, lanewise as lw
    >>> @lw.fuse(ndim=0)
    ... def sides(area):
    ...     return lw.root(lambda x: [x[0] * x[1] - area, x[0] - x[1] - 1], [1.0, 1.0]).x
    >>> sides([6.0, 20.0]).round(6)
    array([[3., 2.],
           [5., 4.]])
    """
    if not support.is_traced():
        options = {"rtol": rtol, "max_steps": max_steps, "return_info": return_info}
        return support.on_one_item(root, f, x0, {"args": (*args,)}, options)
    max_steps = support.checked_options("root", rtol, max_steps, 1000)
    x0 = support.real("root", "x0", x0)
    equations, eps = support.on_vectors("root", f, x0, args), np.finfo(x0.dtype).eps
    tolerance = 4 * eps if rtol is None else rtol
    floor = eps * np.minimum(abs(x0.ravel()), 1)  # or a multiple root at 0 would end by underflow

    def attempt(before: _Attempt) -> _Attempt:
        def has_shrunk(x: Array) -> Array:
            return abs(x) < abs(before.x) / SLACK

        def is_near(x: Array, left: Distance) -> Array:
            reach = tolerance * np.where(has_shrunk(x), SLACK * abs(before.x), abs(x))
            return (left.gain > 0.5) & np.all(abs(left.step) <= reach)

        def scaled(x: Array) -> Array:
            return equations(x) / before.sizes

        last = minimised(scaled, before.x, None, is_near, max_steps, before.steps, 10)
        sizes, is_zero = _sizes(equations, last.x, floor, tolerance)
        is_root = np.all(is_zero | _is_rounding(equations, last.x, last.model.newton_step))
        was_fair = np.max(sizes / before.sizes) < SLACK * np.min(sizes / before.sizes)
        info = first_cause(
            (is_root, 0),
            ((last.info != 0) & (last.info != int(Info.STALLED)), last.info),
            (~was_fair | np.any(has_shrunk(last.x)), -1),
            otherwise=Info.STALLED,
        )
        return _Attempt(last.x, sizes, last.steps, info)

    # An equation that is small beside the others hides in their rounding. So each is divided by
    # its size. The sizes change on the way, as does what step is negligible, so it may start again.
    sizes, is_zero = _sizes(equations, x0.ravel(), floor, tolerance)
    first = _Attempt(x0.ravel(), sizes, np.int64(0), np.where(np.all(is_zero), 0, -1))
    x, sizes, steps, info = stop_gradient(
        while_loop(lambda x: x.info < 0, attempt, first, 32, fails=False)
    )
    info = np.where(info < 0, int(Info.STALLED), info)
    x = support.implicit(lambda at, _: equations(at) / sizes, x, abs(x)).reshape(x0.shape)[()]
    return support.outcome(RootResult(x, steps), info, _CAUSES, return_info)


def _sizes(equations: Function, x: Array, floor: Array, tolerance: float) -> tuple[Array, Array]:
    """The size of each equation's terms, and whether it is zero beside that."""
    columns = abs(columns_at(equations, x))
    slopes, values = columns[:-1], columns[-1]
    if len(values) != len(x):
        raise ValueError(f"root: f must give {len(x)} numbers, as x0 has, got {len(values)}")
    terms = np.maximum(abs(x), floor) @ slopes
    bound = np.where(terms < np.inf, (tolerance + SLACK * np.finfo(x.dtype).eps) * terms, 0)
    sizes = np.where(terms + values > 0, terms + values, np.sum(slopes, 0))
    return support.unit(sizes), values <= bound


def _is_rounding(equations: Function, x: Array, newton: Array) -> Array:
    """Whether each value is within the rounding of terms that x does not show, as exp(x) - 1 has.

    Those make it stray from its tangent where its slopes are constant. So would a jump, but that
    lies ahead, and this looks behind.
    """
    here = columns_at(equations, x)

    def strays(found: Array, length: Array) -> tuple[Array, None]:
        step = -length * newton
        change = columns_at(equations, x + step) - here
        is_straight = abs(step) @ abs(change[:-1]) < abs(here[-1]) / 64
        return found | is_straight & (abs(change[-1] - step @ here[:-1]) > abs(here[-1]) / 16), None

    return scan(strays, np.zeros(len(x), bool), np.array([0.3, 2.7, 13.1, 47.9]))[0]


class _Bracket(NamedTuple):
    """Each is x and f(x). The root is between the first two."""

    newest: Array
    opposite: Array
    dropped: Array
    steps: Array


def root_scalar(
    f: Function,
    bracket: Sequence[Array],
    args: Sequence[Any] = (),
    *,
    rtol: float | None = None,
    max_steps: int | None = None,
    return_info: bool = False,
) -> Any:
    """Solve ``f(x, *args) = 0`` within `bracket`, in a fused function, and return ``(x, steps)``.

    It takes Chandrupatla's method, until the bracket's width is below `rtol` of `x`, which by
    default is 4 eps. Outside a fused function, it takes one item.

    Shapes:
        `bracket` is two real numbers, in either order, and `f` gives one.

    Failure:
        `info` is 1 after `max_steps`, which by default is enough for any bracket; 2 if the sign
        changes at a pole or a jump; 3 if `f` is NaN, or an end is not finite; and 4 if `f` has one
        sign at both ends.

    Derivative:
        That of the root, with respect to `args` and what `f` closes over.

    >>> import numpy as np, lanewise as lw
    >>> @lw.fuse(ndim=(0, 0))
    ... def eccentric_anomaly(mean, e):
    ...     return lw.root_scalar(lambda x: x - e * np.sin(x) - mean, (0, 2 * np.pi)).x
    >>> eccentric_anomaly([1.0, 2.0], 0.5).round(6)
    array([1.498701, 2.354243])
    """
    name = "root_scalar"
    if not support.is_traced():
        options = {"rtol": rtol, "max_steps": max_steps, "return_info": return_info}
        return support.on_one_item(root_scalar, f, bracket, {"args": (*args,)}, options)
    max_steps = support.checked_options(name, rtol, max_steps, 5000)
    ends = support.real(name, "bracket", bracket)
    if ends.shape != (2,):
        raise ValueError(f"{name}: bracket must be two numbers, got shape {ends.shape}")
    on_vector, limits = support.on_vectors(name, f, ends[0], args), np.finfo(ends.dtype)
    tolerance = 4 * limits.eps if rtol is None else max(rtol, 2 * limits.eps)

    def value(x: Array) -> Array:
        found = on_vector(x)
        if len(found) != 1:
            raise ValueError(f"{name}: f must give one number, got {len(found)}")
        return found[0]

    def best(now: _Bracket) -> Array:
        return np.where(abs(now.newest[1]) < abs(now.opposite[1]), now.newest, now.opposite)

    def margin(now: _Bracket) -> Array:
        return tolerance / 2 * abs(best(now)[0]) + limits.tiny

    def is_open(now: _Bracket) -> Array:
        (a, fa), (b, fb) = now.newest, now.opposite
        return (np.sign(fa) * np.sign(fb) < 0) & (abs(b - a) > 2 * margin(now))

    def narrowed(now: _Bracket) -> _Bracket:
        (a, fa), (b, fb), (c, fc) = now[:3]
        # The parabola x(f) through the three is used only if it is monotonic between the ends.
        place, rise = (a - b) / (c - b), (fa - fb) / (fc - fb)
        is_smooth = (rise**2 < place) & ((1 - rise) ** 2 < 1 - place)
        towards_b, towards_c = fa / (fb - fa) * (fc / (fb - fc)), fa / (fc - fa) * (fb / (fc - fb))
        x = np.where(is_smooth, a + towards_b * (b - a) + towards_c * (c - a), a / 2 + b / 2)
        x = np.clip(x, np.minimum(a, b) + margin(now), np.maximum(a, b) - margin(now))
        point = np.array([x, value(x)])
        rest = np.where(
            (point[1] > 0) == (fa > 0), [now.opposite, now.newest], [now.newest, now.opposite]
        )
        return _Bracket(point, rest[0], rest[1], now.steps + 1)

    a, b = (np.array([x, value(x)]) for x in ends)
    is_finite = np.all(np.isfinite(ends))
    first = _Bracket(a, b, b, np.int64(0))
    last = while_loop(lambda x: is_finite & is_open(x), narrowed, first, max_steps, fails=False)
    last = stop_gradient(last)
    x, left = best(last)
    # Across a root the slope explains the change of sign, unless that is all rounding.
    width, rise = last.opposite - last.newest
    explained = jvp(value, (x,), (width,))[1] / rise
    is_small = abs(left) <= limits.eps**0.25 * np.minimum(abs(a[1]), abs(b[1]))
    info = first_cause(
        (left == 0, 0),
        (~is_finite | np.isnan(last.newest[1]) | np.isnan(last.opposite[1]), Info.NOT_FINITE),
        (np.sign(a[1]) == np.sign(b[1]), Info.BAD_START),
        (is_open(last), Info.OUT_OF_STEPS),
        (~(is_small | (explained > 1 / SLACK)), Info.STALLED),
    )
    return support.outcome(
        RootResult(implicit_root(value, x), last.steps), info, _CAUSES, return_info
    )
