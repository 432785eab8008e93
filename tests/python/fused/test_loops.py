"""`scan`, `while_loop` and `cond` mean in a fused function what they mean in plain Python."""

import collections
import os
import signal
import threading

import numpy as np
import pytest
from random_programs import item_by_item, reloaded_results

import lanewise as lw
from processes import run_alone

State = collections.namedtuple("State", "mean spread")
RNG = np.random.default_rng(0)


def filtered(a, xs):
    def step(state, x):
        spread = a @ state.spread @ a.T / 9 + np.eye(3)
        mean = state.mean + lw.solve(spread, x - state.mean)
        return State(mean, spread), {"mean": mean, "size": np.trace(spread), "none": None}

    last, ys = lw.scan(step, State(np.zeros(3), np.eye(3)), xs)
    return *last, ys["mean"], ys["size"]


def backwards(a, xs):
    last, ys = lw.scan(
        lambda c, x: (np.tanh(a @ c + x[0]) * x[1], c), a[0], (xs, xs[:, 0]), reverse=True
    )
    return last, ys


def swapped(a, xs):
    """Each output is another carry as it was, and some are too long to be unrolled."""
    first = a, a.T, np.outer(xs[:, 0], np.arange(30)), np.outer(xs[:, 1], np.ones(30))
    last, ys = lw.scan(lambda c, _: ((c[1], c[0].T, c[3], c[2]), c[2]), first, None, 3)
    return *last, ys


def in_place(a, xs):
    def step(carry, x):
        total, i = carry
        total[i % 3] += x * i
        return (total, i + 1), total

    first = np.array(a)
    (last, count), ys = lw.scan(step, (first, 0), xs)
    return first, last, count, ys


def collatz(a, xs):
    def body(carry):
        n, steps = carry
        return lw.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), steps + 1

    start = (abs(a[0, 0]) * 50).astype(int) + 1
    return (lw.while_loop(lambda c: c[0] != 1, body, (start, 0))[1],)


def nested(a, xs):
    def root(x):
        return lw.while_loop(lambda y: abs(y * y - x) > 1e-4 * x, lambda y: (y + x / y) / 2, x)

    def sweep(carry):
        total = lw.scan(lambda s, x: (s + root(x @ x + carry[0]), None), 0, xs)[0]
        return carry[0] + total / 20, carry[1] + 1

    return lw.while_loop(lambda c: c[0] < 9 * abs(a[0, 1]), sweep, (0.5, 0))


def with_calls(a, xs):
    """The exponential, and a solve of order 12, call the kernels."""
    big = np.kron(a, np.ones((4, 4))) + 30 * np.eye(12)

    def body(x):
        return lw.solve(big, x) * 15 * np.trace(lw.expm(a * x[0] / 99)) / 3

    return (lw.while_loop(lambda x: abs(x).max() > 0.02, body, np.tile(xs[0], 4)),)


def complex_powers(a, xs):
    z = (a[0] + 1j * a[1]) / 3
    return lw.scan(lambda w, x: (w.conj() * z + x, abs(w) > 1), np.zeros(3), xs)


def empty(a, xs):
    (last, nothing), ys = lw.scan(lambda c, x: ((c[0] + x, c[1]), x * 2), (a, a[:0]), xs[:0])
    return last, nothing, ys, *lw.scan(lambda c, x: (c + 1, x), 0, xs[:, :0])


PROGRAMS = [
    filtered,
    backwards,
    swapped,
    in_place,
    collatz,
    nested,
    with_calls,
    complex_powers,
    empty,
]


def sample(count, dtype=float):
    return [RNG.uniform(-1, 1, (count, rows, 3)).astype(dtype) for rows in (3, 7)]


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(float, 1e-12), (np.float32, 2e-4)])
def test_results_are_those_of_plain_python(program, dtype, tolerance):
    arguments = sample(21, dtype)
    fused = lw.fuse(program, ndim=2)
    expected = item_by_item(program, (2, 2), arguments)
    for found, again, right in zip(
        fused(*arguments), reloaded_results(fused, arguments), expected, strict=True
    ):
        assert (found.shape, found.dtype.kind) == (right.shape, right.dtype.kind)
        np.testing.assert_allclose(found, right, rtol=tolerance, atol=tolerance)
        np.testing.assert_array_equal(found, again)


@pytest.mark.parametrize("program", [filtered, collatz, nested, with_calls])
@pytest.mark.parametrize("dtype", [float, np.float32])
def test_an_items_bits_depend_on_no_other(program, dtype, set_threads):
    a, xs = sample(2500, dtype)
    fused = lw.fuse(program, ndim=2)
    whole = fused(a, xs)
    set_threads(1)
    for chosen in (RNG.permutation(2500), slice(7, 8), slice(1000, 1037)):
        for found, right in zip(fused(a[chosen], xs[chosen]), whole, strict=True):
            np.testing.assert_array_equal(found, right[chosen])


@pytest.mark.usefixtures("backend")
def test_arguments_may_be_shared_or_of_a_half_type():
    a, xs = sample(5)
    for arguments in [(a[0], xs), (a, xs[0]), (a[:, None], xs)]:
        expected = item_by_item(filtered, (2, 2), arguments)
        for dtype, tolerance in (float, 1e-12), (np.float16, 1e-2):
            found = lw.fuse(filtered, ndim=2)(*(x.astype(dtype) for x in arguments))
            for x, right in zip(found, expected, strict=True):
                np.testing.assert_allclose(x, right, tolerance, tolerance)


def test_a_long_scan_costs_no_more_code(capsys):
    total = lw.fuse(lambda xs: lw.scan(lambda s, x: (s + x, s), 0, xs), ndim=1)
    texts = []
    for length in 10, 2**21:
        last, before = total(np.ones((2, length)))
        assert (last == length).all()
        assert (before == np.arange(length)).all()
        total.explain()
        texts.append(capsys.readouterr().out)
    assert "in tiles" in texts[1]
    assert texts[0].count("\n") == texts[1].count("\n")


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_counters_are_exact_to_64_bits(dtype):
    edges = [0, 1, -1, 2**24 + 1, 2**31 - 1, 2**31, -(2**31), 2**32 - 1, 2**32, 2**53 + 1]
    edges = np.array([*edges, -(2**32) - 1, 2**63 - 1, -(2**63), 2**40 + 2**16 + 1])

    def counted(x, i, j):
        comparisons = i < j, i <= j, i == j, np.minimum(i, j), np.maximum(i, j)
        return i + j, i - j, i + (x > 0), i.astype(x.dtype), *comparisons

    arguments = np.broadcast_arrays(np.ones((), dtype), edges[:, None], edges)
    for found, right in zip(lw.fuse(counted, ndim=0)(*arguments), counted(*arguments), strict=True):
        np.testing.assert_array_equal(found, right)


@pytest.mark.parametrize("count", [3, 61, 1003])
@pytest.mark.parametrize(("usual", "last"), [(1.0, 40), (9.0, 2)])
def test_the_last_item_of_a_ragged_batch_has_its_own_long_results(count, usual, last):
    @lw.fuse(ndim=(1, 0))
    def doubled(x, trips):
        return lw.while_loop(lambda c: c[1] > 0, lambda c: (2 * c[0], c[1] - 1), (x, trips))[0]

    trips = np.full(count, usual)
    trips[-1] = last
    expected = np.ones(70) * 2 ** trips[:, None]
    np.testing.assert_array_equal(doubled(np.ones((count, 70)), trips), expected)
    slope = lw.grad(lw.fuse(lambda x, trips: (doubled(x, trips) ** 2).sum() / 2, ndim=(1, 0)))
    np.testing.assert_array_equal(slope(np.ones((count, 70)), trips), expected**2)


@pytest.mark.usefixtures("backend")
def test_an_item_that_reaches_the_bound_fails_alone():
    def power(x):
        return lw.while_loop(lambda y: y < 50, lambda y: y * x, 1.0, max_steps=4)

    fused = lw.fuse(power, ndim=0)
    x = np.array([3, 1, 2.6, 60])
    found, info = fused(x, return_info=True)
    np.testing.assert_array_equal(found, [81, np.nan, np.nan, 60])
    assert (info != 0).tolist() == [False, True, True, False]
    slopes = lw.grad(fused)(x, return_info=True)[0]
    np.testing.assert_array_equal(slopes, [108, np.nan, np.nan, 1])
    with pytest.raises(lw.LinAlgError, match=r"(?s)\(1,\).*not stopped after 4 steps.*test_loops"):
        fused(x)
    with pytest.raises(lw.LinAlgError, match="not stopped after 4 steps"):
        power(1.0)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("bound", [0, 3, 40])
def test_a_loop_may_just_stop_at_its_bound(bound):
    def halved(x):
        return lw.while_loop(lambda y: y > 1, lambda y: y / 2, x, bound, fails=False)

    x = 2.0 ** np.arange(50)
    assert (
        lw.fuse(halved, ndim=0)(x).tolist() == [*map(halved, x)] == [*np.maximum(x / 2**bound, 1)]
    )


def test_a_check_fails_its_item_with_its_own_cause():
    def function(x, code):
        return lw.checked({"x": 2 * x}, code, ["is odd", "has {braces} and %s"])["x"]

    fused = lw.fuse(function, ndim=0)
    found, info = fused(1.0, [0, 1, 2, 3, -1, 2**32], return_info=True)
    assert (found[0], np.isnan(found[1:]).all()) == (2, True)
    assert info.tolist() == [0, 1001, 1002, 1003, 1003, 1003]
    for each in (function, fused):
        with pytest.raises(lw.LinAlgError, match=r"has \{braces\} and %s"):
            each(1.0, 2)
        with pytest.raises(TypeError, match="info must be one integer"):
            each(1.0, 0.5)
    assert lw.fuse(lambda x: np.where(x > 0, function(x, x < 0), 0), ndim=0)(-1.0) == 0


def test_the_first_trip_that_fails_gives_the_cause():
    @lw.fuse(ndim=3)
    def chain(matrices):
        return lw.scan(lambda c, a: (lw.cholesky(lw.inv(c) + a), None), np.eye(2), matrices)[0]

    matrices = np.ones((3, 4, 1, 1)) * np.eye(2)
    matrices[1, 1] *= -9  # whose NaN reaches the inverse, which comes first, in the next trip
    found, info = chain(matrices, return_info=True)
    assert info.tolist() == [0, 2001, 0]
    assert np.isnan(found).all((1, 2)).tolist() == [False, True, False]
    with pytest.raises(lw.LinAlgError, match="not positive definite"):
        chain(matrices)


@pytest.mark.usefixtures("backend")
def test_what_an_item_does_not_run_cannot_fail_it():
    @lw.fuse(ndim=2)
    def careful(a):
        """The trip after an item's last would invert zero."""
        down = lw.while_loop(lambda x: x[0, 0] > 0, lambda x: x - x @ lw.inv(x), a)
        never = lw.while_loop(lambda x: x[0, 0] > 9, lambda x: x * lw.inv(0 * a), a)
        return down, never, lw.cond(a[0, 0] > 0, lw.inv, np.negative, a)

    a = np.array([0.0, 1, 4]).reshape(3, 1, 1)
    np.testing.assert_array_equal(np.squeeze(careful(a)), [[0, 0, 0], [0, 1, 4], [0, 1, 0.25]])


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("depth", [0, 7], ids=["skipped", "too deep to be skipped"])
def test_a_long_side_has_its_failures_and_derivatives(depth):
    def long_side(a):
        factor = lw.cholesky(a)
        return lw.scan(lambda c, _: (c + np.sqrt(factor) / 512, None), 0 * a, None, 512)[0], 2

    def chosen(a, depth):
        if depth:
            return lw.scan(lambda c, _: (chosen(c, depth - 1), None), a, None, 1)[0]
        root, power = lw.cond(a[0, 0] > -2, long_side, lambda a: (-a, 1), a)
        return root**power

    fused = lw.fuse(lambda a: chosen(a, depth).sum(), ndim=2)
    a = np.tile([4.0, -3, -1, -5, 16], 100).reshape(-1, 1, 1)
    found, info = fused(a, return_info=True)
    np.testing.assert_allclose(found, np.tile([2, 3, np.nan, 5, 4], 100))
    np.testing.assert_array_equal(info != 0, np.isnan(found))
    with pytest.raises(lw.LinAlgError, match="not positive definite"):
        fused(a)
    if not depth:
        slopes = lw.grad(fused)(a, return_info=True)[0].ravel()
        np.testing.assert_allclose(slopes, np.tile([1 / 4, -1, np.nan, -1, 1 / 8], 100))


def endless_sides(backend):
    """Each of these loops would take hours for an item that should not run it."""
    lw.set_backend(backend)

    def count_down(n):
        def again(n):
            return lw.scan(
                lambda m, _: (
                    lw.while_loop(lambda k: k != m - 1, lambda k: k - 1, m, 2**31 - 1),
                    None,
                ),
                n,
                None,
                1,
            )[0]

        return lw.while_loop(lambda n: n != 0, again, n, 2**31 - 1)

    def long_scan(n):
        def run(step):
            return lambda m: lw.scan(lambda m, _: (step(m), None), m, None, 10**7)[0]

        return run(run(np.cos))(n)

    def halve(n):
        """An inner loop on what the outer one leaves behind would not stop."""
        return lw.while_loop(lambda n: n > 0, lambda n: n - 2 + count_down(n), n)

    n = np.array([3.0, -0.5, 8, -7])
    chosen = lw.fuse(lambda n, bound, side: lw.cond(n > bound, side, abs, n), ndim=(0, 0, None))
    assert chosen(n, 0, count_down).tolist() == [0, 0.5, 0, 7]
    assert chosen(n, 9, long_scan).tolist() == [3, 0.5, 8, 7]
    assert lw.fuse(halve, ndim=0)(n).tolist() == [-1, -0.5, 0, -7]

    signal.signal(signal.SIGINT, signal.default_int_handler)
    for threads in 1, 2:
        lw.set_num_threads(threads)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            lw.fuse(count_down, ndim=0)(np.tile(n, 2000))


@pytest.mark.parametrize("index", [0, -1], ids=["fastest", "reference"])
def test_only_an_items_own_loops_run_and_ctrl_c_stops_them(index):
    run_alone(endless_sides, lw.available_backends()[index])


def writes_outside(x):
    total = np.zeros(2)

    def step(c, _):
        total[0] += 1
        return c, None

    return lw.scan(step, x, None, 3)[0] + total


def fills_outside(x):
    table = np.eye(2)
    return lw.cond(x[0] > 0, lambda: (np.fill_diagonal(table, 5), x)[1], lambda: x) @ table


def counts_outside(x):
    count = 0

    def step(c, _):
        nonlocal count
        count += 1
        return c * count, None

    return lw.scan(step, x, None, 3)[0]


def remembers(x):
    state = {"seen": False}
    lw.cond(x[0] > 0, lambda: state.update(seen=True), lambda: None)
    return x * state["seen"]


def draws(x):
    rng = np.random.default_rng(0)
    return lw.scan(lambda c, _: (c + rng.normal(), None), x, None, 3)[0]


def leaks(x):
    seen = []
    lw.scan(lambda c, _: (seen.append(c * 2) or c, None), x, None, 3)
    return seen[-1]


def deep(x, depth):
    return lw.scan(lambda c, _: (deep(c, depth - 1), None), x, None, 2)[0] if depth else x


def carrying(first, step):
    return lambda x: lw.scan(lambda c, _: (step(c), None), first(x), None, 2)[0]


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (
            carrying(lambda x: (x, x), lambda c: (c[0], c[1][0])),
            ValueError,
            r"carry\[1\] must be an array of shape \(2,\), got an array of shape \(\)",
        ),
        (
            carrying(lambda x: State(x, x), lambda c: (c[0], None)),
            ValueError,
            r"carry\.spread must be an array",
        ),
        (
            carrying(lambda x: {"a": x}, lambda c: {"b": c["a"]}),
            ValueError,
            r"a dict of \['a'\], got a dict of \['b'\]",
        ),
        (
            carrying(lambda x: (x, x), lambda c: c[0]),
            ValueError,
            "must be a tuple of 2, got an array",
        ),
        (
            carrying(lambda x: [x], lambda c: [c[0] * 1j]),
            TypeError,
            r"carry\[0\] is complex128, but began as float64",
        ),
        (
            carrying(lambda x: x.astype(int), lambda c: c / 2),
            TypeError,
            "is float64, but began as int64",
        ),
        (lambda x: lw.scan(lambda c, x: c, 0, x), TypeError, r"must return \(carry, y\)"),
        (lambda x: lw.scan(lambda c, x: (c, x), 0, x, 3), ValueError, r"one length, got \[2, 3\]"),
        (lambda x: lw.scan(lambda c, x: (c, x), 0, None), ValueError, "one length"),
        (lambda x: lw.scan(lambda c, x: (c, x), 0, [1, 2]), ValueError, "an axis to run along"),
        (lambda x: lw.scan(lambda c, x: (c, x), 0, None, x[0]), TypeError, "ndim=None"),
        (lambda x: lw.while_loop(lambda c: c > 0, abs, x), ValueError, "one truth value"),
        (lambda x: lw.while_loop(np.any, abs, x, -1), ValueError, "max_steps must be from 0"),
        (lambda x: lw.cond(x > 0, abs, abs, x), ValueError, "one truth value"),
        (lambda x: lw.cond(x[0], abs, sum, x), ValueError, "second side's result must be"),
        (writes_outside, TypeError, "an array from outside"),
        (fills_outside, (TypeError, ValueError), "an array from outside|read-only"),
        (counts_outside, TypeError, "change a variable"),
        (remembers, TypeError, "change a variable"),
        (draws, TypeError, "draw a random number"),
        (leaks, ValueError, "outside the loop"),
        (lambda x: deep(x, 9), ValueError, "at most 8 deep"),
    ],
)
def test_a_mistake_is_named_with_its_line(function, error, words):
    with pytest.raises(error, match=rf"(?s)(?:{words}).*test_loops\.py:\d+"):
        lw.fuse(function, ndim=1)(np.ones(2))
