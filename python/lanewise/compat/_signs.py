"""Keeps the signs of a matrix's factors from depending on the rest of its batch.

The framework chooses other signs than lanewise. So where it must take over, it gets only the
matrices concerned. `own` is its function, from stacks to a sequence of stacks.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import lanewise as lw
from lanewise._errors import LinAlgError
from lanewise._types import Array
from lanewise.compat._fallback import require

Factorisation = Callable[..., Sequence[Array]]

#: As in src/backends/cpu: so many long matrices take lanes, and one of this order may take LAPACK.
_ENOUGH_FOR_LANES, _LANE_SIDE, _LANE_ENTRIES, _LAPACK_ORDER = 8, 64, 8192, 448


def _put(x: Array, chosen: Array, part: Array) -> Array:
    if not isinstance(x, np.ndarray):  # autograd may be keeping it
        return x.index_put((chosen,), part)
    x[chosen] = part
    return x


def replaced(
    results: Sequence[Array], chosen: Array, own: Factorisation, *operands: Array
) -> Sequence[Array]:
    """The results, with the framework's for the chosen matrices."""
    if not chosen.any():
        return results
    require(not chosen.all())
    try:
        theirs = own(*[x[chosen] for x in operands])
    except (RuntimeError, ValueError):  # it raises again for the whole batch, with the right index
        theirs = ()
    require(len(theirs) == len(results))
    return [_put(x, chosen, part) for x, part in zip(results, theirs, strict=True)]


def _unless_failed(
    ours: Factorisation, own: Factorisation, *operands: Array, **flags: Any
) -> Sequence[Array]:
    try:
        return ours(*operands, **flags)
    except LinAlgError:
        *results, info = ours(*operands, **flags, return_info=True)
    return replaced(results, info != 0, own, *operands)


def eigh(own: Factorisation, *pencil: Array, upper: bool) -> Sequence[Array]:
    return _unless_failed(lw.eigh, own, *pencil, upper=upper)


def svd(
    xp: Any, own: Factorisation, a: Array, full_matrices: bool, is_eager: bool = True
) -> Sequence[Array]:
    """Past 64 x 64 lanewise's method depends on the batch, and with it any vector not unique."""
    if is_eager and a.ndim >= 2 and max(a.shape[-2:]) > _LANE_SIDE:
        side, count = min(a.shape[-2:]), math.prod(a.shape[:-2])
        require(side < _LAPACK_ORDER)
        fits = side <= _LANE_SIDE and math.prod(a.shape[-2:]) <= _LANE_ENTRIES
        if fits and not full_matrices and 0 < count < _ENOUGH_FOR_LANES:
            copies = xp.stack([a] * math.ceil(_ENOUGH_FOR_LANES / count))
            return [1 * x[0] for x in svd(xp, own, copies, False)]  # which frees the other copies
    return _unless_failed(lw.svd, own, a, full_matrices=full_matrices)


def qr(own: Callable[[Array], Any], a: Array, mode: Any, may_ask: bool = True) -> Sequence[Array]:
    """With LAPACK's signs. Those that rest on rounding only the framework's own LAPACK can give.

    As for `lanewise.qr`, `own` returns R alone in mode "r". It is called only with `may_ask`.
    """

    def in_sequence(factors: Any) -> Sequence[Array]:
        return (factors,) if mode == "r" else tuple(factors)

    found = in_sequence(lw.qr(a, mode, signs="lapack_or_nan" if may_ask else "lapack"))
    if not may_ask or 0 in a.shape:
        return found
    corner = found[-1][..., 0, 0]
    is_nan = corner != corner
    return replaced(found, is_nan, lambda x: in_sequence(own(x)), a)
