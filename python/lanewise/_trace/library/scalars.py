"""What is written for one number at a time: `math`, `max`, `float`, `np.float32` and their like.

None of these dispatches on its argument, so their calls are redirected while a function is traced.
Each stand-in returns `NotImplemented` to leave a call to the function itself.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise import _core
from lanewise._trace.array import Traced, from_item, implements, traced, varies
from lanewise._trace.library.support import as_array, checked, floating, promoted
from lanewise._trace.promotion import INT64
from lanewise._types import Array

_UFUNCS = {
    name: getattr(np, name)
    for name in """cbrt copysign cos cosh exp exp2 expm1 fabs fmod hypot log log10 log1p log2 sin
    sinh sqrt tan tanh""".split()  # noqa: SIM905
} | {
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sinh", "cosh", "tanh")},
    "degrees": np.degrees,
    "pow": np.power,
    "radians": np.radians,
}

#: In floating point, the operators by which an integer can overflow.
_ESTIMATES: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "lshift": lambda x, n: x * np.exp2(np.minimum(n, 64)),
    "mul": np.multiply,
    "pow": np.power,
    "sub": np.subtract,
}


def _are_reals(*values: Any) -> bool:
    """Whether they are real numbers, of which one at least is traced."""
    if not (varies(values) and all(isinstance(x, (int, float)) or np.ndim(x) == 0 for x in values)):
        return False
    return all(traced(x).dtype.kind != "c" for x in values)


def _float(*values: Any) -> Array:
    if len(values) != 1 or not _are_reals(*values):
        return NotImplemented
    return floating(values[0]).tolist()


def _complex(*values: Any) -> Array:
    if len(values) != 2 or not _are_reals(*values):
        return NotImplemented
    real, imag = promoted(*map(floating, values))
    item = _core.items.complex(real.as_item(), imag.as_item())
    return from_item(item, real.type.complex).tolist()


def _integer(rounding: np.ufunc, *values: Any) -> Array:
    if len(values) != 1 or not _are_reals(*values):
        return NotImplemented
    x: Array = values[0]
    if x.type.is_floating or x.dtype == np.uint64:
        whole = rounding(x) if x.type.is_floating else x
        x = _in_range(whole, np.multiply(x, 1.0))
    return from_item(x.as_item(INT64), INT64).tolist()


def _in_range(x: Array, estimate: Array) -> Array:
    return checked(x, np.less(np.abs(estimate), 2.0**63), "has a Python integer beyond 64 bits")


@implements(operator)
def _operator(name: str, method: Callable[..., Array], *operands: Array) -> Array:
    """Python's booleans count as integers, and its integers never wrap."""
    verb = name.strip("_")
    verb = verb if verb == "rshift" else verb.removeprefix("r")
    if verb not in ("and", "or", "xor"):
        operands = tuple(np.add(x, 0).tolist() if isinstance(x, bool) else x for x in operands)
    found = method(traced(operands[0]), *operands[1:])
    if verb in _ESTIMATES and varies(found) and found.dtype.kind == "i":
        reals = [np.multiply(x, 1.0) for x in operands]
        found = _in_range(found, _ESTIMATES[verb](*reals[:: -1 if name[2] == "r" else 1]))
    return found.tolist() if type(found) is Traced else found


def _math(name: str, *values: Any) -> Array:
    """`math` raises for a NaN that no operand had, and for an infinity from finite operands."""
    if len(values) != _UFUNCS[name].nin or not _are_reals(*values):
        return NotImplemented
    operands = [floating(x) for x in values]
    found = _UFUNCS[name](*operands)
    is_excused = [np.where(np.isnan(found), np.isnan(x), ~np.isfinite(x)) for x in operands]
    ok = functools.reduce(operator.or_, is_excused, np.isfinite(found))
    return checked(found, ok, f"is outside the domain or the range of math.{name}").tolist()


def _extreme(function: Any, beats: Callable[[Any, Any], Any], *values: Any) -> Any:
    """As in Python, the first of equal values wins, and a NaN wins only if it comes first."""
    candidates = list(values[0]) if len(values) == 1 else values
    if not _are_reals(*candidates) or any(isinstance(x, np.bool_) for x in candidates):
        return function(candidates) if len(values) == 1 else NotImplemented
    best = candidates[0]
    for x in candidates[1:]:
        best = as_array(np.where(beats(x, best), x, best))[()]
    return best.tolist() if all(traced(x).is_number for x in candidates) else best


def _convert(dtype: np.dtype[Any], *values: Any) -> Array:
    if len(values) != 1 or not varies(values):
        return NotImplemented
    return np.array(values[0], dtype)[()]


#: By the function that each replaces. They take no keywords.
STAND_INS: dict[Any, Callable[..., Any]] = {
    complex: _complex,
    float: _float,
    int: functools.partial(_integer, np.trunc),
    max: functools.partial(_extreme, max, operator.gt),
    min: functools.partial(_extreme, min, operator.lt),
    **{
        getattr(math, x): functools.partial(_integer, getattr(np, x))
        for x in ("ceil", "floor", "trunc")
    },
    **{getattr(math, x): functools.partial(_math, x) for x in _UFUNCS if hasattr(math, x)},
    **{x.type: functools.partial(_convert, x) for x in map(np.dtype, "?bhilqBHILQefdFD")},
}
