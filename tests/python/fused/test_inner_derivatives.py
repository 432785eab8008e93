"""`grad`, `jacobian`, `hessian` and `jvp` agree with JAX's, also through loops."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import lanewise as lw

RNG = np.random.default_rng(1)


class InJax:
    """lanewise's names, by JAX. Its own `while_loop` has no reverse mode."""

    scan, cond = staticmethod(jax.lax.scan), staticmethod(jax.lax.cond)
    stop_gradient, grad, jvp = map(staticmethod, (jax.lax.stop_gradient, jax.grad, jax.jvp))

    @staticmethod
    def while_loop(condition, body, carry, max_steps=40):
        def step(c, _):
            return jax.lax.cond(condition(c), body, lambda c: c, c), None

        return jax.lax.scan(step, carry, None, min(max_steps, 400))[0]


def energy(xp, m, a, x):
    j = xp.linalg.det(a + 3 * xp.eye(3))
    return (a * a).sum() * x[0] - xp.log(j) + j * xp.linalg.det(a[:2, :2]) * m.stop_gradient(x[1])


def recurrence(xp, m, a, x):
    def step(carry, row):
        state, total = carry
        state = xp.tanh(xp.linalg.solve(a + 4 * xp.eye(3), state) + row * x)
        return (state, total + state @ row), state[0] * total

    (state, total), ys = m.scan(step, (x, 0.0), a * a.T, reverse=True)
    return total * state[1] + (ys**2).sum()


def converging(xp, m, a, x):
    def body(carry):
        y, steps = carry
        return m.cond(y[0] > 0, lambda: xp.sin(a @ y) / 2, lambda: y * x / 2), steps + 1

    y, steps = m.while_loop(lambda c: c[0] @ c[0] > 1e-3, body, (x + 2, 0))
    return (y * a[1]).sum() * steps


def long_scan(xp, m, a, x):
    """Its carries need two levels of checkpoints, and neither has whole blocks."""

    def step(c, t):
        c = c * 0.99 + xp.sin(c[::-1] + t * x[0] + a[0, 1]) / 100
        return c, c[3]

    last, ys = m.scan(step, xp.tile(a.ravel(), 40), xp.cos(xp.arange(907.0) + x[1]))
    return last.sum() / 100 + (ys * ys).mean()


def long_while(xp, m, a, x):
    def body(c):
        return c[0] + 0.01 + 1e-3 * x[0], xp.cos(c[1] @ a / 9 + x)

    return m.while_loop(lambda c: c[0] < 1.5 + x[1], body, (0.0 * x[0], a), 9973)[1].sum()


def nested(xp, m, a, x):
    """Derivatives and loops within one another, which close over what moves."""

    def descend(y, row):
        def loss(z):
            return m.while_loop(
                lambda w: w < 2, lambda w: w * (1.5 + (z @ row) ** 2), 1 + z @ z / 9
            )

        return y - 0.05 * m.grad(loss)(y) * m.jvp(lambda s: xp.sin(s * x[0]), (y,), (x,))[1], None

    return (m.scan(descend, x, a)[0] ** 3).sum()


PROGRAMS = [energy, recurrence, converging, long_scan, long_while, nested]


def sample(count=5):
    return RNG.uniform(-1, 1, (count, 3, 3)), RNG.uniform(-1, 1, (count, 3))


def assert_trees_near(found, expected, tolerance=1e-10):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for x, right in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert x.shape == right.shape
        np.testing.assert_allclose(x, right, tolerance, tolerance)


@pytest.fixture(autouse=True)
def _doubles():
    with jax.enable_x64(True):
        yield


@pytest.mark.parametrize("program", PROGRAMS)
def test_two_orders_in_either_mode_are_jaxs(program):
    a, x = sample()
    theirs, both = (lambda a, x: program(jnp, InJax, a, x)), (0, 1)
    value, gradients = jax.jit(jax.vmap(jax.value_and_grad(theirs, both)))(a, x)
    hessians = jax.jit(jax.vmap(jax.hessian(theirs, both)))(a, x)
    slope = (gradients[0] * a).sum((1, 2)) + (gradients[1] * x).sum(1)

    before = lw.get_backend()
    for backend in before, "reference":
        lw.set_backend(backend)
        try:
            fused = lw.fuse(lambda a, x: program(np, lw, a, x), ndim=(2, 1))
            assert_trees_near(lw.value_and_grad(fused, both)(a, x), (value, gradients))
            assert_trees_near(lw.jvp(fused, (a, x), (a, x)), (value, slope))
            assert_trees_near(lw.hessian(fused, 1)(a, x), hessians[1][1])
            reverse = lw.jacobian(lw.grad(fused, 1), 0)  # which has fewer rows than columns
            assert_trees_near(reverse(a, x), hessians[1][0])
        finally:
            lw.set_backend(before)


@pytest.mark.parametrize("program", [recurrence, converging, nested])
def test_a_framework_differentiates_loops_and_inner_derivatives(program):
    a, x = (torch.tensor(each, requires_grad=True) for each in sample(2))
    fused = lw.fuse(lambda a, x: program(np, lw, a, x), ndim=(2, 1))
    assert torch.autograd.gradcheck(fused, (a[0], x), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(fused, (a, x[0]), check_fwd_over_rev=True)
    assert torch.autograd.gradcheck(lw.grad(fused, 1), (a, x), check_forward_ad=True)


@pytest.mark.parametrize("size", [2, 3, 4, 9])
def test_a_tangent_that_starts_as_zero_reaches_a_carry_late(size):
    def delayed(x):
        """Each trip moves the entries along by one."""
        first = (x, *(size - 1) * [np.float64(1)])
        return lw.scan(
            lambda c, _: ((c[-1], *(2 * y for y in c[:-1])), None), first, None, size - 1
        )

    moved = lw.jvp(lambda x: delayed(x)[0][-1], (3.0,), (1.0,))
    assert moved == (3 * 2 ** (size - 1), 2 ** (size - 1))


def test_jacobians_nest_as_jaxs():
    def function(p, scale, x):
        return {"sum": p["a"] @ x * scale, "pair": (p["b"][0] * x[:2], x[:0])}

    p, x = {"a": RNG.normal(size=(2, 3)), "b": (0.5, RNG.normal(size=(4,)))}, RNG.normal(size=3)
    for argnums in 0, -1, (2, 0):
        assert_trees_near(
            lw.jacobian(function, argnums)(p, 3, x), jax.jacobian(function, argnums)(p, 3, x)
        )


def test_complex_gradients_are_those_of_a_vjp():
    z = np.array([1 + 2j, 3 - 1j])
    np.testing.assert_allclose(lw.grad(lambda z: (z * z).real.sum())(z), 2 * z.conj())
    np.testing.assert_allclose(lw.jacobian(lambda z: abs(z) ** 2)(z), np.diag(2 * z))
    np.testing.assert_allclose(lw.jacobian(lambda x: (x * z).sum())(z.real), z)
    np.testing.assert_allclose(lw.jvp(np.square, (z,), (1j * z,))[1], 2j * z * z)


@pytest.mark.usefixtures("backend")
def test_a_jacobians_other_entries_are_zero_beside_an_infinite_one():
    x = np.array([0.0, 4, 1])
    expected = np.diag([np.inf, 0.25, 0.5])
    np.testing.assert_array_equal(lw.jacobian(np.sqrt)(x), expected)
    np.testing.assert_array_equal(lw.jacobian(lambda x: np.sqrt(x)[:2])(x), expected[:2])


@pytest.mark.parametrize("n", [2, 3, 4])
def test_the_hessian_of_a_determinant_is_right_at_every_rank(n):
    def by_permutations(a):
        terms = (
            (-1) ** j * a[0, j] * by_permutations(jnp.delete(a[1:], j, 1)) for j in range(len(a))
        )
        return sum(terms) if len(a) else 1.0

    a = np.stack([RNG.normal(size=(n, rank)) @ RNG.normal(size=(rank, n)) for rank in range(n + 1)])
    found = lw.hessian(lw.fuse(lw.det, ndim=2))(a)
    assert_trees_near(found, jax.vmap(jax.hessian(by_permutations))(a))


def dropped_trips(p, xs):
    """The trips at NaN are dropped inside the loop for the carry, and outside it for the terms."""

    def step(c, x):
        return np.where(np.isnan(x), c, np.sin(c * x * p)), (c - x) ** 2 * p

    last, terms = lw.scan(step, p, xs)
    return last + np.where(np.isnan(xs), 0, terms).sum()


def dropped_later(p, xs):
    """A NaN is carried for one trip."""
    last, _ = lw.scan(lambda c, x: (np.where(np.isnan(c), p, c) * x * p, None), p, xs)
    return last


def dropped_constant(p, xs):
    nan = np.sqrt(-p)
    inside = lw.scan(lambda c, x: (np.where(p < 0, c * nan, c * p), None), p, xs)[0]
    return inside + lw.while_loop(lambda c: c < 0, lambda c: c + nan, p)


def dropped_loop(p, xs):
    def spoilt():
        return lw.scan(lambda c, x: ((c[0] * x * p, c[0] + c[1]), None), (p, p), xs)[0][1]

    return lw.cond(p < 0, spoilt, lambda: p**3)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("program", [dropped_trips, dropped_later, dropped_constant, dropped_loop])
def test_what_is_dropped_adds_nothing_through_a_loop(program):
    p, xs, step = np.float64(0.7), np.array([0.5, np.nan, 1.5, np.nan, np.nan, 2]), 1e-4
    with np.errstate(invalid="ignore"):
        below, at, above = (program(p + k * step, xs) for k in (-1, 0, 1))
    slope, curvature = (above - below) / (2 * step), (above - 2 * at + below) / step**2
    fused = lw.fuse(program, ndim=(0, 1))
    assert lw.grad(fused)(p, xs) == pytest.approx(slope, rel=1e-6)
    assert lw.jvp(fused, (p, xs), (1.0, None))[1] == pytest.approx(slope, rel=1e-6)
    assert lw.hessian(fused)(p, xs) == pytest.approx(curvature, rel=1e-5)
    assert lw.grad(lw.grad(fused))(p, xs) == pytest.approx(curvature, rel=1e-5)


@pytest.mark.usefixtures("backend")
def test_a_derivative_fails_where_its_function_does():
    slope = lw.grad(lw.fuse(lambda a: lw.inv(a).sum(), ndim=2))
    found, info = slope(np.array([2.0, 0]).reshape(2, 1, 1), return_info=True)
    np.testing.assert_array_equal(found.ravel(), [-0.25, np.nan])
    assert info.tolist() == [0, 1001]


class Spring:
    stiffness = 2.0

    @lw.fuse(ndim=0)
    def energy(self, x):
        return self.stiffness * x**2 / 2


def test_a_derivative_follows_captured_values_and_pickles():
    spring = Spring()
    force = lw.grad(spring.energy)
    for spring.stiffness in 2.0, 3.0, 5.0:
        assert force([1, 2]).tolist() == [spring.stiffness, 2 * spring.stiffness]
    assert pickle.loads(pickle.dumps(force))(3.0) == 15


def test_stop_gradient_detaches_a_frameworks_arrays():
    assert not lw.stop_gradient({"x": torch.ones(1, requires_grad=True)})["x"].requires_grad
    assert jax.grad(lambda x: x * lw.stop_gradient(x))(3.0) == 3


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (
            lambda x: lw.grad(np.sin)(x),
            TypeError,
            r"one real number, got float64\[2\]; use jacobian",
        ),
        (lambda x: lw.grad(lambda x: 1j * x[0])(x), TypeError, "one real number, got complex128"),
        (lambda x: lw.grad(np.sum, 1)(x), ValueError, "argnums"),
        (lambda x: lw.grad(np.dot, (0, -2))(x, x), ValueError, "different ones"),
        (lambda x: lw.grad(x), TypeError, "it takes a function"),
        (lambda x: lw.jacobian(np.exp)(1j * x), TypeError, "real and imaginary parts"),
        (
            lambda x: lw.jacobian(np.sin)(np.ones(10**6)),
            ValueError,
            "more than 250000 steps|entries",
        ),
        (lambda x: lw.jacobian(lambda x: x)(np.ones((2, 2, 2))), ValueError, "at most 4 axes"),
        (lambda x: lw.jvp(np.sin, x, x), TypeError, "must be tuples"),
        (
            lambda x: lw.jvp(np.sin, (x,), (x[:1],)),
            ValueError,
            r"tangents\[0\] must be an array of shape",
        ),
        (lambda x: lw.jvp(np.sin, (x,), (1j * x,)), TypeError, "must be real"),
    ],
)
def test_a_mistake_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call(np.ones(2))


def test_a_surrogate_gives_the_derivatives():
    def function(x):
        return lw.with_derivative((np.floor(x), 1), (x**3, x))

    assert function(2.5) == (2, 1)
    assert lw.jacobian(function)(2.5) == (18.75, 1)
    assert lw.hessian(function)(2.5) == (15, 0)


def test_an_implicit_root_of_a_matrix_equation():
    def root(a):
        return lw.implicit_root(lambda x: x @ x - a, lw.stop_gradient(lw.sqrtmh(a)))

    a, d = np.array([[3.0, 1], [1, 2]]), np.array([[1.0, 2], [2, -1]])
    np.testing.assert_allclose(lw.jvp(root, (a,), (d,)), lw.jvp(lw.sqrtmh, (a,), (d,)))
    for function, x, text in [
        (np.sum, a, "for each of the 4"),
        (abs, np.ones(1025), "at most 1024"),
    ]:
        with pytest.raises(ValueError, match=text):
            lw.fuse(lambda x: lw.implicit_root(function, x), ndim=x.ndim)(x)  # noqa: B023
