"""The operands that the drop-in for SciPy takes."""

import numpy as np

from lanewise._trace.array import Traced
from lanewise._trace.library.support import checked, floating
from lanewise._types import Array
from lanewise.compat._fallback import require

_TYPES = frozenset((np.ndarray, list, tuple, Traced))


def take(check_finite: bool, *operands: Array) -> list[Array]:
    """Refuses subclasses, empty arrays, and the small types that SciPy promotes in its own ways."""
    require(_TYPES.issuperset(map(type, operands)))
    arrays: list[Array] = [np.asarray(x) for x in operands]
    require(arrays[0].ndim >= 2)
    for x in arrays:
        if type(x) is Traced:
            return _take_traced(check_finite, arrays)
        require(x.size > 0 and (x.dtype.char in "fdFD" or (x.dtype.kind == "i" and x.itemsize > 2)))
        require(not check_finite or bool(np.isfinite(x).all()))
    return arrays


def _take_traced(check_finite: bool, arrays: list[Array]) -> list[Array]:
    cause = "holds NaN or infinity, which check_finite refuses"
    return [checked(x, not check_finite or np.isfinite(x), cause) for x in map(floating, arrays)]
