"""Plain Gauss-Newton steps, for as long as nothing calls for care.

Most fits need no more, and a step costs a third less than one in a trust region.
"""

from typing import NamedTuple

import numpy as np

from lanewise._loops import while_loop
from lanewise._solvers.linear import Linear, by_normal_equations, columns_at
from lanewise._solvers.support import Function, zeros
from lanewise._solvers.trust_region import Bounds
from lanewise._types import Array


class Progress(NamedTuple):
    x: Array
    #: At x, if it has converged.
    model: Linear
    has_converged: Array
    goes_on: Array
    steps: Array
    #: The next step's end, and the most that ‖r‖ may be there.
    to: Array
    goal: Array
    #: That step's length, by the columns' norms. The one after must be shorter.
    length: Array


def plain_steps(
    residuals: Function, x0: Array, bounds: Bounds, least_gain: float, max_steps: int
) -> Progress:
    n, eps = len(x0), np.finfo(x0.dtype).eps

    def advance(before: Progress) -> Progress:
        model, inverse, is_taken = by_normal_equations(columns_at(residuals, before.to))
        is_taken &= (model.size < before.goal) & np.all(model.norms > before.model.norms / 100)
        c, extent = model.factor[:, -1], model.norms @ abs(before.to)
        gain, step = c @ c, inverse @ c * -model.size
        to, length = before.to + step, np.sqrt(np.sum((model.norms * step) ** 2))
        has_converged = is_taken & (gain <= least_gain)
        goes_on = is_taken & ~has_converged & (length < np.minimum(extent, before.length))
        if bounds:
            goes_on &= np.all((bounds[0] < to) & (to < bounds[1]))
        goal = model.size * (1 - gain / 8) + eps * (model.size + extent)
        x = np.where(is_taken, before.to, before.x)
        return Progress(x, model, has_converged, goes_on, before.steps + 1, to, goal, length)

    zero, vector, factor = (zeros(shape, x0) for shape in ((), n, (n, n + 1)))
    unlimited, model = zero + np.inf, Linear(vector, zero, factor)
    first = Progress(x0, model, np.False_, np.True_, np.int64(-1), x0, unlimited, unlimited)
    return while_loop(lambda x: x.goes_on, advance, first, max_steps + 1, fails=False)  # type: ignore[no-any-return]
