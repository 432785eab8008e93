"""NumPy's ufuncs and functions on traced values."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise import _core
from lanewise._cholesky import cholesky
from lanewise._det import det, slogdet
from lanewise._fuse.traced import Traced, traced
from lanewise._matmul import matmul, matvec
from lanewise._orthogonal import svdvals
from lanewise._solve import inv, solve

Function = Callable[..., Any]
_items = _core.items


def _step(name: str, is_truth: bool | None = False) -> Callable[..., Traced]:
    """The function of item.h. With None, it gives booleans if it is given only those."""
    function = getattr(_items, name)

    def apply(*operands: Any) -> Traced:
        values = [traced(x) for x in operands]
        truth = all(x.is_truth for x in values) if is_truth is None else is_truth
        return Traced(function(*[x.item for x in values]), truth)

    return apply


def _truth(x: Any) -> Traced:
    value = traced(x)
    return value if value.is_truth else _not(_equal(value, 0))


def _not(x: Any) -> Traced:
    return _equal(x, 0)


def _add(x: Any, y: Any) -> Traced:
    a, b = traced(x), traced(y)
    return _maximum(a, b) if a.is_truth and b.is_truth else Traced(_items.add(a.item, b.item))


def _power(x: Any, y: Any) -> Traced:
    if isinstance(y, (int, float, np.integer, np.floating)):
        return Traced(_items.constant_power(traced(x).item, float(y)))
    return _step("power")(x, y)


def _on_truths(function: Function) -> Function:
    def apply(*operands: Any) -> Any:
        if not all(traced(x).is_truth for x in operands):
            raise TypeError("a fused function takes &, |, ^ and ~ of comparisons alone")
        return function(*operands)

    return apply


def _is_infinite(x: Traced) -> Traced:
    found = _equal(abs(x.real), math.inf)
    return found | _equal(abs(x.imag), math.inf) if x.dtype.kind == "c" else found


def _log_of_sum(x: Any, y: Any) -> Any:
    """Equal infinities have no difference. The mean keeps the derivative right on a tie."""
    gap = _where(_equal(x, y), 0, abs(traced(x) - y))
    return _maximum(x, y) + np.log1p(np.exp(-gap))


def _where(condition: Any, x: Any, y: Any, /) -> Traced:
    a, b = traced(x), traced(y)
    return Traced(_items.where(traced(condition).item, a.item, b.item), a.is_truth and b.is_truth)


_equal, _less, _less_equal = (_step(name, True) for name in ("equal", "less", "less_equal"))
_minimum, _maximum, _floor = _step("minimum", None), _step("maximum", None), _step("floor")
_AS_THEY_ARE = """negative sign sqrt cbrt exp expm1 log log2 log10 log1p sin cos tan arcsin
    arccos arctan sinh cosh tanh arcsinh arccosh arctanh floor rint subtract divide remainder
    arctan2 hypot copysign"""
_LOGIC: dict[str, Function] = {
    "and": lambda x, y: _minimum(_truth(x), _truth(y)),
    "or": lambda x, y: _maximum(_truth(x), _truth(y)),
    "xor": lambda x, y: _not(_equal(_truth(x), _truth(y))),
}

Traced.ufuncs.update(
    {name: _step(name) for name in _AS_THEY_ARE.split()},
    **{f"logical_{name}": function for name, function in _LOGIC.items()},
    **{f"bitwise_{name}": _on_truths(function) for name, function in _LOGIC.items()},
    logical_not=_not,
    invert=_on_truths(_not),
    add=_add,
    multiply=_step("multiply", None),
    matmul=matmul,
    matvec=matvec,
    power=_power,
    float_power=_power,
    floor_divide=lambda x, y: np.rint((x - np.remainder(x, y)) / y),
    absolute=_step("abs", None),
    fabs=_step("abs"),
    conjugate=_step("conjugate", None),
    positive=traced,
    square=lambda x: x * x,
    reciprocal=lambda x: 1 / x,
    exp2=lambda x: _power(2, x),
    logaddexp=_log_of_sum,
    ceil=lambda x: -_floor(-x),
    trunc=lambda x: np.copysign(_floor(abs(x)), x),
    deg2rad=lambda x: x * (math.pi / 180),
    radians=lambda x: x * (math.pi / 180),
    rad2deg=lambda x: x * (180 / math.pi),
    degrees=lambda x: x * (180 / math.pi),
    minimum=_minimum,
    maximum=_maximum,
    fmin=lambda x, y: _where(_equal(x, x), _where(_equal(y, y), _minimum(x, y), x), y),
    fmax=lambda x, y: _where(_equal(x, x), _where(_equal(y, y), _maximum(x, y), x), y),
    equal=_equal,
    not_equal=lambda x, y: _not(_equal(x, y)),
    less=_less,
    less_equal=_less_equal,
    greater=lambda x, y: _less(y, x),
    greater_equal=lambda x, y: _less_equal(y, x),
    isnan=lambda x: _not(_equal(x, x)),
    isinf=_is_infinite,
    isfinite=lambda x: _equal(x * 0, 0),
)


def _axis(axis: Any, x: Traced) -> int | None:
    """None for all."""
    if not isinstance(axis, (tuple, list)):
        return None if axis is None else operator.index(axis)
    if sorted(i % 2 for i in axis) == [0, 1] and x.ndim == 2 and all(-2 <= i < 2 for i in axis):
        return None
    if len(axis) != 1:
        raise ValueError(f"an item of shape {x.shape} has no axes {axis}")
    return operator.index(axis[0])


def _reduction(name: str, keeps_truth: bool = False) -> Function:
    def reduce(a: Any, axis: Any = None, *, keepdims: bool = False) -> Traced:
        x = traced(a)
        along = _axis(axis, x)
        found = Traced(getattr(_items, name)(x.item, along), keeps_truth and x.is_truth)
        kept = (1 if along is None or i == along % x.ndim else n for i, n in enumerate(x.shape))
        return found.reshape([*kept]) if keepdims else found

    return reduce


_sum, _max, _min = _reduction("sum"), _reduction("max", True), _reduction("min", True)


def _mean(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    along = _axis(axis, a)
    return _sum(a, axis, keepdims=keepdims) / (a.size if along is None else a.shape[along])


def _norm(x: Traced, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    is_matrix = x.ndim == 2 and _axis(axis, x) is None
    if ord in (None, "fro" if is_matrix else 2):
        return _reduction("norm")(x, axis, keepdims=keepdims)
    if not is_matrix:
        if abs(ord) == math.inf:
            return (_max if ord > 0 else _min)(abs(x), axis, keepdims=keepdims)
        if ord == 0:
            return _sum(x != 0, axis, keepdims=keepdims)
        return _sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)
    a = x.T if axis is not None and axis[0] % 2 else x
    if ord == "nuc":
        found = svdvals(a).sum()
    elif not isinstance(ord, str) and abs(ord) in (1, 2, math.inf):
        sizes = svdvals(a) if abs(ord) == 2 else abs(a).sum(0 if abs(ord) == 1 else 1)
        found = sizes.max() if ord > 0 else sizes.min()
    else:
        raise ValueError(f"norm: a matrix has no norm of order {ord!r}")
    return found.reshape(1, 1) if keepdims else found


def _joined(name: str) -> Function:
    def join(arrays: Sequence[Any], axis: int | None = 0) -> Traced:
        parts = [traced(x) if axis is not None else traced(x).reshape(-1) for x in arrays]
        found = getattr(_items, name)([x.item for x in parts], axis or 0)
        return Traced(found, all(x.is_truth for x in parts))

    return join


_concatenate = _joined("concatenate")


def _at_least(rank: int, x: Any) -> Traced:
    value = traced(x)
    return value.reshape((1,) * (rank - value.ndim) + value.shape)


def _block(arrays: Sequence[Any]) -> Any:
    if not isinstance(arrays[0], list):
        parts = [traced(x) for x in arrays]
        return _concatenate([_at_least(max(1, *(x.ndim for x in parts)), x) for x in parts], -1)
    return _concatenate([_concatenate([_at_least(2, x) for x in row], 1) for row in arrays])


def _with_offset(name: str) -> Function:
    return lambda a, k=0: a.like(getattr(_items, name)(a.item, operator.index(k)))


def _diagonal(a: Traced, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return _with_offset("diagonal")(_transpose(a, (axis1, axis2)) if a.ndim == 2 else a, offset)


def _transpose(a: Traced, axes: Sequence[int] | None = None) -> Traced:
    order = np.transpose(np.empty((2, 3)[: a.ndim]), axes).shape  # which checks the axes
    return a.T if order == (3, 2) else a


def _reshaped_as(function: Function) -> Function:
    """For one of NumPy's that only adds or drops axes of length 1."""
    return lambda a, *args, **kwargs: a.reshape(
        function(np.broadcast_to(0, a.shape), *args, **kwargs).shape
    )


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    least, most = a_min if min is None else min, a_max if max is None else max
    a = a if least is None else _maximum(a, least)
    return a if most is None else _minimum(a, most)


def _dot(a: Any, b: Any) -> Any:
    x, y = traced(a), traced(b)
    return matmul(x, y) if x.ndim and y.ndim else x * y


def _filled(value: float) -> Function:
    return lambda a: traced(np.full(a.shape, value, a.dtype))


def _cross(a: Any, b: Any, *, axis: int = -1) -> Traced:
    x, y = traced(a), traced(b)
    return _step("cross")(x.T, y.T).T if axis in (0, -2) else _step("cross")(x, y)


Traced.functions.update(
    {
        np.where: _where,
        np.clip: _clip,
        np.real: lambda val: val.real,
        np.imag: lambda val: val.imag,
        np.angle: lambda z: np.arctan2(z.imag, z.real),
        np.copy: lambda a: a,
        np.shape: lambda a: a.shape,
        np.ndim: lambda a: a.ndim,
        np.size: lambda a: a.size,
        np.zeros_like: _filled(0),
        np.ones_like: _filled(1),
        np.sum: _sum,
        np.prod: _reduction("prod"),
        np.mean: _mean,
        np.max: _max,
        np.amax: _max,
        np.min: _min,
        np.amin: _min,
        np.any: lambda a, axis=None, *, keepdims=False: (
            _sum(_truth(a), axis, keepdims=keepdims) > 0
        ),
        np.all: lambda a, axis=None, *, keepdims=False: _sum(_not(a), axis, keepdims=keepdims) == 0,
        np.reshape: lambda a, shape: a.reshape(shape),
        np.ravel: lambda a: a.reshape(-1),
        np.squeeze: _reshaped_as(np.squeeze),
        np.expand_dims: _reshaped_as(np.expand_dims),
        np.broadcast_to: lambda array, shape: array.like(
            array.item.broadcast_to(np.broadcast_shapes(shape))
        ),
        np.transpose: _transpose,
        np.swapaxes: lambda a, axis1, axis2: (
            a.T if np.empty((2, 3)[: a.ndim]).swapaxes(axis1, axis2).shape == (3, 2) else a
        ),
        np.stack: _joined("stack"),
        np.concatenate: _concatenate,
        np.vstack: lambda tup: _concatenate([_at_least(2, x) for x in tup]),
        np.hstack: lambda tup: _concatenate([_at_least(1, x) for x in tup], -1),
        np.block: _block,
        np.diagonal: _diagonal,
        np.trace: lambda a, offset=0, axis1=0, axis2=1: _sum(_diagonal(a, offset, axis1, axis2)),
        np.diag: _with_offset("diag"),
        np.tril: _with_offset("tril"),
        np.triu: _with_offset("triu"),
        np.dot: _dot,
        np.vdot: lambda a, b: matmul(traced(a).conj().reshape(-1), traced(b).reshape(-1)),
        np.outer: _step("outer"),
        np.cross: _cross,
        np.linalg.norm: _norm,
        np.linalg.solve: solve,
        np.linalg.inv: inv,
        np.linalg.det: det,
        np.linalg.slogdet: slogdet,
        np.linalg.cholesky: cholesky,
    }
)
