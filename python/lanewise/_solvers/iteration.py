"""Minimises a sum of squares: which steps are taken, and when that ends."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lanewise._derivatives import stop_gradient
from lanewise._loops import while_loop
from lanewise._solvers.linear import Linear, linearised
from lanewise._solvers.support import Function, Info, first_cause, zeros
from lanewise._solvers.trust_region import Bounds, Distance, Step, proposed
from lanewise._types import Array

#: By how much rounding may exceed its estimate.
SLACK = 16
#: The `info` of an item that goes on.
_RUNNING = -1


class State(NamedTuple):
    x: Array
    model: Linear
    #: The trust region is ‖D p‖ ≤ radius, with this diagonal for D.
    scale: Array
    radius: Array
    #: ‖r‖ when the region was last set afresh.
    first_size: Array
    #: The next to try.
    step: Step
    #: The largest ‖J p‖ of a step that may be taken though rounding hides its gain.
    trusted: Array
    #: The rounding of ‖r‖², as a share of it.
    noise: Array
    #: For each parameter, whether the cost's slope changed sign along the last step that was tried.
    has_turned: Array
    steps: Array
    info: Array


def minimised(
    residuals: Function,
    x0: Array,
    bounds: Bounds,
    is_near: Callable[[Array, Distance], Array],
    max_steps: int,
    steps_made: Array = 0,
    reach: float = 0.1,
) -> State:
    """Ends where `is_near` holds, or where rounding hides any gain and the gradient agrees.

    The first step may change x by its own size, or else be `reach` times ‖r‖ in the region's norm.
    """

    eps = np.finfo(x0.dtype).eps

    def advance(before: State) -> State:
        trial = linearised(residuals, before.step.to)
        now, is_stalled = _judged(before, trial, reach)
        step, distance = proposed(now.x, now.model, now.scale, now.radius, bounds, trial.is_finite)
        info = first_cause(
            (~trial.is_finite & (is_stalled | (now.model.size == np.inf)), Info.NOT_FINITE),
            ((now.model.size == 0) | (now.noise * eps > 1) | is_near(now.x, distance), 0),
            (is_stalled, Info.STALLED),
            (now.steps >= max_steps, Info.OUT_OF_STEPS),
            otherwise=_RUNNING,
        )
        return now._replace(step=step, info=info)

    # The first trip steps to x0, from a point where the residuals are infinite.
    n = len(x0)
    zero, vector, factor = (zeros(shape, x0) for shape in ((), n, (n, n + 1)))
    first = State(
        x=x0,
        model=Linear(vector, zero + np.inf, factor),
        scale=vector,
        radius=zero,
        first_size=zero,
        step=Step(x0, zero, zero, zero + 1),
        trusted=zero + np.inf,
        noise=zero,
        has_turned=vector > 0,
        steps=steps_made - np.int64(1),
        info=np.int64(_RUNNING),
    )
    last: State = stop_gradient(
        while_loop(lambda x: x.info == _RUNNING, advance, first, max_steps + 1, fails=False)
    )
    has_arrived = (last.info == int(Info.STALLED)) & _is_stationary(last, x0, bounds)
    return last._replace(info=np.where(has_arrived, 0, last.info))


def _judged(state: State, trial: Linear, reach: float) -> tuple[State, Array]:
    """Takes the step or not, and adapts the region. Also tells whether no step can gain more."""
    step, before, eps = state.step, state.model, np.finfo(state.x.dtype).eps
    expected, shrinkage = abs(step.gain), trial.size / before.size
    # A long step onto a plateau, where a parameter no longer counts, would end the search there.
    is_off = (step.change > 0.01) & np.any(trial.norms < eps**0.5 * shrinkage * before.norms)
    gain = np.where(trial.is_finite & ~is_off, (1 - shrinkage) * (1 + shrinkage), -np.inf)
    is_good = gain > expected / 4
    # Near the end the cost is too coarse to judge by, but steps that shrink are still converging.
    is_hidden = (expected <= state.noise) & (-gain <= state.noise)
    is_trusted = ~is_good & is_hidden & (step.change * before.size < state.trusted)
    is_lost = (trial.size == before.size) & np.all(trial.norms == before.norms)
    is_lost &= np.all(trial.factor[:, -1] == before.factor[:, -1])
    is_taken = (is_trusted | (gain > 1e-4 * expected)) & ~is_lost
    is_stalled = is_lost | (~is_taken & ~(expected > eps**0.75))

    x, model = _chosen(is_taken, (step.to, trial), (state.x, before))
    extent = model.norms @ abs(x)
    # The step that stalls shows any rounding that the parameters' sizes do not explain.
    shown = np.where(is_lost, 2 * step.change, np.fmin(abs(gain - step.gain), eps**0.5))
    noise = 2 * eps * (1 + extent / model.size) + np.where(is_stalled, shown + eps**0.75, 0)

    # A parameter whose column fades keeps its scale, or it would run off. But a scale from far
    # away can be what stalls the search, so after any progress that is tried afresh.
    is_stale = np.any(state.scale > 100 * model.norms) & (model.size < state.first_size / 2)
    is_fresh = (before.size == np.inf) | (is_stalled & is_stale)
    # Nor should a weak parameter start by moving many times its own size.
    cautious = np.fmin(model.size / abs(x), 10 * model.norms)
    radius = np.select(
        [is_fresh, gain > 0.75 * expected, is_good | is_trusted],
        [np.maximum(extent, reach * model.size), 2 * step.length, state.radius],
        np.fmin(state.radius, step.length) / 2,
    )
    found = state._replace(
        x=x,
        model=model,
        scale=np.maximum(model.norms, np.where(is_fresh, cautious, state.scale)),
        radius=radius,
        first_size=np.where(is_fresh, model.size, state.first_size),
        trusted=np.where(is_trusted, 0.9 * step.change * before.size, state.trusted),
        noise=noise,
        has_turned=before.cosines * trial.cosines < 0,
        steps=state.steps + 1,
    )
    return found, is_stalled & ~is_fresh


def _is_stationary(state: State, x0: Array, bounds: Bounds) -> Array:
    """Whether no parameter could gain more by itself than rounding hides."""
    x, model = state.x, state.model
    slopes = abs(model.cosines) * model.norms / model.size
    # A column says nothing of the curvature where it has faded: at a turn, as that of x² at 0, or
    # on the way to an asymptote. There the parameter's own size is the measure.
    is_fading = state.has_turned | (model.cosines * (x - x0) < 0)
    gains = np.fmin(abs(model.cosines), np.where(is_fading, slopes * abs(x), 1)) ** 2
    if bounds:
        gains = np.fmin(gains, slopes * np.where(model.cosines > 0, x - bounds[0], bounds[1] - x))
    return np.all(gains <= SLACK * state.noise)


def _chosen(condition: Array, yes: Any, no: Any) -> Any:
    if not isinstance(yes, tuple):
        return np.where(condition, yes, no)
    parts = [_chosen(condition, *pair) for pair in zip(yes, no, strict=True)]
    return getattr(type(yes), "_make", tuple)(parts)
