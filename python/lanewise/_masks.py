"""Refuses masked entries, whose hidden values a conversion would pass off as data."""

import sys
from typing import Any

import numpy as np

_PLAIN = frozenset((int, float, complex, bool, np.float64, np.float32, np.ndarray))
#: NumPy's limit on axes, which also ends the search of a list that holds itself.
_MOST_AXES = 64


def require_unmasked(function: str, argument: str, value: Any) -> None:
    """Looks inside lists too. Until someone has imported `numpy.ma`, nothing has a mask."""
    if type(value) not in _PLAIN and "numpy.ma" in sys.modules and _is_masked(value, _MOST_AXES):
        raise ValueError(
            f"{function}: {argument} has masked entries, and lanewise takes no mask; fill them "
            "first, as with .filled(np.nan), or take .data for the values beneath"
        )


def _is_masked(value: Any, depth: int) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.names is None and np.ma.is_masked(value)
    if not isinstance(value, (list, tuple)) or _PLAIN.issuperset(map(type, value)):
        return False
    return depth > 0 and any(_is_masked(x, depth - 1) for x in value)
