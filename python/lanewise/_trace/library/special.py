"""`scipy.special`'s ufuncs, which are found by name, so that SciPy need not be imported.

Each formula that `np.where` chooses is smooth across its range, which keeps the derivatives right.
"""

import functools
import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from lanewise._trace.array import Traced, implements
from lanewise._trace.library.support import custom_rule, floating, horner
from lanewise._trace.session import refuse
from lanewise._trace.ufuncs import step
from lanewise._types import Array

_erf, _erfc, _log_gamma = step("erf"), step("erfc"), step("gammaln")
_ROOT_HALF = math.sqrt(0.5)


def _ufunc(name: str) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    def register(rule: Callable[..., Array]) -> Callable[..., Array]:
        def of_reals(*operands: Array) -> Array:
            if any(x.dtype.kind == "c" for x in operands):
                refuse(f"take {name} of a complex value", "apply it outside the fused function")
            return rule(*operands)

        Traced.ufuncs[name] = of_reals
        return rule

    return register


_ufunc("erf")(_erf)
_ufunc("erfc")(_erfc)


@_ufunc("ndtr")
def ndtr(x: Array) -> Array:
    return 0.5 * _erfc(x * -_ROOT_HALF)


@_ufunc("erfcx")
def erfcx(x: Array) -> Array:
    """From 4 on, by Laplace's continued fraction."""
    tail = x
    for k in range(24 if x.type.is_double else 8, 0, -1):
        tail = x + k / 2 / tail
    return np.where(x < 4, np.exp(x * x) * _erfc(x), 1 / math.sqrt(math.pi) / tail)


@_ufunc("log_ndtr")
def log_ndtr(x: Array) -> Array:
    lower_tail = np.log(0.5 * erfcx(x * -_ROOT_HALF)) - 0.5 * x * x
    return np.where(x < -1, lower_tail, np.log1p(-ndtr(-x)))


def _decay(x: Array) -> Array:
    """``exp(-abs(x))``, but smooth on each side of a choice by ``x < 0``."""
    return np.exp(np.where(x < 0, x, -x))


@_ufunc("expit")
def expit(x: Array) -> Array:
    decay = _decay(x)
    return np.where(x < 0, decay, 1) / (1 + decay)


@_ufunc("log_expit")
def log_expit(x: Array) -> Array:
    return np.where(x < 0, x, 0) - np.log1p(_decay(x))


@_ufunc("logit")
def logit(p: Array) -> Array:
    """Near 1/2 the odds would round to 1, while ``2 * p - 1`` is exact."""
    return np.where(abs(p - 0.5) < 0.25, 2 * np.arctanh(2 * p - 1), np.log(p / (1 - p)))


def _times_logarithm(x: Array, y: Array, logarithm: Array) -> Array:
    """Zero times a logarithm that is not finite is zero. Its slope in x is infinite, as sqrt's."""
    is_limit = (x == 0) & ~np.isfinite(logarithm) & ~np.isnan(y)
    return np.where(is_limit, 0 - np.sqrt(x), x * logarithm)


Traced.ufuncs["xlogy"] = lambda x, y: _times_logarithm(x, y, np.log(y))
Traced.ufuncs["xlog1py"] = lambda x, y: _times_logarithm(x, y, np.log1p(y))


@_ufunc("entr")
def entr(x: Array) -> Array:
    return np.where(x < 0, -math.inf, 0 - _times_logarithm(x, x, np.log(x)))


#: From this argument on, so many terms of Stirling's series reach double precision.
_SHIFT, _STIRLING_TERMS = 10, 9


@functools.cache
def _bernoulli(n: int) -> Fraction:
    if n == 0:
        return Fraction(1)
    return -sum((math.comb(n + 1, k) * _bernoulli(k) for k in range(n)), Fraction()) / (n + 1)


def _stirling(divisor: Callable[[int], int], inverse: Array) -> Array:
    """The sum of ``B(n) / divisor(n) * inverse ** (n - 2)`` over even n from 2."""
    orders = range(2, 2 * _STIRLING_TERMS + 1, 2)
    return horner([float(_bernoulli(n) / divisor(n)) for n in orders], inverse * inverse)


def _angle(x: Array) -> Array:
    """``pi * x``, modulo pi without rounding."""
    return math.pi * (x - np.rint(x))


def _log_gamma_by_series(x: Array) -> Array:
    """Up to a constant on each side of 0, where ``gamma(x) gamma(1 - x) = pi / sin(pi x)``."""
    z = np.where(x < 0, 1 - x, x)
    w = z + _SHIFT
    found = w * (np.log(w) - 1) - 0.5 * np.log(w) + _stirling(lambda n: n * (n - 1), 1 / w) / w
    found = found - sum(np.log(z + k) for k in range(_SHIFT))
    return np.where(x < 0, -np.log(abs(np.sin(_angle(x)))) - found, found)


@_ufunc("gammaln")
def gammaln(x: Array) -> Array:
    return np.where(x == -math.inf, x, custom_rule(_log_gamma, _log_gamma_by_series, x))


@_ufunc("gamma")
def gamma(x: Array) -> Array:
    size, below = np.exp(gammaln(x)), np.floor(x)
    found = np.where((x < 0) & (below % 2 == 1), -size, size)
    return np.where(x == below, np.where(x < 0, math.nan, np.copysign(size, x)), found)


@_ufunc("psi")
def digamma(x: Array) -> Array:
    z = np.where(x < 0, 1 - x, x)
    inverse = 1 / (z + _SHIFT)
    found = np.log(z + _SHIFT) - inverse * (0.5 + inverse * _stirling(lambda n: n, inverse))
    found = found - sum(1 / (z + k) for k in reversed(range(_SHIFT)))
    reflected = np.where(x == np.rint(x), math.nan, found - math.pi / np.tan(_angle(x)))
    return np.where(x < 0, reflected, found)


def _bessel(order: int, is_scaled: bool, x: Array) -> Array:
    """I0 or I1, times ``exp(-abs(x))`` if scaled.

    The power series has no cancellation. It is used up to where the smallest term of Hankel's
    expansion, about ``exp(-2 x)``, is below eps.
    """
    limit, near_terms, far_terms = (20, 37, 26) if x.type.is_double else (10, 18, 10)
    # Powers of x / limit keep the coefficients within the range of single precision.
    near = [1 / 2**order]
    for k in range(1, near_terms):
        near.append(near[-1] * (limit / 2) ** 2 / (k * (k + order)))
    far = [1 / math.sqrt(2 * math.pi)]
    for k in range(1, far_terms):
        far.append(far[-1] * ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k * limit))
    size = abs(x)
    series, expansion = horner(near, (x / limit) ** 2), horner(far, limit / size) / np.sqrt(size)
    if order:
        series, expansion = series * x, expansion * np.sign(x)
    if is_scaled:
        return np.where(size < limit, series * np.exp(-size), expansion)
    root = np.exp(size / 2)  # whose square overflows before the result does
    return np.where(size < limit, series, expansion * root * root)


for _order in (0, 1):
    _ufunc(f"i{_order}")(functools.partial(_bessel, _order, False))
    _ufunc(f"i{_order}e")(functools.partial(_bessel, _order, True))


@implements(np.i0)
def i0(x: Array) -> Array:
    return Traced.ufuncs["i0"](floating(x))
