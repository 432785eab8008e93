"""What is particular to JAX."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from jax.test_util import check_grads
from problems import (
    DIFFERENTIABLE,
    Problem,
    assert_all_close,
    each_differentiable_row,
    each_row,
    hardest,
)

import lanewise as lw
from table import TABLE, assert_close


def kernels(function, *arguments):
    """The operations in the compiled program, in order. No other custom call may be there."""
    text = jax.jit(function).lower(*arguments).compile().as_text()
    assert set(re.findall(r'custom_call_target="(.*?)"', text)) == {"lanewise"}
    programs = re.findall(r'program = ".*?call (\w+)(.*?)"', text)
    return [name + "_vjp" * rest.count("vjp") for name, rest in programs]


def total(function):
    return lambda *xs: sum(jnp.sum(y * y).real for y in jax.tree.leaves(function(*xs)))


def system(**options):
    return tuple(map(jnp.asarray, TABLE["solve"].sample(**options).operands.values()))


def assert_like_jax(make, *arguments):
    """`make` turns a `solve` into a function, which must be the same with lanewise's and JAX's."""
    found, expected = (jax.jit(make(solve))(*arguments) for solve in (lw.solve, jnp.linalg.solve))
    assert_all_close(jax.tree.leaves(found), jax.tree.leaves(expected), 1e-11)


@pytest.mark.parametrize(
    "row",
    [  # A sample, since test_derivatives.py takes every row through JAX to second order.
        pytest.param(row, id=row.name, marks=pytest.mark.slow if i % 3 else ())
        for i, row in enumerate(DIFFERENTIABLE)
    ],
)
@pytest.mark.parametrize("dtype", [np.complex128, pytest.param(np.float64, marks=pytest.mark.slow)])
def test_check_grads_to_second_order_in_both_modes(row, dtype):
    problem = Problem(hardest(row, dtype))
    function = jax.jit(lambda *xs: problem.symmetrized(*xs))
    check_grads(function, list(map(jnp.asarray, problem.primals)), order=2, modes=("fwd", "rev"))


@each_differentiable_row
def test_a_gradient_is_two_kernels_with_or_without_vmap(row):
    problem = Problem(row.sample())
    name = row.name
    gradient = jax.grad(total(problem), range(len(problem.primals)))
    if "pivots" not in problem.sample.operands:  # which are constants here, and so shared
        assert kernels(jax.vmap(gradient), *problem.primals) == [name, name + "_vjp"]
        assert_all_close(jax.vmap(gradient)(*problem.primals), gradient(*problem.primals), 1e-13)
    assert kernels(gradient, *problem.primals) == [name, name + "_vjp"]


@each_row
def test_vmap_over_any_of_the_operands(row):
    sample = hardest(row)
    other = sample.mapped(lambda x: x if x.dtype.kind == "i" else 2 * x)
    for key in sample.operands:
        stack = np.stack([sample.operands[key], other.operands[key]], -1)
        found = jax.vmap(lambda x, key=key: sample.with_operands(**{key: x}).run(), -1)(stack)
        for i, each in enumerate([sample, sample.with_operands(**{key: other.operands[key]})]):
            assert_close(tuple(np.asarray(x)[i] for x in found), each.expected(), each)


@pytest.mark.parametrize("n", [3, 17])
def test_vmap_leaves_an_unbatched_matrix_unbatched(n):
    a, b = system(n=n, batches=((), (5,)))

    def per_sample(solve):
        return jax.vmap(jax.value_and_grad(total(solve), 1), (None, 0))

    assert_like_jax(per_sample, a, b)
    assert f"5x{n}x{n}" not in jax.jit(per_sample(lw.solve)).lower(a, b).as_text()


@pytest.mark.parametrize("outer", [jax.jacfwd, jax.jacrev])
@pytest.mark.parametrize("inner", [jax.jacfwd, jax.jacrev])
def test_every_nesting_of_the_two_modes(outer, inner):
    assert_like_jax(lambda solve: outer(inner(total(solve), (0, 1)), (0, 1)), *system())


def test_the_hessian_of_det():
    expected = np.fliplr(np.diag([1.0, -1, -1, 1]))
    np.testing.assert_allclose(
        jax.hessian(lw.det)(3 * jnp.eye(2)).reshape(4, 4), expected, atol=1e-15
    )


@pytest.mark.parametrize("wrap", [lambda step: step, jax.checkpoint], ids=["plain", "checkpoint"])
def test_scan_to_second_order(wrap):
    def make(solve):
        def loss(a, b):
            return jnp.sum(jax.lax.scan(wrap(lambda x, a: (solve(a, x),) * 2), b, a)[1] ** 2)

        return lambda a, b: (jax.grad(loss, (0, 1))(a, b), jax.hessian(loss)(a, b))

    assert_like_jax(make, *system(batches=((3,), ())))


def test_linear_calls_can_be_transposed_and_others_say_why_not():
    a, b = system(dtype=np.complex128)
    assert_like_jax(lambda solve: jax.linear_transpose(lambda b: solve(a, b), b), b)
    with pytest.raises(NotImplementedError, match="solve: it is not linear"):
        jax.linear_transpose(lambda a: lw.solve(a, b), a)(b)


def test_a_product_serves_jaxs_own_iterative_solver():
    a, b = system(assume="positive_definite", batches=((), ()))

    def iterative(a, b):
        return jax.scipy.sparse.linalg.cg(lambda x: lw.matmul(a, x), b, tol=1e-14)[0]

    found, expected = (jax.grad(total(solve), (0, 1))(a, b) for solve in (iterative, lw.solve))
    assert_all_close(found, expected, 1e-10)


def test_it_runs_with_jit_disabled_and_in_32_bits():
    with jax.disable_jit(), jax.enable_x64(False):
        value, gradient = jax.value_and_grad(lw.det)(jnp.diag(jnp.array([2.0, 3.0])))
        assert lw.solve(jnp.eye(2, dtype=int), np.ones(2)).dtype == value.dtype == np.float32
    np.testing.assert_array_equal(gradient, np.diag([3, 2]))


def test_a_failed_matrix_is_nan():
    found = lw.inv(jnp.stack([jnp.zeros((2, 2)), jnp.eye(2)]))
    np.testing.assert_array_equal(found, [np.full((2, 2), np.nan), np.eye(2)])


def mesh_of(kind):
    return jax.make_mesh((2,), ("batch",), (kind,), devices=jax.devices("cpu"))


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_shard_map_keeps_the_work_local_and_sums_a_shared_gradient(kind, shared):
    a, b = system(batches=(() if shared else (4,), (4,)))
    mesh, specs = mesh_of(kind), (P() if shared else P("batch"), P("batch"))
    placed = [jax.device_put(x, NamedSharding(mesh, s)) for x, s in zip((a, b), specs, strict=True)]
    sharded = jax.shard_map(lw.solve, mesh=mesh, in_specs=specs, out_specs=P("batch"))
    with jax.set_mesh(mesh):
        assert "all-gather" not in jax.jit(sharded).lower(*placed).compile().as_text()
        found = [sharded(*placed), *derivatives(sharded)(*placed)]
    assert_all_close(found, [jnp.linalg.solve(a, b), *derivatives(jnp.linalg.solve)(a, b)], 1e-11)


def derivatives(solve):
    """The gradient, and a product with the Hessian."""
    gradient = jax.grad(total(solve), (0, 1))
    return jax.jit(lambda *xs: (*gradient(*xs), *jax.jvp(gradient, xs, xs)[1]))


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_sharded_arrays_work_without_shard_map(kind, mapped):
    a, b = system(batches=((4,), (4,)))
    mesh = mesh_of(kind)
    placed = jax.device_put((a, b), NamedSharding(mesh, P("batch")))
    with jax.set_mesh(mesh):
        x = lw.solve(*placed)
        found = (jax.vmap(derivatives(lw.solve)) if mapped else derivatives(lw.solve))(*placed)
    assert jax.typeof(x) == jax.typeof(placed[1])
    assert_all_close(
        [x, *found], [jnp.linalg.solve(a, b), *derivatives(jnp.linalg.solve)(a, b)], 1e-11
    )


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("n", [3, 70])  # the larger saves its factors
def test_a_sharded_batch_is_never_gathered(kind, shared, n):
    sample = TABLE["solve"].sample(n=n, batches=(() if shared else (3, 4), (3, 4)))
    a, b = sample.operands.values()
    mesh, split = mesh_of(kind), P(None, "batch")
    placed = jax.device_put(
        (a, b), (NamedSharding(mesh, P() if shared else split), NamedSharding(mesh, split))
    )
    with jax.set_mesh(mesh):
        for function in (jax.jit(lw.solve), derivatives(lw.solve)):
            assert "all-gather" not in function.lower(*placed).compile().as_text()
        found = [jax.jit(lw.solve)(*placed), *derivatives(lw.solve)(*placed)]
    assert found[0].sharding.is_equivalent_to(placed[1].sharding, 4)
    assert_all_close(found, [lw.solve(a, b), *derivatives(lw.solve)(a, b)], 1e-11)


@pytest.mark.parametrize("spec", [P(None, "batch"), P(None, None, "batch"), P()])
def test_sharded_matrices_and_uneven_batches_are_right(spec):
    a, b = TABLE["solve"].sample(n=4, batches=((3,), ())).operands.values()
    mesh = mesh_of(AxisType.Auto)

    def solve(a, b):
        return lw.solve(jax.lax.with_sharding_constraint(2 * a, NamedSharding(mesh, P("batch"))), b)

    placed = jax.device_put(a, NamedSharding(mesh, spec))
    assert_all_close(
        derivatives(solve)(placed, b), derivatives(lambda a, b: lw.solve(2 * a, b))(a, b), 1e-11
    )
    assert_all_close(derivatives(lw.solve)(placed, b), derivatives(lw.solve)(a, b), 1e-11)


def exported(function, *shapes):
    allowed = [jax.export.DisabledSafetyCheck.custom_call(name) for name in lw.jax_targets()]
    scope = jax.export.SymbolicScope()
    specs = [jax.ShapeDtypeStruct(jax.export.symbolic_shape(x, scope=scope), float) for x in shapes]
    return jax.export.export(jax.jit(function), disabled_checks=allowed)(*specs)


def test_an_export_with_a_symbolic_batch_keeps_values_and_gradients():
    def function(a, b):
        x = jax.vmap(lw.solve, (0, None))(a, b)
        return lw.eigvalsh(lw.matmul(x, x, trans_b="T")) * lw.slogdet(a)[1][..., None]

    program = jax.export.deserialize(
        exported(function, "i, j, 3, 3", "3, 3").serialize(vjp_order=1)
    )
    for batch in [(1, 1), (2, 5)]:
        a, b = TABLE["solve"].sample(n=3, k=3, batches=(batch, ())).operands.values()
        found, expected = (
            jax.value_and_grad(total(f), (0, 1))(a, b) for f in (program.call, function)
        )
        assert_all_close(jax.tree.leaves(found), jax.tree.leaves(expected), 1e-12)


def test_an_export_refuses_symbolic_matrices():
    with pytest.raises(ValueError, match="inv: only batch axes may be symbolic"):
        exported(lw.inv, "4, n, n")


def test_mixed_devices_are_both_named():
    a, b = map(jax.device_put, system(), jax.devices("cpu"))
    with pytest.raises(ValueError, match=r"(?s)device ids \[0\].*device ids \[1\]"):
        lw.solve(a, b)
