"""The rules of ufuncs on integers. Every width is held as int64, and uint64 by its bits."""

from typing import Any

import numpy as np

from lanewise import _core
from lanewise._trace import session
from lanewise._trace.array import Traced, from_item, traced
from lanewise._trace.promotion import INT64, Type
from lanewise._trace.ufuncs import step, working

_LEAST, _MOST = -(2**63), 2**63 - 1


def bits(x: Traced) -> Any:
    return working(x, INT64)


def _is_unsigned(x: Traced) -> bool:
    """Narrower unsigned integers fit int64, and need no care."""
    return x.type.name == "uint64"


def ordered(x: Traced) -> Any:
    """An int64 with the same order: flipping the top bit moves uint64's range onto int64's."""
    return bits(x) ^ _LEAST if _is_unsigned(x) else bits(x)


def compare(name: str, x: Traced, y: Traced) -> Any:
    """Exact between any two types. `name` is "less", "less_equal" or "equal"."""
    if _is_unsigned(x) == _is_unsigned(y):
        return step(name)(ordered(x), ordered(y))
    # With its top bit set, either operand is outside the range of the other.
    a, b = bits(x), bits(y)
    return np.where((a | b) < 0, name != "equal" and _is_unsigned(y), step(name)(a, b))


def _halved(x: Traced) -> Any:
    return (bits(x) >> 1) & _MOST


def right_shift(x: Traced, y: Traced) -> Any:
    if not _is_unsigned(x):
        return step("right_shift")(x, y)
    return np.where(y == 0, bits(x), _halved(x) >> (bits(y) - 1))


def floor_divide(x: Any, y: Any) -> Any:
    if not _is_unsigned(x):
        return step("floor_divide")(x, y)
    # Twice the quotient of half of x is short by at most one.
    guess = np.where(bits(y) < 0, 0, (_halved(x) // bits(y)) << 1).astype(np.uint64)
    return np.where(y == 0, y, guess + (x - guess * y >= y))


def remainder(x: Any, y: Any) -> Any:
    if not _is_unsigned(x):
        return step("remainder")(x, y)
    return np.where(y == 0, y, x - x // y * y)


def fmod(x: Any, y: Any) -> Any:
    rest = x % y
    return np.where((rest != 0) & ((x < 0) != (y < 0)), rest - y, rest)


def gcd(x: Any, y: Any) -> Any:
    """Euclid's algorithm, which takes longest on Fibonacci's numbers: 1.45 rounds to a bit."""
    for _ in range(12 * x.dtype.itemsize + 2):
        x, y = np.where(y == 0, x, y), x % y
    return abs(x)


def lcm(x: Any, y: Any) -> Any:
    return abs(x // gcd(x, y)) * abs(y)


def power(type: Type, x: Traced, y: Traced) -> Any:
    """By squaring, once for each bit that the exponent may have."""
    base, exponent = working(x, type), working(y, type)
    count = int(y.array.max(initial=0)).bit_length() if y.is_constant else 8 * y.dtype.itemsize
    found: Any = None
    for bit in range(count):
        if not (y.is_constant and y.is_scalar):
            factor = np.where((exponent >> bit) & 1, base, 1)
        elif int(y) >> bit & 1:
            factor = base
        else:
            factor = None
        if factor is not None:
            found = factor if found is None else found * factor
        base = base * base
    found = working(traced(1), type) if found is None else found
    if y.is_constant or y.dtype.kind != "i":
        return found
    cause, place = "raises an integer to a negative power", session.users_line()
    return from_item(_core.items.require(found.as_item(), (y >= 0).as_item(), cause, place), type)


def bitwise_count(_type: Type, x: Traced) -> Any:
    """Adds neighbouring fields of 1, 2, 4, ... bits."""
    count = abs(bits(x)) if x.dtype.kind == "i" else bits(x)
    for width in (1, 2, 4, 8, 16, 32):
        low_fields = (2**64 - 1) // (2**width + 1)
        count = (count & low_fields) + ((count >> width) & low_fields)
    return count
