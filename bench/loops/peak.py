"""A Gaussian peak on a background, fitted to 24 noisy samples, with its covariance."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

from bench.operands import PEAK_PLACES, NDArray, Operand, peak

TITLE = "fit of a Gaussian peak"
BATCH = 100_000
OPERANDS = (Operand(1, len(PEAK_PLACES), "peak"),)

START = (1.0, 0.0, 1.0, 0.2)
#: A fit ends when its next step would gain less than the square of this, as a share of the cost.
#: That of float64 is SciPy's default.
TOLERANCE = {"float32": 2e-3, "float64": 1.2e-4}
_N = len(START)
_PAIRS = [(i, j) for i in range(_N) for j in range(i + 1)]


def of_item(xp: Any, la: Any, flow: Any, y: Any) -> tuple[Any, Any]:
    """From the model alone where `flow` has `curve_fit`, and otherwise by hand."""
    tolerance = TOLERANCE[y.dtype.name]
    if flow.curve_fit:
        return (*flow.curve_fit(peak, PEAK_PLACES, y[0], START, rtol=tolerance),)

    def loop(goes_on: Any, step: Any, first: Any) -> Any:
        return flow.while_loop(lambda x: goes_on(*x), lambda x: step(*x), first)

    found = by_hand([*y[0]], tolerance, y.dtype.type, xp.exp, xp.where, loop)
    return xp.stack(found[:_N]), xp.stack(found[_N:]).reshape(_N, _N)


def by_hand(
    ys: list[Any], tolerance: float, real: Any, exp: Any, where: Any, loop: Callable[..., Any]
) -> list[Any]:
    """Marquardt's method on scalars, with the Jacobian derived, and one pass for each step.

    Returns the parameters, and then the entries of their covariance.
    """

    def sums(height: Any, centre: Any, width: Any, level: Any) -> list[Any]:
        """rᵀr, Jᵀr, and a triangle of JᵀJ."""
        totals, reciprocal = [0] * (1 + _N + len(_PAIRS)), 1 / width
        for x, y in zip(PEAK_PLACES.tolist(), ys, strict=True):
            t = (x - centre) * reciprocal
            bell = exp(-0.5 * t * t)
            slope = height * reciprocal * bell * t
            r, row = height * bell + level - y, (bell, slope, slope * t, 1)
            pairs = [(r, r), *((r, j) for j in row), *((row[i], row[j]) for i, j in _PAIRS)]
            totals = [a * b + total for (a, b), total in zip(pairs, totals, strict=True)]
        return totals

    def step(_: Any, count: Any, damping: Any, *rest: Any) -> tuple[Any, ...]:
        trial, before = rest[:_N], rest[_N:]
        found = (*trial, *sums(*trial))
        is_better = found[_N] < before[_N]
        now = [where(is_better, x, y) for x, y in zip(found, before, strict=True)]
        cost, gradient = now[_N], now[_N + 1 : 2 * _N + 1]
        damping = damping * where(is_better, real(0.1), real(10))
        move = _solver(now[2 * _N + 1 :], 1 + damping)(gradient)
        gain = sum(g * p for g, p in zip(gradient, move, strict=True))
        goes_on = (gain > tolerance**2 * cost) & (count < 100)
        return goes_on, count + 1, damping, *(now[i] - move[i] for i in range(_N)), *now

    first = [real(x) for x in (0, 0.01, *START, *START, np.inf, *[0] * (_N + len(_PAIRS)))]
    last = loop(lambda goes_on, *_: goes_on, step, (first[0] == 0, *first))[3 + _N :]
    solve, variance = _solver(last[2 * _N + 1 :], 1), last[_N] / (len(ys) - _N)
    return [*last[:_N], *(x * variance for column in np.eye(_N).tolist() for x in solve(column))]


def _solver(triangle: Any, factor: Any) -> Callable[[Any], list[Any]]:
    """By L D Lᵀ, with the diagonal multiplied by `factor`."""
    low: dict[tuple[int, int], Any] = {}
    scaled, reciprocals = low.copy(), []
    for (i, j), x in zip(_PAIRS, triangle, strict=True):
        scaled[i, j] = (x * factor if i == j else x) - sum(
            scaled[i, k] * low[j, k] for k in range(j)
        )
        if i == j:
            reciprocals.append(1 / scaled[i, i])
        else:
            low[i, j] = scaled[i, j] * reciprocals[j]

    def solve(b: Any) -> list[Any]:
        x = [*b]
        for i in range(_N):
            x[i] = x[i] - sum(low[i, k] * x[k] for k in range(i))
        for i in reversed(range(_N)):
            x[i] = x[i] * reciprocals[i] - sum(low[k, i] * x[k] for k in range(i + 1, _N))
        return x

    return solve


def of_batch(ys: NDArray) -> tuple[NDArray, ...]:
    """SciPy, one fit at a time."""
    fits = [optimize.curve_fit(peak, PEAK_PLACES, y, START) for y in ys[:, 0].astype(float)]
    return (*(np.array(x, ys.dtype) for x in zip(*fits, strict=True)),)


def error(operands: list[NDArray], results: list[NDArray]) -> float:
    """The cost above SciPy's and the tolerance, and the covariance's error beyond 1%."""
    (y,), (found, covariance) = operands[0], results
    best, right = (x[0] for x in of_batch(y[None, None]))
    mine, least = (np.sum((peak(PEAK_PLACES, *p) - y) ** 2) for p in (found.ravel(), best))
    spread = np.linalg.norm(covariance - right) / np.linalg.norm(right)
    return float(np.max([0, mine / least - 1 - 1e-4, spread - 0.01]))
