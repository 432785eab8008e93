"""Random programs within random nests of loops, choices and derivatives."""

import numpy as np
import pytest
from random_programs import item_by_item, random_program, reloaded_results, tame

import lanewise as lw


def random_map(rng, depth, may_differentiate=True):
    """From two 3 x 3 matrices to a third. `exact` is false for the oracle's differences."""
    kind = (
        rng.choice(["scan", "while", "cond", "derivative"][: 3 + may_differentiate])
        if depth
        else ""
    )
    if not kind:
        program, shapes = random_program(int(rng.integers(10**6)), length=4)
        return lambda x, y, exact: tame(
            x.T
            + 0.3 * sum(np.sum(z) for z in program(*(np.resize(y, s) for s in shapes[:3]), x)) * y
        )
    first, second = (
        random_map(rng, depth - 1, may_differentiate and kind != "derivative") for _ in "12"
    )
    choice = rng.integers(3)

    def scanned(x, y, exact):
        def step(carry, row):
            return (first(carry[0], y * row, exact), carry[0]), carry[1][0] * row

        (last, _), rows = lw.scan(step, (x, np.zeros((3, 3))), y, reverse=choice == 0)
        return tame(last + rows)

    def repeated(x, y, exact):
        def body(carry):
            return first(carry[0], y, exact), carry[1] + 0.3 + abs(y[1, 1])

        bound = [5, 10_000, 10**9][choice]
        return lw.while_loop(lambda carry: carry[1] < x[0, 1].real + 0.5, body, (x, 0), bound)[0]

    def chosen(x, y, exact):
        def other(p, q, exact):  # if it is long, it is skipped
            return (
                second(q, p, exact) * np.cos(np.linspace(0, q[0, 0].real, 3 + 300 * choice)).mean()
            )

        return lw.cond(x[1, 0].real > y[0, 0].real, first, other, x, y, exact)

    def differentiated(x, y, exact):
        def function(at):
            return (first(x + at, y, exact) * x).real.sum()

        at, unit = y.real / 9, np.eye(3)
        if not exact:
            slope = (function(at + 1e-6 * unit) - function(at - 1e-6 * unit)) / 2e-6
        elif choice == 0:
            slope = lw.jvp(function, (at,), (unit,))[1]
        elif choice == 1:
            slope = np.trace(lw.grad(function)(at))
        else:
            slope = lw.jacobian(lambda t: function(at + t * unit))(0.0)
        return tame(x + slope / 9 * y)

    return {"scan": scanned, "while": repeated, "cond": chosen, "derivative": differentiated}[kind]


def check(seed, dtype):
    rng = np.random.default_rng(seed)
    function = random_map(rng, 1 + seed % 3)

    def draw(*batch):
        re, im = rng.uniform(-1, 1, (2, *batch, 3, 3))
        return re + 1j * im if dtype is complex else re

    x, y, along, weights = draw(3), draw(*[3][: seed % 2]), draw(3), draw()
    fused = lw.fuse(lambda x, y: function(x, y, True), ndim=2)
    expected = item_by_item(lambda x, y: function(x, y, False), (2, 2), (x, y))[0]
    np.testing.assert_allclose(fused(x, y), expected, atol=1e-6)
    np.testing.assert_array_equal(reloaded_results(fused, (x, y))[0], fused(x, y))

    # Each order is held to the differences of the one below, in both modes.
    def slope_of(lower):
        def slope(x, y, along):
            return (lw.grad(lower)(x, y, along).conj() * along).real.sum()

        return lw.fuse(slope, ndim=2)

    lower = lw.fuse(lambda x, y, _: (fused(x, y) * weights).real.sum(), ndim=2)
    for _ in range(2):
        step = 1e-6
        right = (lower(x + step * along, y, along) - lower(x - step * along, y, along)) / (2 * step)
        forward = lw.jvp(lower, (x, y, along), (along, None, None))[1]
        lower = slope_of(lower)
        np.testing.assert_allclose(forward, right, 1e-5, 1e-6)
        np.testing.assert_allclose(lower(x, y, along), forward, 1e-9, 1e-9)


@pytest.mark.parametrize("seed", range(36))
def test_results_and_two_orders_of_derivatives(seed):
    check(seed, complex if seed % 4 == 3 else float)


@pytest.mark.usefixtures("backend")
def test_every_back_end():
    for seed in 100, 102, 105, 108:
        check(seed, float)
