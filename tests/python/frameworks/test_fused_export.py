"""A compiled or exported program holds its fused functions whole, and keeps nothing else alive."""

import gc
import weakref
from pathlib import Path

import jax
import numpy as np
import torch

import lanewise as lw
from lanewise._adapters.jax.primitive import Source
from processes import run_alone, run_python

A = np.random.default_rng(0).normal(size=(4, 3, 3)) + 3 * np.eye(3)
WEIGHTS = np.arange(1.0, 4)
#: Those of `energy`, and the gradient of their sum.
VALUES = np.linalg.inv(A) @ WEIGHTS @ WEIGHTS
GRADIENT = -(WEIGHTS @ np.linalg.inv(A))[:, :, None] * (np.linalg.inv(A) @ WEIGHTS)[:, None]


def energy(a):
    """wᵀ a⁻¹ w, by way of each kind of region."""

    def step(total, unit):
        return total + lw.jvp(lambda w: w @ np.linalg.solve(a, WEIGHTS), (WEIGHTS,), (unit,))[
            1
        ], None

    def once(s):
        return lw.while_loop(lambda c: c[1] < 1, lambda c: (c[0] * s, c[1] + 1), (1.0, 0))[0]

    return lw.grad(lambda s: once(s) * lw.scan(step, 0, np.diag(WEIGHTS))[0])(2.0)


def run_in_torch(path):
    a = torch.tensor(A, requires_grad=True)
    lw.det(a)  # which registers the operator
    found = torch.export.load(path).module()(a)
    np.testing.assert_allclose(found.detach(), VALUES)
    np.testing.assert_allclose(torch.autograd.grad(found.sum(), a)[0], GRADIENT)


def test_pytorchs_export_runs_in_another_process(tmp_path):
    class Module(torch.nn.Module):
        def forward(self, a):
            return lw.fuse(energy, ndim=2)(a)

    shapes = ({0: torch.export.Dim("batch")},)
    program = torch.export.export(Module(), (torch.ones(2, 3, 3).double(),), dynamic_shapes=shapes)
    torch.export.save(program, tmp_path / "energy.pt2")
    run_alone(run_in_torch, str(tmp_path / "energy.pt2"))


def run_in_jax(path):
    lw.jax_targets()
    with jax.enable_x64():
        program = jax.export.deserialize(bytearray(Path(path).read_bytes()))
        np.testing.assert_allclose(program.call(A), VALUES)
        np.testing.assert_allclose(jax.grad(lambda a: program.call(a).sum())(A), GRADIENT)


def test_jaxs_export_runs_in_another_process(tmp_path):
    allowed = [jax.export.DisabledSafetyCheck.custom_call(name) for name in lw.jax_targets()]
    a = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 3, 3"), float)
    program = jax.export.export(jax.jit(lw.fuse(energy, ndim=2)), disabled_checks=allowed)(a)
    (tmp_path / "energy").write_bytes(program.serialize(vjp_order=1))
    run_alone(run_in_jax, str(tmp_path / "energy"))


def test_another_process_finds_it_in_jaxs_persistent_cache(tmp_path):
    script = f"""
import jax, jax.numpy as jnp, lanewise as lw
jax.config.update("jax_compilation_cache_dir", {str(tmp_path)!r})
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
a, events = 2 * jnp.eye(2), []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name.split("/")[-1]))
print(jax.jit(lw.fuse(lambda a: lw.det(a) + 1, ndim=2))(a), "cache_hits" in events)
"""
    assert [run_python("-c", script).strip() for _ in range(2)] == ["5.0 False", "5.0 True"]


def test_jax_keeps_no_text_of_a_function_that_is_gone():
    def copies():
        gc.collect()
        return sum(type(x) is Source and "[1234.5]" in x.text for x in gc.get_objects())

    fused = lw.fuse(lambda a: 1234.5 * energy(a), ndim=2)
    fused(jax.numpy.asarray(A))
    jax.jit(jax.grad(lambda a, f=fused: f(a).sum()))(A)
    assert copies() > 0
    del fused
    assert copies() == 0


def test_a_function_is_freed_after_its_transforms():
    def jit(fused):
        jax.jit(jax.grad(lambda a: fused(a).sum()))(A)

    def backward(fused):
        fused(torch.tensor(A, requires_grad=True)).sum().backward()

    def export(fused):
        module = torch.nn.Module()
        module.forward = lambda a: fused(a)
        torch.export.export(module, (torch.tensor(A),))

    for transform in (jit, backward, export):
        fused = lw.fuse(lambda a: 2 * energy(a), ndim=2)
        transform(fused)
        function = weakref.ref(fused.__wrapped__)
        del fused
        gc.collect()
        assert function() is None, transform.__name__
