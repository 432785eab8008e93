"""Derivatives that every framework must get right."""

import itertools

import numpy as np
import pytest
from drivers import JAX, PADDLE, TORCH, each_framework
from problems import (
    DIFFERENTIABLE,
    Problem,
    assert_all_close,
    each_differentiable_row,
    hardest,
    inner,
)

import lanewise as lw
from lanewise import _programs
from table import HALF_DTYPES, TABLE, tolerance, widened


def each_differentiable_row_where(applies):
    """Leaves out the rows of which a test would have nothing to check."""
    return pytest.mark.parametrize("row", list(filter(applies, DIFFERENTIABLE)), ids=repr)


def problems_for(framework, row):
    """All share the rules, so JAX, which compiles each sample, takes a few."""
    if framework is JAX:
        samples = [row.sample(n=3, m=2), hardest(row)]
    else:
        samples = [*row.samples(np.complex128), *list(row.samples(np.float64))[::3]]
    return map(Problem, samples)


@each_framework
@each_differentiable_row
def test_two_orders_agree_with_finite_differences(framework, row):
    for problem in problems_for(framework, row):
        primals, gradients, directions = problem.primals, problem.gradients, problem.directions
        in_cpp = framework.vjp(problem, primals, gradients)
        slope = inner(gradients, problem.difference(problem.oracle))
        assert inner(in_cpp, directions) == pytest.approx(slope, abs=1e-7), problem
        by_rule = framework.vjp(problem, primals, gradients, by_rule=True)
        assert_all_close(by_rule, in_cpp, 1e-13, problem)

        def first_order(*primals, problem=problem, gradients=gradients):
            return TORCH.vjp(problem, problem.hermitian_parts(primals), gradients)

        second = framework.hvp(problem, primals, gradients, directions)
        assert_all_close(second, problem.difference(first_order), 1e-7, problem)


@each_framework
@each_differentiable_row
def test_the_second_order_follows_a_gradient_that_depends_on_the_operands(framework, row):
    if framework is PADDLE and row.declaration.results[0].type == "complex":
        pytest.skip("Paddle's own second derivative of a complex x * x is wrong")
    problem = Problem(row.sample())
    primals, gradients, directions = problem.primals, problem.gradients, problem.directions

    def squares(*primals):
        return tuple(x * x for x in problem.symmetrized(*primals))

    expected = problem.difference(lambda *xs: TORCH.vjp(squares, xs, gradients))
    assert_all_close(framework.hvp(squares, primals, gradients, directions), expected, 1e-7)


@each_framework
@pytest.mark.parametrize(("assume", "n"), [("general", 21), ("positive_definite", 65)])
def test_saved_factors_serve_the_first_order_and_do_not_spoil_the_second(framework, assume, n):
    problem = Problem(TABLE["solve"].sample(n=n, assume=assume, batches=((1,), (2,))))
    call = _programs.call_of("solve", problem.sample.flags)
    assert _programs.saving(call, problem.primals[0]) is not call
    primals, gradients, directions = problem.primals, problem.gradients, problem.directions
    slope = inner(gradients, problem.difference(problem.oracle))
    assert inner(framework.vjp(problem, primals, gradients), directions) == pytest.approx(slope)
    expected = problem.difference(lambda *xs: TORCH.vjp(problem.symmetrized, xs, gradients))
    assert_all_close(framework.hvp(problem, primals, gradients, directions), expected, 1e-7)


def gradients_in_double(problem):
    """What the gradients should be, and how near one rounding to the problem's type leaves them."""
    wide = Problem(problem.sample.mapped(widened))
    expected = TORCH.vjp(wide, wide.primals, [widened(g) for g in problem.gradients])
    is_half = problem.sample.dtype in HALF_DTYPES
    return expected, tolerance(problem.sample) / 1.9 if is_half else 1e-13


@each_framework
@each_differentiable_row_where(lambda row: len(Problem(hardest(row)).primals) > 1)
@pytest.mark.parametrize("dtype", ["float64", "float16"])  # a half type keeps other arrays
def test_each_gradient_can_be_asked_for_alone(framework, row, dtype):
    problem = Problem(hardest(row, dtype))
    primals, gradients = problem.primals, problem.gradients
    together, bound = gradients_in_double(problem)
    for i, expected in enumerate(together):

        def alone(x, i=i):
            return problem(*primals[:i], x, *primals[i + 1 :])

        for by_rule in (False, True):
            found = framework.vjp(alone, [primals[i]], gradients, by_rule=by_rule)
            assert_all_close(found, [expected], bound)


@each_framework
@each_differentiable_row
def test_half_gradients_are_rounded_once(framework, row):
    for dtype, by_rule in itertools.product(HALF_DTYPES, (False, True)):
        problem = Problem(hardest(row, dtype))
        found = framework.vjp(problem, problem.primals, problem.gradients, by_rule=by_rule)
        assert {x.dtype for x in found} == {dtype}
        assert_all_close(found, *gradients_in_double(problem))


@each_framework
@each_differentiable_row_where(
    lambda row: row.structure(hardest(row).first, hardest(row).flags) != "general"
)
def test_unread_entries_may_be_nan(framework, row):
    problem = Problem(
        hardest(row, **({"unit_diagonal": True} if "unit_diagonal" in row.choices else {}))
    )
    clean, dirty = problem.primals, Problem(problem.sample.with_nan_where_unread()).primals
    assert np.isnan(dirty[0]).any()
    gradients, directions = problem.gradients, problem.directions
    assert_all_close(
        framework.vjp(problem, dirty, gradients)
        + framework.hvp(problem, dirty, gradients, directions),
        TORCH.vjp(problem, clean, gradients) + TORCH.hvp(problem, clean, gradients, directions),
        1e-13,
    )


def samples_with_an_empty_axis(row):
    """A matrix axis, a batch axis, and the width or height where the operation has its own."""
    is_alone = len(Problem(row.sample()).primals) == 1
    batches = ((0,), ()) if is_alone else ((1,), (0,))
    for sizes in ({"n": 0, "m": 0}, {"batches": batches}, {"k": 0, "m": 0}):
        if row.name.endswith("_are") and "k" in sizes:
            continue  # with no inputs it is Lyapunov's equation, whose gradients are not zero
        if any(x.size == 0 for x in row.sample(**sizes).operands.values()):
            yield pytest.param(row, sizes, id=f"{row}-{'-'.join(sizes)}")


@each_framework
@pytest.mark.parametrize(
    ("row", "sizes"), [each for row in DIFFERENTIABLE for each in samples_with_an_empty_axis(row)]
)
def test_empty_axes_give_zero_gradients_like_the_operands(framework, row, sizes):
    for dtype, by_rule in itertools.product(("float64", "float16"), (False, True)):
        problem = Problem(row.sample(dtype, **sizes))
        found = framework.vjp(problem, problem.primals, problem.gradients, by_rule=by_rule)
        for gradient, x in zip(found, problem.primals, strict=True):
            np.testing.assert_array_equal(gradient, np.zeros_like(x), strict=True)


#: These fail on a matrix of zeros. Any other that has `info` must fail on NaN.
FAIL_ON_ZEROS = [
    ("inv", {}),
    ("inv", {"assume": "positive_definite"}),
    ("solve", {}),
    ("solve", {"assume": "positive_definite", "left": False}),
    ("solve_triangular", {}),
    ("lu_factor", {"pivot": False}),
    ("lu_factor", {"pivot": True, "m": 4}),
    ("lu_solve", {}),
    ("cholesky", {}),
    ("cholesky_solve", {}),
]
FALLIBLE = [(name, flags, 0) for name, flags in FAIL_ON_ZEROS] + [
    (row.name, row.variants()[-1], np.nan)
    for row in DIFFERENTIABLE
    if row.has_info and row.name not in dict(FAIL_ON_ZEROS)
]


def along_batch(values, like):
    return values.reshape([-1] + [1] * (like.ndim - 1))


@each_framework
@pytest.mark.parametrize(("name", "flags", "fill"), FALLIBLE)
def test_a_masked_failure_contributes_zero(framework, name, flags, fill):
    problem = Problem(TABLE[name].sample(batches=((2,), ()), **flags))
    healthy, gradients, directions = problem.primals, problem.gradients, problem.directions
    broken = [healthy[0] * np.array([fill, 1])[:, None, None], *healthy[1:]]

    def masked(*primals):
        operands = dict(zip(problem.names, primals, strict=True))
        *results, info = problem.sample.with_operands(**operands).run(return_info=True)
        return tuple(
            framework.xp.where(along_batch(info == 0, x), x, framework.xp.zeros_like(x))
            for x in results[: len(gradients)]
        )

    second_only = [g * along_batch(np.array([0, 1]), g) for g in gradients]
    expected = TORCH.vjp(problem, healthy, second_only)
    for by_rule in (False, True):
        assert_all_close(framework.vjp(masked, broken, gradients, by_rule=by_rule), expected, 1e-13)
    expected = TORCH.hvp(problem, healthy, second_only, directions)
    assert_all_close(framework.hvp(masked, broken, gradients, directions), expected, 1e-13)


@each_framework
@pytest.mark.parametrize("by_rule", [False, True])
def test_a_failure_that_is_not_masked_shows_in_its_own_gradient(framework, by_rule):
    a = np.stack([np.zeros((2, 2)), np.eye(2)])
    (found,) = framework.vjp(
        lambda a: lw.solve(a, np.ones(2), return_info=True)[0],
        [a],
        [np.ones((2, 2))],
        by_rule=by_rule,
    )
    assert np.isnan(found[0]).all()
    np.testing.assert_array_equal(found[1], -np.ones((2, 2)))


@each_framework
@pytest.mark.parametrize("by_rule", [False, True])
@pytest.mark.parametrize("dtype", [float, complex])
def test_a_singular_slogdet_has_no_finite_gradient_unless_it_is_masked(framework, by_rule, dtype):
    xp, a = framework.xp, np.array([[[1, 2], [2, 4]], np.eye(2)], dtype)

    def gradient(loss, kind=float):
        return framework.vjp(
            lambda a: loss(*lw.slogdet(a)), [a], [np.ones(2, kind)], by_rule=by_rule
        )[0]

    for found in (gradient(lambda s, l: l), gradient(lambda s, l: s * xp.exp(l), dtype)):
        assert not np.isfinite(found[0]).any()
        np.testing.assert_array_equal(found[1], np.eye(2))
    masked = gradient(lambda s, l: xp.where(xp.isfinite(l), l, xp.zeros_like(l)))
    np.testing.assert_array_equal(masked, [np.zeros((2, 2)), np.eye(2)])


def _packed(a):
    return lw.lu_factor(a)[0]


def _unit_upper(a):
    return lw.solve_triangular(a, [5, 1], upper=True, unit_diagonal=True)


def _log_det_by_cholesky(a):
    return lw.slogdet(lw.cholesky(a))[1] * 2


KNOWN = [
    (_packed, [[1, 2], [4, 4], [2, 6]], [[0, 1 / 4], [43 / 32, 15 / 32], [-11 / 16, 15 / 16]]),
    (_packed, [[1, 2, 3], [2, 2, 4]], [[-5 / 2, 1, 1], [9 / 4, 1 / 2, 1 / 2]]),
    (_unit_upper, [[7, 2], [5, 9]], [[0, -1], [0, 0]]),
    (_unit_upper, [[np.nan, 2], [np.nan, np.nan]], [[0, -1], [0, 0]]),
    (lw.det, [[2, 6], [1, 3]], [[3, -1], [-6, 2]]),
    (lw.det, np.diag([5, 0, 2]), np.diag([0, 10, 0])),
    (lw.det, np.diag([1e-200, 1e-200]), np.diag([1e-200, 1e-200])),
    (lambda a: lw.det(a, assume="positive_definite"), np.eye(2) * 1e-200, np.eye(2) * 1e-200),
    (_log_det_by_cholesky, [[4, 2], [2, 2]], [[0.5, -0.5], [-0.5, 1]]),
]


@each_framework
@pytest.mark.parametrize(("function", "a", "expected"), KNOWN)
def test_known_gradients_of_the_sum(framework, function, a, expected):
    a = np.array(a, float)
    for by_rule in (False, True):
        (found,) = framework.vjp(function, [a], [np.ones_like(function(a))], by_rule=by_rule)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-14 * np.abs(expected).max())


@each_framework
def test_gradients_of_a_broadcast_product_have_the_operands_shapes(framework):
    primals = [np.ones((2, 3, 1, 2)), np.ones((3, 4, 2))]
    found = framework.vjp(
        lambda a, b: lw.matmul(a, b, trans_b="T"), primals, [np.ones((2, 3, 1, 4))]
    )
    assert_all_close(found, [4 * primals[0], 2 * primals[1]], 0)


@each_framework
@pytest.mark.parametrize(
    "a",
    [
        3 * np.eye(2),
        np.eye(3),
        np.zeros((2, 2)),
        np.ones((3, 3)),
        np.arange(1, 10).reshape(3, 3) / 10,
    ],
    ids=["3I", "identity", "zero", "rank 1", "singular but for rounding"],
)
def test_the_hessian_of_det_is_right_at_every_rank(framework, a):
    direction = np.arange(a.size, dtype=float).reshape(a.shape) ** 2

    def cofactors(x):
        if len(x) == 2:
            return np.array([[x[1, 1], -x[1, 0]], [-x[0, 1], x[0, 0]]])
        return np.cross(np.roll(x, -1, 0), np.roll(x, -2, 0))

    expected = (cofactors(a + direction) - cofactors(a - direction)) / 2  # exact for a quadratic
    assert_all_close(framework.hvp(lw.det, [a], [np.ones(())], [direction]), [expected], 1e-12)


@each_framework
def test_rcond_says_that_it_has_no_derivative_but_may_guard_a_call_that_has(framework):
    a = 2 * np.eye(2)
    with pytest.raises((NotImplementedError, OSError), match="rcond: it has no derivative"):
        framework.vjp(lw.rcond, [a], [np.ones(())])

    def guarded(a):
        return framework.xp.where(lw.rcond(a) > 0.5, lw.det(a), framework.xp.zeros_like(a[0, 0]))

    assert_all_close(framework.vjp(guarded, [a], [np.ones(())]), [a], 1e-15)
