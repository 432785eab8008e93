"""`numpy.linalg`."""

import functools

import numpy as np

from lanewise._routes import Route, attempt
from lanewise.compat import numpy as ours

SHORTCUT = None

#: The fewest matrices, the fewest entries and the longest side, by name.
_BOUNDS = {
    **dict.fromkeys(["solve", "inv", "cholesky", "det", "slogdet"], (32, 1024, 512)),
    **dict.fromkeys(["eigh", "eigvalsh", "qr", "svd", "svdvals", "pinv"], (8, 0, 256)),
    **dict.fromkeys(["matrix_rank", "cond"], (8, 0, 256)),
    "matrix_power": (64, 1024, 64),
}
ROUTES = [
    Route(getattr(np.linalg, name), functools.partial(attempt, getattr(ours, name)), *bounds)
    for name, bounds in _BOUNDS.items()
    if hasattr(np.linalg, name)
]


def notify(in_force: bool) -> None:
    """NumPy has no setting to follow."""
