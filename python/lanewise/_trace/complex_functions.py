"""The rules of ufuncs on complex values that have no primitive.

The inverse functions follow Kahan's "Branch cuts for complex elementary functions". They work on
the parts, so that the sign of a zero picks the side of a cut.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise import _core
from lanewise._trace.array import from_item


def _join(real: Any, imag: Any) -> Any:
    return from_item(_core.items.complex(real.as_item(), imag.as_item()), real.type.complex)


def _by_parts(function: Callable[[Any], Any], z: Any) -> Any:
    return _join(function(z.real), function(z.imag))


def _swapped(z: Any) -> Any:
    """i conj(z), which turns a circular function into its hyperbolic one."""
    return _join(z.imag, z.real)


def _roots(z: Any) -> tuple[Any, Any]:
    """Of 1 - z and 1 + z."""
    return np.sqrt(_join(1 - z.real, -z.imag)), np.sqrt(_join(1 + z.real, z.imag))


def _arcsin(z: Any) -> Any:
    a, b = _roots(z)
    real = np.arctan2(z.real, a.real * b.real - a.imag * b.imag)
    return _join(real, np.arcsinh(a.real * b.imag - a.imag * b.real))


def _arccos(z: Any) -> Any:
    a, b = _roots(z)
    return _join(2 * np.arctan2(a.real, b.real), np.arcsinh(b.real * a.imag - b.imag * a.real))


def _arccosh(z: Any) -> Any:
    a, b = np.sqrt(_join(z.real - 1, z.imag)), np.sqrt(_join(z.real + 1, z.imag))
    return _join(np.arcsinh(a.real * b.real + a.imag * b.imag), 2 * np.arctan2(a.imag, b.real))


def _arctanh(z: Any) -> Any:
    """The real part is odd in x, and has no cancellation for a positive x."""
    x, y = z.real, z.imag
    is_negative = np.signbit(x)
    size = np.where(is_negative, -x, x)
    distance = np.hypot(1 - size, y)
    ratio = 4 * (size / distance) / distance
    near_pole = 2 * (np.log(np.hypot(1 + size, y)) - np.log(distance))
    real = np.where(distance < 0.5, near_pole, np.log1p(ratio)) / 4
    imag = np.arctan2(y, ((1 - x) * (1 + x) - y * y) / 2) / 2
    imag = np.where(np.isinf(y), np.copysign(math.pi / 2, y), imag)
    return _join(np.where(is_negative, -real, real), imag)


def _log1p(z: Any) -> Any:
    x, y = z.real, z.imag
    small, large = np.log1p(x * (2 + x) + y * y) / 2, np.log(np.hypot(1 + x, y))
    return _join(np.where(abs(z) < 0.5, small, large), np.arctan2(y, 1 + x))


def _expm1(z: Any) -> Any:
    x, y = z.real, z.imag
    return _join(np.expm1(x) * np.cos(y) - 2 * np.sin(y / 2) ** 2, np.exp(x) * np.sin(y))


def compare(name: str, x: Any, y: Any) -> Any:
    """NumPy's order: by real parts, and then by imaginary ones. `name` is that of a ufunc."""
    has_nan = np.isnan(x.imag) | np.isnan(y.imag)
    tie = (x.real == y.real) & getattr(np, name)(x.imag, y.imag)
    return ((x.real < y.real) & ~has_nan) | tie


RULES: dict[str, Callable[..., Any]] = {
    "arcsin": _arcsin,
    "arccos": _arccos,
    "arctan": lambda z: _swapped(_arctanh(_swapped(z))),
    "arcsinh": lambda z: _swapped(_arcsin(_swapped(z))),
    "arccosh": _arccosh,
    "arctanh": _arctanh,
    "log1p": _log1p,
    "expm1": _expm1,
    "log2": lambda z: _by_parts(lambda x: x / math.log(2), np.log(z)),
    "log10": lambda z: _by_parts(lambda x: x / math.log(10), np.log(z)),
    "rint": lambda z: _by_parts(np.rint, z),
    "isinf": lambda z: np.isinf(z.real) | np.isinf(z.imag),
    "isfinite": lambda z: np.isfinite(z.real) & np.isfinite(z.imag),
    "maximum": lambda x, y: np.where(np.isnan(x) | (x >= y), x, y),
    "minimum": lambda x, y: np.where(np.isnan(x) | (x <= y), x, y),
}
