"""Robertson's stiff reactions in each cell of a grid, by implicit, adaptive steps.

A step is the linearly implicit Euler method, extrapolated to third order. Cells differ in their
rates, and so in how many steps they take.
"""

from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

import lanewise as lw

START, END = np.array([1.0, 0, 0]), 40.0
RELATIVE, ABSOLUTE = 1e-6, 1e-11


def rates(y: Any, k: Any) -> Any:
    decay, exchange, pairing = k[0] * y[0], k[1] * y[1] * y[2], k[2] * y[1] ** 2
    return np.array([exchange - decay, decay - exchange - pairing, pairing])


def extrapolated(y: Any, k: Any, h: Any) -> tuple[Any, Any]:
    """The state after h, and an estimate of the error."""
    jacobian = lw.jacobian(rates)(y, k)
    ends = []
    for parts in 1, 2, 3:
        z = y
        for _ in range(parts):
            z = z + lw.solve(np.eye(3) * parts / h - jacobian, rates(z, k))
        ends.append(z)
    coarse, fine = 2 * ends[1] - ends[0], 3 * ends[2] - 2 * ends[1]
    return fine + (fine - coarse) / 2, (fine - coarse) / 2


@lw.fuse(ndim=1)
def integrate(k: Any) -> tuple[Any, Any]:
    """The state at the end, and the count of steps that were tried."""

    def attempt(carry: Any) -> Any:
        left, y, h, tries = carry
        h = np.minimum(h, left)
        z, error = extrapolated(y, k, h)
        excess = np.abs(error / (ABSOLUTE + RELATIVE * np.abs(z))).max()
        left, y = lw.cond(excess <= 1, lambda: (left - h, z), lambda: (left, y))
        return left, y, h * np.clip(0.9 / np.cbrt(excess), 0.2, 5), tries + 1

    _, y, _, tries = lw.while_loop(lambda carry: carry[0] > 0, attempt, (END, START, 1e-6, 0))
    return y, tries


def by_scipy(k: Any) -> Any:
    found = solve_ivp(lambda _, y: rates(y, k), (0, END), START, "Radau", rtol=1e-10, atol=1e-14)
    return found.y[:, -1]


def main() -> None:
    k = np.array([0.04, 1e4, 3e7]) * 10 ** np.random.default_rng(0).uniform(-1, 1, (100, 100, 3))
    y, tries = integrate(k)

    print(f"{tries.size:,} cells, each in {tries.min()} to {tries.max()} steps")
    print(f"largest change of mass: {np.abs(y.sum(-1) - 1).max():.1e}")
    difference = max(np.abs(y[i, i] / by_scipy(k[i, i]) - 1).max() for i in range(8))
    print(f"largest difference: {difference:.1e}")


if __name__ == "__main__":
    main()
