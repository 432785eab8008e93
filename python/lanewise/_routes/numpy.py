"""`numpy.linalg`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise._routes import Route, attempt
from lanewise._types import Array
from lanewise.compat import numpy as ours

SHORTCUT = None


def _offer(function: Callable[..., Any], a: Array, *args: Any, **kwargs: Any) -> Any:
    """NumPy's results have their batch axes in the order in which those of `a` lie in memory."""
    if a.ndim < 4 or a.flags.c_contiguous:
        return attempt(function, a, *args, **kwargs)
    order = np.argsort(-np.abs(a.strides[:-2]), kind="stable")
    if any(np.ndim(x) for x in (*args, *kwargs.values())):  # `b`, or cut-offs along the batch
        is_in_order = (np.diff(order) > 0).all()
        return attempt(function, a, *args, **kwargs) if is_in_order else NotImplemented
    found = attempt(function, a.transpose(*order, -2, -1), *args, **kwargs)

    def restored(x: Array) -> Array:
        return x.transpose(*np.argsort(order), *range(len(order), x.ndim))

    if isinstance(found, tuple):
        return type(found)(*map(restored, found))
    return found if found is NotImplemented else restored(found)


#: The fewest matrices, the fewest entries and the longest side, by name.
_BOUNDS = {
    **dict.fromkeys(["solve", "inv", "cholesky", "det", "slogdet"], (32, 1024, 512)),
    **dict.fromkeys(["eigvalsh", "qr", "svdvals", "pinv", "matrix_rank", "cond"], (8, 0, 256)),
    # NumPy's signs and order are not ours, so these take every batch or none.
    **dict.fromkeys(["eigh", "eig", "eigvals", "svd"], (1, 0, 256)),
    "matrix_power": (64, 1024, 64),
}
ROUTES = [
    Route(getattr(np.linalg, name), functools.partial(_offer, getattr(ours, name)), *bounds)
    for name, bounds in _BOUNDS.items()
    if hasattr(np.linalg, name)
]


def notify(in_force: bool) -> None:
    """NumPy has no setting to follow."""
