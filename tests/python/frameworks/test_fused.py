"""Every framework takes a fused function, as it does any operation."""

import dask.array as da
import jax
import jax.numpy as jnp
import numpy as np
import paddle
import pytest
import torch
from drivers import TORCH, each_framework
from problems import assert_all_close

import lanewise as lw
from processes import run_python

H = np.eye(2, 3) + 0.1


def update(x, p, z, r):
    gain = lw.solve(H @ p @ H.T + r, H @ p).T
    return np.sin(x) + gain @ (z - H @ x), p - gain @ H @ p


def by_calls(x, p, z, r):
    """The same of a batch, with whichever sine its framework has."""
    sine = (torch if isinstance(x, torch.Tensor) else np).sin
    hp = lw.matmul(H, p)
    gain = lw.solve(lw.matmul(hp, H.T, add=r), hp)
    change = lw.matvec(gain, z - lw.matvec(H, x), trans="T")
    return sine(x) + change, p - lw.matmul(gain, hp, trans_a="T")


fused = lw.fuse(update, ndim=(1, 2, 1, 2))


def draw(seed, dtype=float):
    rng = np.random.default_rng(seed)

    def random(*shape):
        return rng.normal(size=shape) / 4 + (
            1j * rng.normal(size=shape) / 4 if dtype is complex else 0
        )

    return (
        random(4, 5, 3),
        random(4, 5, 3, 3) + np.eye(3),
        random(5, 2),
        random(2, 2) + 2 * np.eye(2),
    )


def tensors(arrays, tracked=False):
    return [torch.tensor(x, requires_grad=tracked) for x in arrays]


@each_framework
@pytest.mark.parametrize("dtype", [float, complex])
def test_results_and_two_orders_of_derivatives_are_those_of_the_separate_calls(framework, dtype):
    primals, gradients, directions = draw(0, dtype), draw(1, dtype)[:2], draw(2, dtype)
    assert_all_close(
        [*map(framework.numpy, fused(*map(framework.array, primals)))], by_calls(*primals), 1e-13
    )
    assert_all_close(
        framework.vjp(fused, primals, gradients), TORCH.vjp(by_calls, primals, gradients), 1e-12
    )
    assert_all_close(
        framework.hvp(fused, primals, gradients, directions),
        TORCH.hvp(by_calls, primals, gradients, directions),
        1e-11,
    )


@each_framework
def test_constants_join_a_frameworks_arrays_and_other_kinds_of_result_come_back(framework):
    several = lw.fuse(lambda a, b, s: (lw.matrix_rank(a), a * s + b, a > b), ndim=(2, 1, 0))
    a = framework.array(np.array([np.eye(2), np.ones((2, 2))], np.float32))
    rank, total, larger, info = map(framework.numpy, several(a, [0, 1], 0.5, return_info=True))
    assert [x.dtype.name for x in (rank, total, larger, info)] == [
        "int32",
        "float32",
        "bool",
        "int32",
    ]
    assert (rank.tolist(), total[0].tolist(), larger[1].tolist()) == (
        [2, 1],
        [[0.5, 1], [0, 1.5]],
        [[True, False]] * 2,
    )
    found = framework.vjp(lambda a: several(a, [0, 1], 0.5)[1:2], [np.eye(2)], [np.ones((2, 2))])
    assert found[0].tolist() == [[0.5, 0.5]] * 2


def loss(function):
    return lambda *xs: sum((y * y).sum() for y in function(*xs))


@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile_holds_it_whole(dynamic):
    torch._dynamo.reset()
    fresh = lw.fuse(update, ndim=(1, 2, 1, 2))
    compiled = torch.compile(loss(fresh), backend="aot_eager", fullgraph=True, dynamic=dynamic)
    for length in (4, 3):
        x, p, *rest = draw(length)
        leaves = tensors([x[:length], p[:length], *rest], True)
        found, expected = (
            torch.autograd.grad(f(*leaves), leaves) for f in (compiled, loss(by_calls))
        )
        torch.testing.assert_close(found, expected)


def test_torch_export_and_functionalize_hold_it():
    class Module(torch.nn.Module):
        def forward(self, *xs):
            return fused(*xs)

    first, second = tensors(draw(0)), tensors(draw(1), True)
    exported = torch.export.export(Module(), tuple(first)).module()
    found, expected = (torch.autograd.grad(loss(f)(*second), second) for f in (exported, by_calls))
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.func.functionalize(fused)(*first), by_calls(*first))


def test_torchs_transforms_compose():
    func, (x, p, z, r) = torch.func, tensors(draw(0))
    for transform in [
        lambda f: func.vmap(f, (1, 1, 0, None))(x, p, z, r),
        lambda f: func.vmap(func.grad(loss(f), (2, 3)), (0, 0, None, None))(x, p, z, r),
        lambda f: func.grad(loss(func.vmap(f, (0, 0, None, None))), 3)(x, p, z, r),
        lambda f: func.hessian(loss(f), 3)(x, p, z, r),
        lambda f: func.jacrev(func.jacfwd(loss(f), 2), 3)(x, p, z, r),
        lambda f: func.jacfwd(func.jacfwd(loss(f), 2), 3)(x, p, z, r),
    ]:
        torch.testing.assert_close(transform(fused), transform(by_calls))


def test_torchs_views_and_failures():
    x, p, z, r = tensors(draw(0, complex))
    torch.testing.assert_close(
        fused(x.conj(), p.mH, z.conj().imag, r), by_calls(x.conj(), p.mH, z.conj().imag, r)
    )
    with pytest.raises(lw.LinAlgError, match="step 1, solve"):
        fused(x, 0 * p, z, 0 * r.requires_grad_())
    with pytest.raises(TypeError, match="r must be dense"):
        fused(x, p, z, r.detach().to_sparse())


def test_jaxs_transforms_compose():
    x, p, z, r = draw(0)
    given = tensors((x, p, z, r))
    func = torch.func

    def scanned(x, p, z, r):
        return jax.lax.scan(lambda state, _: (fused(*state, z, r), None), (x, p), length=3)[0]

    def looped(x, p, z, r):
        return by_calls(*by_calls(*by_calls(x, p, z, r), z, r), z, r)

    hessian = func.hessian(loss(by_calls), 3)
    for ours, theirs in [
        (jax.vmap(fused, (1, 1, 0, None)), func.vmap(by_calls, (1, 1, 0, None))),
        (
            jax.vmap(jax.grad(loss(fused), (2, 3)), (0, 0, None, None)),
            func.vmap(func.grad(loss(by_calls), (2, 3)), (0, 0, None, None)),
        ),
        (jax.grad(loss(jax.vmap(fused, (0, 0, None, None))), 3), func.grad(loss(by_calls), 3)),
        (jax.hessian(loss(fused), 3), hessian),
        (jax.jacrev(jax.jacfwd(loss(fused), 3), 3), hessian),
        (jax.jacrev(jax.jacrev(loss(jax.checkpoint(fused)), 3), 3), hessian),
        (jax.grad(loss(scanned), 3), func.grad(loss(looped), 3)),
        (jax.hessian(loss(scanned), 3), func.hessian(loss(looped), 3)),
    ]:
        found, expected = (
            jax.tree.leaves(jax.jit(ours)(x, p, z, r)),
            jax.tree.leaves(theirs(*given)),
        )
        assert_all_close([*map(np.asarray, found)], [y.numpy() for y in expected], 1e-10)


def test_jax_differentiates_at_a_python_number():
    power = lw.fuse(lambda x, y: x * x * y, ndim=0)
    square = lw.fuse(lambda x: x * x, ndim=0)
    assert jax.grad(square)(3.0) == jax.jit(jax.grad(square))(3.0) == 6
    assert jax.grad(jax.grad(square))(3.0) == jax.hessian(square)(3.0) == 2
    assert jax.jvp(square, (3.0,), (1.0,)) == (9, 6)
    assert jax.vjp(square, 3.0)[1](1.0) == (6,)
    assert jax.linearize(square, 3.0)[1](1.0) == 6
    assert jax.grad(square, holomorphic=True)(3j) == 6j
    assert jax.jacrev(power, (0, 1))(3.0, 2.0) == jax.jacfwd(power, (0, 1))(3.0, 2.0) == (12, 9)
    assert jax.vmap(jax.grad(power), (None, 0))(3.0, jnp.arange(2.0)).tolist() == [0, 6]
    assert jax.linear_transpose(lambda y: power(3.0, y), 1.0)(1.0) == (9,)
    assert jax.grad(lambda s: lw.matmul(jnp.eye(2), jnp.eye(2), add=s).sum())(3.0) == 4
    assert jax.vjp(lambda x: lw.matmul(x, x), jnp.ones(2))[1](1.0)[0].tolist() == [2, 2]
    assert jax.vjp(lw.det, jnp.eye(1))[1](1.0)[0] == 1


def test_jax_transposes_a_batch_of_tangents_at_one_point():
    x, p, z, r = map(jnp.asarray, draw(0))
    _, linear = jax.linearize(lambda r: fused(x, p, z, r)[0], r)
    seeds = np.random.default_rng(0).normal(size=(2, *x.shape))
    (found,) = jax.linear_transpose(jax.vmap(linear), jnp.stack([r, r]))(seeds)
    np.testing.assert_allclose(
        found, [jax.linear_transpose(linear, r)(seed)[0] for seed in seeds], 1e-12
    )


def test_jax_gives_nan_for_a_failure_and_checks_the_batch():
    x, p, z, r = map(jnp.asarray, draw(0))
    assert jnp.isnan(fused(x, 0 * p, z, 0 * r)[0]).all()
    with pytest.raises(ValueError, match="update: the batch axes must broadcast"):
        fused(x, p, z[:2], r)


def test_jax_keeps_a_sharded_batch_where_it_is():
    script = """
import jax, numpy as np, lanewise as lw
from jax.sharding import Mesh, NamedSharding, PartitionSpec
jax.config.update("jax_num_cpu_devices", 2)
f = lw.fuse(lambda a, b: lw.solve(a, b) ** 2, ndim=(2, 1))
shards = NamedSharding(Mesh(jax.devices(), "d"), PartitionSpec("d"))
a = jax.device_put(np.tile(2 * np.eye(3), (8, 1, 1)), shards)
gradient = jax.jit(jax.grad(lambda a, b: f(a, b).sum(), 1))
print(gradient(a, np.ones(3)), "all-gather" in gradient.lower(a, np.ones(3)).compile().as_text())
"""
    assert run_python("-c", script).strip() == "[4. 4. 4.] False"


def test_paddle_notices_an_argument_that_was_changed_in_place():
    x, p, z, r = (paddle.to_tensor(v) for v in draw(0))
    r.stop_gradient = False
    found = fused(x, p, z, r)[0].sum()
    z.add_(z)
    with pytest.raises((RuntimeError, OSError), match="changed in place"):
        found.backward()


def test_dask_runs_it_lazily_on_each_chunk():
    x, p, z, r = draw(0)
    found = fused(da.from_array(x, (3, 2, 1)), da.from_array(p, 2), z, r, return_info=True)
    assert [y.chunks[2:] for y in found] == [((3,),), ((3,), (3,)), ()]
    assert_all_close(da.compute(*found[:2]), fused(x, p, z, r), 0)
    assert (
        lw.fuse(lambda x: x > 0, ndim=1)(da.from_array(x, 2)).compute().tolist() == (x > 0).tolist()
    )
    p[3, 4] = 0
    failing = fused(x, da.from_array(p, 2), z, 0 * r)[0]
    with pytest.raises(lw.LinAlgError, match=r"index \(3, 4\).*step 1, solve"):
        failing.compute()


def test_dask_sends_it_to_other_processes():
    x = da.from_array(draw(0)[0], 2)
    found = lw.fuse(lambda x: x @ x, ndim=1)(x).compute(scheduler="processes", num_workers=1)
    np.testing.assert_allclose(found, (x * x).sum(-1))
