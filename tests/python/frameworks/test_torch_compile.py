"""torch.compile, torch.export, and the operators that they see."""

import numpy as np
import pytest
import torch
from drivers import TORCH
from problems import Problem, assert_all_close, each_row, hardest
from torch.autograd import forward_ad

import lanewise as lw
from lanewise._adapters import layout
from lanewise._declarations import OPERATIONS
from lanewise._programs import call_of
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
    arguments = call_of(row.name, call.flags).text, "1" * len(tracked), row.has_info, True, tracked
    assert set(torch.library.opcheck(torch.ops.lanewise.run, arguments).values()) == {"SUCCESS"}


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


scaled = lw.fuse(lambda x, s: x * s, ndim=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("kind", [float, int])
def test_one_graph_serves_every_value_of_a_scalar(kind, dtype):
    def function(a, s):
        return scaled(a, s), lw.matmul(a, a, add=s), lw.matvec(a, [s, 1])

    graph, a = compiled(function), torch.ones(2, 2, dtype=dtype)
    for turn, s in enumerate(map(kind, [2.1, 3.1, 4.1, 2**24 + 1.1, -7.1])):
        with torch.compiler.set_stance("fail_on_recompile" if turn > 1 else "default"):
            torch.testing.assert_close(graph(a, s), function(a, s), rtol=0, atol=0)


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


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, operands):
        return self.function(*operands)


@each_row
def test_export_leaves_every_axis_open(row):
    """The sides of a matrix may even change their order."""
    flag_sets = {repr(x.flags): x.flags for x in row.samples() if not x.flags.get("rotation")}
    flag_sets = [*flag_sets.values()]
    for flags in flag_sets if row.name in ("qr", "svd") else [flag_sets[0], flag_sets[-1]]:
        first, *others = (
            row.sample(n=n, m=m, k=k, batches=((size,), (size,)), **flags).mapped(TORCH.array)
            for n, m, k, size in [(23, 24, 25, 2), (3, 5, 4, 3), (5, 3, 2, 4)]
        )

        def function(*arrays, first=first):
            return first.with_operands(**dict(zip(first.operands, arrays, strict=True))).run()

        operands = [*first.operands.values()]
        axes = [[torch.export.Dim.DYNAMIC] * x.ndim for x in operands]
        program = torch.export.export(Calling(function), (operands,), dynamic_shapes=(axes,))
        for sample in others:
            given = [*sample.operands.values()]
            torch.testing.assert_close(program.module()(given), sample.run(), rtol=0, atol=0)
            assert declared_shapes(program, given) == [x.shape for x in sample.run()]


def declared_shapes(program, operands):
    """What a compiler would take its results' shapes to be."""
    nodes = [*program.graph.nodes]
    sizes = {
        symbol.node.expr: size
        for node, x in zip(nodes, operands, strict=False)
        for symbol, size in zip(node.meta["val"].shape, x.shape, strict=True)
    }
    return [
        tuple(n if isinstance(n, int) else n.node.expr.subs(sizes) for n in x.meta["val"].shape)
        for x in nodes[-1].args[0]
    ]


@pytest.mark.parametrize("strict", [False, True])
def test_export_takes_a_named_matrix_axis(strict):
    a, b = torch.arange(20.0).view(5, 4), torch.ones(4, 3)
    axes = ([{0: torch.export.Dim("m")}, None],)
    program = torch.export.export(Calling(lw.matmul), ([a, b],), dynamic_shapes=axes, strict=strict)
    for rows in (1, 2, 4, 5):
        assert torch.equal(program.module()([a[:rows], b]), a[:rows] @ b)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, mask: lw.matmul(a[0][mask], a[1]),
        lambda a, mask: lw.matmul(a[0][mask], a[1][mask], trans_a="T"),
        lambda a, mask: lw.matvec(a[0][mask], a[1, 0], add=a[1, 1][mask]),
        lambda a, mask: lw.lstsq(a[0][mask], a[1, 0][mask])[0],
        lambda a, mask: lw.qr(a[0][mask])[0],
        lambda a, mask: lw.solve(a[mask], a[0, 0]),
        lambda a, mask: scaled(a[mask], a[0]),
    ],
)
def test_export_takes_sizes_that_depend_on_data(function):
    a = torch.randn(21, 21, 21, generator=torch.manual_seed(0), requires_grad=True)
    program = torch.export.export(Calling(function), ([a, a[0, 0] > 0],)).module()
    for count in (0, 1, 4, 21):
        mask = torch.arange(21) < count
        found, expected = program([a, mask]), function(a, mask)
        torch.testing.assert_close(found, expected, rtol=0, atol=0)
        torch.testing.assert_close(*(torch.autograd.grad(x.sum(), a) for x in (found, expected)))


def test_export_checks_a_size_that_depends_on_data_when_it_is_known():
    a = torch.ones(4, 2)
    function = Calling(lambda a, mask: lw.matmul(a[mask], a[:3], trans_a="T"))
    program = torch.export.export(function, ([a, torch.arange(4) < 3],)).module()
    assert (program([a, torch.arange(4) > 0]) == 3).all()
    with pytest.raises(RuntimeError, match="Runtime assertion failed"):
        program([a, torch.arange(4) > 1])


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
