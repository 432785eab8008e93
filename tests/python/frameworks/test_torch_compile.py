"""torch.compile, torch.export, and the operators that they see."""

import numpy as np
import pytest
import torch
from drivers import TORCH
from problems import Problem, assert_all_close, each_row, hardest
from torch.autograd import forward_ad

import lanewise as lw
from lanewise._adapters import layout
from lanewise._adapters.torch.kernels import Request
from lanewise._declarations import OPERATIONS
from table import TABLE


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def compiled(function, backend="aot_eager", **options):
    return torch.compile(function, fullgraph=True, backend=backend, **options)


@each_row
def test_opcheck(row):
    sample = hardest(row, np.float64).mapped(TORCH.array)
    operands = tuple(sample.operands.get(x.name) for x in OPERATIONS[row.name].inputs)
    call = layout.lift(row.name, operands, sample.flags)
    tracked = [
        x.clone().requires_grad_(row.differentiable and x.is_floating_point())
        for x in call.operands
    ]
    request = Request(row.name, call.flags, return_info=row.has_info)
    assert set(torch.library.opcheck(*request.as_operator(tracked)).values()) == {"SUCCESS"}


@each_row
def test_one_graph_serves_every_batch_size_forward_and_backward(row):
    graphs = []

    def counting(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    flags = hardest(row).flags
    function = compiled(lambda operands: row.function(**operands, **flags), counting)
    for size in (5, 2, 3):  # the last two are also sizes of the matrices
        problem = Problem(hardest(row, batches=((size,), (size,))))
        sample = problem.sample.mapped(
            lambda x: TORCH.array(x, row.differentiable and x.dtype.kind == "c")
        )
        for x in sample.operands.values():
            torch._dynamo.mark_dynamic(x, 0) if x.ndim > 1 else None
        found = function(sample.operands)
        found = found if isinstance(found, tuple) else (found,)
        torch.testing.assert_close(found, sample.run(), rtol=0, atol=0)
        if row.differentiable:
            leaves = [sample.operands[name] for name in problem.names]
            outputs = found[: OPERATIONS[row.name].cotangents]
            gradients = TORCH.pull(outputs, leaves, map(TORCH.array, problem.gradients), False)
            expected = TORCH.vjp(problem, problem.primals, problem.gradients)
            assert_all_close(map(TORCH.numpy, gradients), expected, 1e-13)
    assert len(graphs) == 1


def test_matrix_sizes_may_be_dynamic_too():
    def function(a, b, alpha):
        return lw.matmul(b, lw.solve(a, b), trans_a="T", alpha=alpha), *lw.lu_factor(b)

    dynamic = compiled(function, dynamic=True)
    for n, k in [(3, 5), (3, 7), (3, 2), (17, 4)]:
        a, b = TORCH.leaves(TABLE["solve"].sample(n=n, k=k).operands.values())
        found, expected = dynamic(a, b, 0.5), function(a, b, 0.5)
        torch.testing.assert_close(found, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(x[0].sum(), (a, b)) for x in (found, expected))
        )


def test_constants_failure_and_out_in_a_graph():
    def function(a, b, out):
        x, info = lw.solve(a, [1, 2], return_info=True)
        return lw.matmul(b, x, trans_b="T"), info, lw.inv(a, out=out)

    a, out = torch.stack([torch.zeros(2, 2), 2 * torch.eye(2)]), torch.zeros(2, 2, 2)
    product, info, _ = compiled(function)(a, np.eye(2, dtype=np.float32), out)
    np.testing.assert_array_equal(product, [[np.nan, 0.5], [np.nan, 1]])
    np.testing.assert_array_equal(out[:, 0, 0], [np.nan, 0.5])
    assert info.tolist() == [1, 0]


@pytest.mark.parametrize("transform", [torch.func.grad, torch.vmap, torch.func.jacfwd])
def test_transforms_inside_a_graph(transform):
    function = transform(lambda a: lw.inv(a).square().sum())
    a = TORCH.array(TABLE["inv"].sample().operands["a"])
    torch.testing.assert_close(compiled(function)(a), function(a))


def test_forward_mode_inside_a_graph():
    def tangent(a, da):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(lw.inv(forward_ad.make_dual(a, da))).tangent

    found = compiled(tangent)(2 * torch.eye(2), torch.ones(2, 2))
    torch.testing.assert_close(found, torch.full((2, 2), -0.25))


def test_export_keeps_values_and_gradients():
    class Model(torch.nn.Module):
        def forward(self, a, b):
            return lw.solve(a, b, vector=True)

    a, b = TORCH.leaves(TABLE["solve"].sample(vector=True).operands.values())
    exported = torch.export.export(Model(), (a.detach(), b.detach())).module()
    found, expected = (torch.autograd.grad(f(a, b).sum(), (a, b)) for f in (exported, Model()))
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("fuses", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_inductor(fuses):
    """With steps of its own to fuse, Inductor also runs a C++ compiler."""

    def function(solve, a, b):
        return solve(a * 2, b).square() if fuses else solve(a.mT, b)

    a, b = TORCH.leaves(TABLE["solve"].sample().operands.values())
    found, expected = (
        torch.autograd.grad(f(solve, a, b).sum(), (a, b))
        for f, solve in [(compiled(function, "inductor"), lw.solve), (function, torch.linalg.solve)]
    )
    torch.testing.assert_close(found, expected)
