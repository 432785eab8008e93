"""Print src/small/elementary/coefficients.h, for clang-format to lay out."""

from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp

mp.mp.dps = 70
Function = Callable[[mp.mpf], mp.mpf]


class Fit(NamedTuple):
    """A polynomial P for which head + factor P(variable) is near the function, on an interval."""

    formula: str
    terms: tuple[int, int]  # in float and in double
    interval: tuple[float, float]
    parts: Callable[[mp.mpf], tuple[mp.mpf, mp.mpf, mp.mpf, mp.mpf]]  # those four, function first


def fitted(fit: Fit, terms: int, bits: int) -> tuple[list[mp.mpf], mp.mpf]:
    """The coefficients, lowest first, and their worst relative error.

    Least squares at Chebyshev's nodes is nearly minimax. Rounding each coefficient during the back
    substitution lets the later ones make up for it (Babai's nearest plane).
    """
    (low, high), nodes = map(mp.mpf, fit.interval), 6 * terms
    rows, right = [], []
    for k in range(nodes):
        x = low + (high - low) * mp.sinpi(mp.mpf(2 * k + 1) / (4 * nodes)) ** 2
        value, head, factor, variable = fit.parts(x)
        rows.append([factor * variable**j / value for j in reversed(range(terms))])
        right.append(1 - head / value)
    a, b = mp.matrix(rows), mp.matrix(right)
    q, r = mp.qr(a, mode="skinny")
    projected, c = q.T * b, mp.zeros(terms, 1)
    for j in reversed(range(terms)):
        c[j] = mp.fadd((projected[j] - mp.fdot(r[j, :], c)) / r[j, j], 0, prec=bits)
    return list(c)[::-1], mp.norm(a * c - b, mp.inf)


def odd(f: Function) -> Callable[[mp.mpf], tuple[mp.mpf, mp.mpf, mp.mpf, mp.mpf]]:
    """The parts of x + x³ P(x²)."""
    return lambda x: (f(x), x, x**3, x**2)


def stirling(x: mp.mpf) -> mp.mpf:
    """The leading terms of log Γ."""
    return (x - 0.5) * mp.log(x) - x + mp.log(2 * mp.pi) / 2


# fmt: off
FITS = {
    "Exp": Fit("exp r = 1 + r + r² P(r)", (5, 10), (-0.3466, 0.3466),
               lambda r: (mp.exp(r), 1 + r, r**2, r)),
    "Sinh": Fit("sinh x = x + x³ P(x²)", (4, 7), (0, 1), odd(mp.sinh)),
    "Log": Fit("2 atanh s = 2 s + s³ P(s²)", (3, 7), (0, 0.1716),
               lambda s: (2 * mp.atanh(s), 2 * s, s**3, s**2)),
    "LongLog": Fit("2 atanh s = 2 s + 2 s³ / 3 + s⁵ P(s²)", (3, 8), (0, 0.1716),
                   lambda s: (2 * mp.atanh(s), 2 * s + 2 * s**3 / 3, s**5, s**2)),
    "Cbrt": Fit("cbrt(1 + f) = P(f)", (5, 11), (-0.293, 0.4143),
                lambda f: (mp.cbrt(1 + f), 0, 1, f)),
    "Sin": Fit("sin r = r + r³ P(r²)", (3, 6), (0, 0.792), odd(mp.sin)),
    "Cos": Fit("cos r = 1 + r² P(r²)", (4, 7), (0, 0.792), lambda r: (mp.cos(r), 1, r**2, r**2)),
    "Arcsin": Fit("arcsin x = x + x³ P(x²)", (5, 12), (0, 0.5), odd(mp.asin)),
    "Arctan": Fit("arctan x = x + x³ P(x²)", (8, 20), (0, 1), odd(mp.atan)),
    "Erf": Fit("erf x = x + x P(x²)", (7, 12), (0, 1), lambda x: (mp.erf(x), x, x, x**2)),
    "Erfc": Fit("(1 + 2 x) exp(x²) erfc x = 1 + u P(2 u - 1), u = x / (x + 3)", (11, 23), (0, 0.91),
                lambda u: ((1 + 2 * (x := 3 * u / (1 - u))) * mp.exp(x**2) * mp.erfc(x),
                           1, u, 2 * u - 1)),
    "LogGamma": Fit("log Γ(2 + t) = t (t + 1) (1/2 + P(t))", (13, 28), (-1, 1),
                    lambda t: (mp.loggamma(2 + t), t * (t + 1) / 2, t * (t + 1), t)),
    "Stirling": Fit("log Γ(x) = (x - 1/2) log x - x + log(2π) / 2 + u P(u²), u = 1 / x", (3, 10),
                    (0, 1 / 3), lambda u: (mp.loggamma(1 / u), stirling(1 / u), u, u**2)),
}
# fmt: on

print("""// Written by scripts/write_coefficients.py: polynomials P for float and for double, lowest
// coefficient first, each with its interval and its relative errors.
#pragma once

#include <array>
#include <utility>

namespace lanewise::coefficients {
""")
for name, fit in FITS.items():
    (single, e), (double, f) = fitted(fit, fit.terms[0], 24), fitted(fit, fit.terms[1], 53)
    low, high = fit.interval
    print(f"/// {fit.formula}, on [{low:.4g}, {high:.4g}]: {float(e):.0e}, {float(f):.0e}.")
    print(f"inline constexpr std::pair k{name}{{")
    print("std::array{", ", ".join(f"{float(c):#.9g}F" for c in single), "},")
    print("std::array{", ", ".join(repr(float(c)) for c in double), "}};\n")
print("}  // namespace lanewise::coefficients")
