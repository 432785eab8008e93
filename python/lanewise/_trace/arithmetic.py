"""The rule of each of NumPy's ufuncs that works entry by entry."""

import math
from typing import Any

import numpy as np

from lanewise import _core
from lanewise._trace import complex_functions, integers, promotion
from lanewise._trace.array import Traced, common_type, from_item, implements, traced
from lanewise._trace.promotion import BOOL, Strength, Type
from lanewise._trace.session import refuse
from lanewise._trace.ufuncs import MIXED, Rule, step, working

#: Integer exponents up to this size are expanded into products.
_SMALL_EXPONENT = 16
_PRIMITIVES = """add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or
    bitwise_xor cbrt conjugate copysign cos cosh divide exp expm1 floor floor_divide hypot
    left_shift log log10 log1p log2 maximum minimum multiply negative remainder rint sign sin sinh
    sqrt subtract tan tanh"""


def _same(x: Any) -> Any:
    return x


def _not(x: Traced) -> Any:
    return step("equal")(x, False)


def _comparison(name: str, is_swapped: bool = False) -> Rule:
    def compare(_type: Type, *operands: Traced) -> Any:
        x, y = reversed(operands) if is_swapped else operands
        if not (x.type.is_floating or y.type.is_floating):
            if x.type.kind == y.type.kind == "b":
                return step(name)(working(x, BOOL), y)
            return integers.compare(name, x, y)
        type = common_type(x, y)
        if any(map(_is_long_integer, (x, y))):
            type = promotion.explicit(np.result_type(x.dtype, y.dtype))
        x, y = working(x, type), working(y, type)
        if type.kind == "c" and name != "equal":
            return complex_functions.compare(name, x, y)
        return step(name)(x, y)

    return compare


def _is_long_integer(x: Traced) -> bool:
    """NumPy compares it with a float32 in float64, and the answer may depend on that."""
    is_variable = not x.is_constant and x.type.strength != Strength.PYTHON
    return is_variable and x.dtype.kind in "iu" and x.dtype.itemsize > 2


def _logical(rule: Rule) -> Rule:
    return lambda _type, *operands: rule(*(working(x, BOOL) for x in operands))


def _power(type: Type, x: Traced, y: Traced) -> Any:
    if not type.is_floating:
        return integers.power(type, x, y)
    base = working(x, type)
    if y.is_constant and y.dtype.kind != "c":
        exponents = np.unique(y.array).tolist() if y.ndim else [y.array.item()]
        if exponents == [2] and type.kind == "f":
            return _square(type, x)
        if len(exponents) == 1:
            return _constant_power(base, exponents[0])
        # The general rule goes through log(x), which has no slope at a complex zero.
        is_small = all(abs(k) <= _SMALL_EXPONENT and k % 1 == 0 for k in exponents)
        if type.kind == "c" and exponents and is_small:
            found: Any = _constant_power(base, exponents[0])
            for k in exponents[1:]:
                found = np.where(y.array == k, _constant_power(base, k), found)
            return found
    return step("power")(base, working(y, type))


def _constant_power(x: Traced, exponent: float) -> Traced:
    return from_item(_core.items.constant_power(x.as_item(), float(exponent)), x.type)


def _square(type: Type, x: Traced) -> Any:
    """``abs(z) ** 2`` is smooth, so it must not be built on the kink of the modulus."""
    if x.modulus_of is not None and x.modulus_of[0] is x.buffer.item and type.is_floating:
        z = x.modulus_of[1]
        parts = (z.real, z.imag) if z.dtype.kind == "c" else (z,)
    else:
        parts = (x,)
    first, *rest = (step("multiply")(y := working(part, type), y) for part in parts)
    return sum(rest, first)


def _logaddexp(x: Any, y: Any, log_of_base: float = 1) -> Any:
    """Each side of the tie is one smooth formula, so the derivatives are right there too."""
    is_less = x < y
    large, small = np.where(is_less, y, x), np.where(is_less, x, y)
    gap = np.where(np.isinf(x) & (x == y), 0, small - large)
    if log_of_base == 1:
        return large + np.log1p(np.exp(gap))
    return large + np.log1p(np.exp(gap * log_of_base)) / log_of_base


def _modf(x: Any) -> tuple[Any, Any]:
    whole = np.trunc(x)
    fraction = np.where(np.signbit(x), -(whole - x), x - whole)
    return np.where(np.isinf(x), np.copysign(0, x), fraction), whole


def _in_own_type(name: str, type: Type, x: Traced) -> Any:
    """For a result that depends on the width of the type, whatever the call's precision."""
    is_widened = type.strength == Strength.WEAK and x.dtype.itemsize < 8
    if is_widened or type.name in ("float16", "bfloat16"):
        refuse(f"take {name} of {x.type.name}", "convert with astype(np.float32) first")
    return working(x, Type(type.name, type.name, type.strength))


def _nextafter(type: Type, x: Traced, y: Traced) -> Any:
    return step("nextafter")(*(_in_own_type("nextafter", type, each) for each in (x, y)))


def _spacing(type: Type, x: Traced) -> Any:
    value = _in_own_type("spacing", type, x)
    return step("nextafter")(value, np.where(value < 0, -math.inf, math.inf)) - value


def _ldexp(type: Type, x: Traced, n: Traced) -> Any:
    """In three factors, since 2**n may be out of range where the product is not."""
    limit = 3 * (1000 if type.is_double else 100)
    found, exponent = working(x, type), np.clip(integers.bits(n), -limit, limit)
    for i in range(3):
        found = found * np.exp2(working(traced((exponent + i) // 3), type))
    return found


def _frexp(type: Type, x: Traced) -> tuple[Any, Any]:
    value = working(x, type)
    is_ordinary = np.isfinite(value) & (value != 0)
    guess = np.where(is_ordinary, np.floor(np.log2(abs(value))) + 1, 0).astype(np.int64)
    size = abs(np.ldexp(value, -guess))  # the logarithm may have rounded across an integer
    exponent = np.where(is_ordinary, guess + (size >= 1) - (size < 0.5), 0)
    return np.ldexp(value, -exponent), exponent


def _clip(x: Any, least: Any, most: Any) -> Any:
    return np.minimum(np.maximum(x, least), most)


_GENERAL: dict[str, Rule] = {name: step(name) for name in _PRIMITIVES.split()} | {
    "absolute": step("abs"),
    "ceil": lambda x: -np.floor(-x),
    "clip": _clip,
    "deg2rad": lambda x: x * (math.pi / 180),
    "degrees": lambda x: x * (180 / math.pi),
    "divmod": lambda x, y: (x // y, x % y),
    "exp2": lambda x: 2**x,
    "fabs": step("abs"),
    "fmax": lambda x, y: np.where(x == x, np.where(y == y, np.maximum(x, y), x), y),
    "fmin": lambda x, y: np.where(x == x, np.where(y == y, np.minimum(x, y), x), y),
    "fmod": lambda x, y: x % np.where(np.signbit(x) == np.signbit(y), y, -y),
    "heaviside": lambda x, y: np.where(x == 0, y, np.maximum(np.sign(x), 0)),
    "isfinite": lambda x: abs(x) < math.inf,
    "isinf": lambda x: abs(x) == math.inf,
    "isnan": lambda x: x != x,
    "logaddexp": _logaddexp,
    "logaddexp2": lambda x, y: _logaddexp(x, y, math.log(2)),
    "modf": _modf,
    "positive": _same,
    "rad2deg": lambda x: x * (180 / math.pi),
    "radians": lambda x: x * (math.pi / 180),
    "reciprocal": lambda x: 1 / x,
    "signbit": lambda x: np.copysign(1, x) < 0,
    "trunc": lambda x: np.copysign(np.floor(abs(x)), x),
}
_EXACT: dict[str, Rule] = dict.fromkeys(("ceil", "conjugate", "floor", "trunc"), _same)
_INTEGER: dict[str, Rule] = {
    **_EXACT,
    "floor_divide": integers.floor_divide,
    "fmod": integers.fmod,
    "gcd": integers.gcd,
    "invert": lambda x: integers.bits(x) ^ -1,
    "lcm": integers.lcm,
    "reciprocal": lambda x: np.where(abs(x) == 1, x, 0),
    "remainder": integers.remainder,
    "right_shift": integers.right_shift,
}
#: By the kind of the operands, the rules that differ from the general ones.
_SPECIAL: dict[str, dict[str, Any]] = {
    "b": {
        **_EXACT,
        "absolute": _same,
        "add": step("maximum"),
        "bitwise_and": step("minimum"),
        "bitwise_or": step("maximum"),
        "bitwise_xor": np.not_equal,
        "invert": _not,
        "multiply": step("minimum"),
    },
    "i": _INTEGER,
    "u": {
        **_INTEGER,
        "absolute": _same,
        "maximum": lambda x, y: np.where(x < y, y, x),
        "minimum": lambda x, y: np.where(x < y, x, y),
        "sign": lambda x: x != 0,
    },
    "f": {"conjugate": _same},
    "c": complex_functions.RULES,
}


def _by_kind(name: str) -> Rule:
    return lambda x, *others: (_SPECIAL[x.type.kind].get(name) or _GENERAL[name])(x, *others)


Traced.ufuncs.update({name: _by_kind(name) for name in (*_GENERAL, *_INTEGER)})
MIXED.update(
    equal=_comparison("equal"),
    not_equal=lambda *arguments: _not(MIXED["equal"](*arguments)),
    less=_comparison("less"),
    less_equal=_comparison("less_equal"),
    greater=_comparison("less", is_swapped=True),
    greater_equal=_comparison("less_equal", is_swapped=True),
    logical_and=_logical(step("minimum")),
    logical_or=_logical(step("maximum")),
    logical_xor=_logical(np.not_equal),
    logical_not=_logical(_not),
    power=_power,
    float_power=_power,
    square=_square,
    nextafter=_nextafter,
    spacing=_spacing,
    ldexp=_ldexp,
    frexp=_frexp,
    bitwise_count=integers.bitwise_count,
)


@implements(np.clip)
def _clip_function(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    found = traced(np.asarray(a)[()] if type(a) in (int, float) else a).copy("K")
    for ufunc, bound in (
        (np.maximum, a_min),
        (np.maximum, min),
        (np.minimum, a_max),
        (np.minimum, max),
    ):
        if type(bound) is int and found.dtype.kind in "iu":  # which may be outside the type's range
            limits = np.iinfo(found.dtype)
            if bound <= limits.min if ufunc is np.maximum else bound >= limits.max:
                continue
        if bound is not None:
            found = ufunc(found, bound)
    if out is None:
        return found
    np.copyto(out, found)
    return out
