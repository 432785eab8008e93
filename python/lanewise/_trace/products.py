"""The rules of the ufuncs that multiply matrices and vectors."""

from typing import Any

import numpy as np

from lanewise._trace import calls
from lanewise._trace.array import Traced, traced
from lanewise._trace.promotion import Type
from lanewise._trace.ufuncs import MIXED, working


def _matmul(type: Type, a: Traced, b: Traced) -> Any:
    x, y = working(a, type), working(b, type)
    if type.is_floating:
        return calls.call("matmul", (x, y, None), {}, None, False)

    def exactly(x: Any, y: Any) -> list[Traced]:
        terms = x * y if y.ndim == 1 else x[..., None] * y
        return [np.add.reduce(terms, -y.ndim, type.dtype)]

    return calls.unrolled(exactly, (x, y), [min(2, each.ndim) for each in (x, y)])[0]


def _vecdot(type: Type, a: Traced, b: Traced, axis: int = -1, keepdims: bool = False) -> Any:
    x, y = (traced(np.moveaxis(working(each, type), axis, -1)) for each in (a, b))
    if x.ndim == y.ndim == 1:
        found = _matmul(type, x.conj(), y)
    else:
        found = np.add.reduce(x.conj() * y, -1, None if type.is_floating else type.dtype)
    return np.expand_dims(found, axis) if keepdims else found


def _matvec(type: Type, a: Traced, x: Traced) -> Any:
    return _matmul(type, a, x) if x.ndim == 1 else _matmul(type, a, x[..., None])[..., 0]


def _vecmat(type: Type, x: Traced, a: Traced) -> Any:
    return _matvec(type, a.mT, x.conj())


MIXED.update(matmul=_matmul, vecdot=_vecdot, matvec=_matvec, vecmat=_vecmat)
