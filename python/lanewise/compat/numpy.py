"""`numpy.linalg` on lanewise. As in NumPy, single precision is solved in double.

>>> from lanewise.compat import numpy as linalg
>>> linalg.solve([[2, 0], [0, 4]], [2, 2]), float(linalg.norm([3, 4]))
(array([1. , 0.5]), 5.0)
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import lanewise as lw
from lanewise._types import Array
from lanewise.compat._fallback import is_upper, own_attribute, require, stands_for

__all__ = np.linalg.__all__

_stands_for = functools.partial(stands_for, on_failure=lambda error: error)
_SlogdetResult: Any = type(np.linalg.slogdet(np.eye(1)))
_EighResult: Any = type(np.linalg.eigh(np.eye(1)))


def __getattr__(name: str) -> Any:
    return own_attribute(np.linalg, name)


def _in_double(
    *operands: Array, keeps_subclass: bool = True
) -> tuple[list[Array], Callable[[Array], Array]]:
    """The operands widened, and a function that gives a result the type that NumPy would."""
    override = np.ndarray.__array_function__
    require(all(getattr(type(x), "__array_function__", override) is override for x in operands))
    arrays = [np.asarray(x) for x in operands]
    require(all(x.dtype.kind in "biu" or x.dtype.char in "fdFD" for x in arrays))
    wide = "D" if any(x.dtype.kind == "c" for x in arrays) else "d"
    is_single = all(x.dtype.char in "fF" for x in arrays)
    wrap = getattr(operands[-1], "__array_wrap__", None) if keeps_subclass else None

    def finish(result: Array) -> Array:
        if is_single:
            result = result.astype("F" if result.dtype.kind == "c" else "f")
        return wrap(result) if wrap else result if result.ndim else result[()]

    return [x.astype(wide, copy=False) for x in arrays], finish


@_stands_for(np.linalg.solve)
def solve(a: Array, b: Array) -> Array:
    """As `numpy.linalg.solve` of NumPy 2: `b` is a vector only if it is 1-D."""
    wide, finish = _in_double(a, b)
    return finish(lw.solve(*wide))


@_stands_for(np.linalg.inv)
def inv(a: Array) -> Array:
    wide, finish = _in_double(a)
    return finish(lw.inv(*wide))


@_stands_for(np.linalg.cholesky)
def cholesky(a: Array, /, *, upper: bool = False) -> Array:
    wide, finish = _in_double(a)
    return finish(lw.cholesky(*wide, upper=upper))


@_stands_for(np.linalg.det)
def det(a: Array) -> Array:
    wide, finish = _in_double(a, keeps_subclass=False)
    return finish(lw.det(*wide))


@_stands_for(np.linalg.slogdet)
def slogdet(a: Array) -> Any:
    wide, finish = _in_double(a, keeps_subclass=False)
    return _SlogdetResult(*map(finish, lw.slogdet(*wide)))


@_stands_for(np.matmul)
def matmul(x1: Array, x2: Array, /) -> Array:
    require(all(type(x) is np.ndarray and x.dtype.kind in "fc" for x in (x1, x2)))
    product = lw.matmul(x1, x2)
    return product if product.ndim else product[()]


@stands_for(np.linalg.eigh)
def eigh(a: Array, UPLO: str = "L") -> Any:
    wide, finish = _in_double(a)
    return _EighResult(*map(finish, lw.eigh(*wide, upper=is_upper(UPLO))))


@stands_for(np.linalg.eigvalsh)
def eigvalsh(a: Array, UPLO: str = "L") -> Array:
    wide, finish = _in_double(a, keeps_subclass=False)
    return finish(lw.eigvalsh(*wide, upper=is_upper(UPLO)))
