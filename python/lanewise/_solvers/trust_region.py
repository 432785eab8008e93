"""One step of Moré's form of the Levenberg-Marquardt method, within bounds.

A step p is found as z = D p / ‖r‖, where D follows the norms of the Jacobian's columns. In those
terms the residuals' model is ‖A z + c‖, and nothing has units.
"""

from typing import Any, NamedTuple

import numpy as np

from lanewise._loops import while_loop
from lanewise._solvers.linear import Linear, inverted, solved, triangularised
from lanewise._solvers.support import zeros
from lanewise._types import Array

#: Lower and upper, or None.
Bounds = tuple[Array, Array] | None


class Step(NamedTuple):
    to: Array
    #: ‖D p‖
    length: Array
    #: ‖J p‖ / ‖r‖
    change: Array
    #: The share of ‖r‖² that the model expects it to remove.
    gain: Array


class Distance(NamedTuple):
    """From a stationary point: the step that no trust region would shorten, and its gain."""

    step: Array
    gain: Array


def proposed(
    x: Array, model: Linear, scale: Array, radius: Array, bounds: Bounds, may_land: Array
) -> tuple[Step, Distance]:
    """The best step for which ‖D p‖ is about `radius` at most."""
    reciprocal = 1 / np.where(scale == 0, 1, scale)
    unit = model.size * reciprocal
    a, c = np.triu(model.factor[:, :-1] * (model.norms * reciprocal)), model.factor[:, -1]
    system, room = np.column_stack([a, c]), None
    if bounds:
        # Coleman and Li's barrier slows a parameter as it nears the bound that it is driven to.
        gradient, room = c @ a, ((x - bounds[0]) / unit, (bounds[1] - x) / unit)
        ahead = np.where(gradient > 0, *room)
        system, newton = _with_barrier(system, _quotient(abs(gradient), ahead), gradient)
    else:
        newton = -solved(system)
    gain = system[:, -1] @ system[:, -1]
    to = x + unit * _shortened(system, newton, radius / model.size, room)
    if bounds:  # it stops short, since a model is often singular on its bound
        (lower, upper), rest = bounds, np.minimum(np.sqrt(gain), 0.01)
        to = np.where(to < lower, lower + rest * (x - lower), to)
        to = np.where(to > upper, upper - rest * (upper - x), to)
        lands = may_land & (abs(gradient) * ahead < np.finfo(x.dtype).eps) & (ahead < abs(gradient))
        to = np.where(lands, np.where(gradient > 0, lower, upper), to)
    z = (to - x) * scale * (1 / model.size)
    moved = a @ z
    step = Step(to, np.sqrt(z @ z) * model.size, np.sqrt(moved @ moved), -moved @ (2 * c + moved))
    return step, Distance(newton * unit, gain)


def _with_barrier(system: Array, barrier: Array, gradient: Array) -> tuple[Array, Array]:
    """The damped system and its step. A parameter that the others draw off its bound is freed."""

    def free(carry: Any) -> Any:
        triangle = _damped(system, carry[0])
        z = -solved(triangle)
        is_drawn = (carry[0] > 0) & (z * np.sign(gradient) > 0)
        return np.where(is_drawn, 0, carry[0]), np.any(is_drawn), triangle, z

    first = barrier, np.True_, system, gradient
    return while_loop(lambda carry: carry[1], free, first, 4, fails=False)[2:]  # type: ignore[no-any-return]


def _shortened(system: Array, newton: Array, radius: Array, room: Bounds) -> Array:
    """Adds damping until the step is within the radius and the room."""
    gradient = system[:, -1] @ system[:, :-1]

    def overshoot(z: Array) -> Array:
        return _quotient(abs(z), np.where(z < 0, *room)) if room else 0

    def is_long(z: Array) -> Array:
        return ~(z @ z <= (1.1 * radius) ** 2)

    def damp(carry: Any) -> Any:
        triangle = _damped(system, carry[1])
        inverse = inverted(triangle[:, :-1])
        z = -inverse @ triangle[:, -1]
        # Newton's method for 1 / ‖z‖, which is nearly linear in a damping that all share.
        length, enough = np.sqrt(z @ z), np.sqrt(gradient @ gradient) / radius
        bend = z / length @ inverse
        shared = (length / radius - 1) / (bend @ bend)
        shared = np.where((shared > 0) & (shared < enough), shared, enough)
        # A damping d of its own divides an entry by 1 + d (AᵀA)⁻¹ᵢᵢ.
        own = _quotient(overshoot(z) / 0.9 - 1, np.sum(inverse * inverse, 1))
        return z, carry[1] + np.where(is_long(z), shared, np.where(overshoot(z) > 1, own, 0))

    def is_outside(carry: Any) -> Array:
        return is_long(carry[0]) | np.any(overshoot(carry[0]) > 1.1)

    return while_loop(is_outside, damp, (newton, zeros(len(newton), newton)), 9, fails=False)[0]


def _quotient(x: Array, y: Array) -> Array:
    """It is 0 for 0 / 0, and at most a damping that holds a parameter still."""
    return np.where(x == 0, 0, np.minimum(x / y, np.finfo(y.dtype).eps ** -2.0))


def _damped(system: Array, damping: Array) -> Array:
    """The triangle of ‖A z + c‖² + Σ damping z²."""
    below = np.where(np.eye(*system.shape) > 0, np.sqrt(damping)[:, None], 0)
    return triangularised(np.concatenate([system, below]).T)
