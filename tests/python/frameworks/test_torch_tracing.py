"""Every way in which PyTorch records or watches calls, but for its compiler."""

import io

import numpy as np
import pytest
import torch
from drivers import TORCH
from torch.autograd import forward_ad
from torch.func import functionalize, grad, hessian, jacfwd, jvp, vmap
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

import lanewise as lw
from lanewise.compat import torch as linalg
from table import TABLE

A, B = map(TORCH.array, TABLE["solve"].sample(batches=((2,), (2,))).operands.values())


class Model(torch.nn.Module):
    def forward(self, a, b):
        sign, logabsdet = lw.slogdet(a)
        return (
            lw.matmul(lw.solve(a, b), b, trans_b="T", alpha=2) * (sign * logabsdet)[:, None, None]
        )


def reloaded_trace(model):
    torch.jit.save(torch.jit.trace(model, (A, B)), buffer := io.BytesIO())
    return torch.jit.load(io.BytesIO(buffer.getvalue()))


RECORDERS = {
    "make_fx": lambda model: make_fx(model)(A, B),
    "make_fx, symbolic": lambda model: make_fx(model, tracing_mode="symbolic")(A, B),
    "make_fx, tracked": lambda model: make_fx(model)(A.clone().requires_grad_(), B),
    "make_fx, functionalized": lambda model: make_fx(functionalize(model))(A, B),
    "export": lambda model: torch.export.export(model, (A, B)).module(),
    "export, strict": lambda model: torch.export.export(model, (A, B), strict=True).module(),
    "symbolic_trace": torch.fx.symbolic_trace,
}
if hasattr(torch.jit, "trace"):  # which newer releases have dropped
    RECORDERS["jit.trace"] = reloaded_trace


def dual(function):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(A, A.mT), B)).tangent


def loss_of(function):
    return lambda a: function(a, B).square().sum()


def by_autograd(function):
    a = A.clone().requires_grad_()
    (first,) = torch.autograd.grad(loss_of(function)(a), a, create_graph=True)
    return first, torch.autograd.grad(first.square().sum(), a)


USES = {
    "call": lambda f: f(A.flip(0), B),
    "dual": dual,
    "autograd": by_autograd,
    "jvp": lambda f: jvp(f, (A, B), (A.mT.contiguous(), B)),
    "grad": lambda f: grad(loss_of(f))(A),
    "jacfwd": lambda f: jacfwd(loss_of(f))(A),
    "hessian": lambda f: hessian(loss_of(f))(A),
    "vmap": lambda f: vmap(f, (0, None))(torch.stack([A, 2 * A]), B),
    "functionalize": lambda f: functionalize(f)(A, B),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("recorder", RECORDERS)
def test_a_recorded_graph_has_every_derivative(recorder):
    graph = RECORDERS[recorder](Model())
    for name, use in USES.items():
        torch.testing.assert_close(
            use(graph), use(Model()), msg=lambda text, n=name: f"{n}: {text}"
        )


def test_a_recorded_first_order_gradient_can_be_differentiated():
    def gradient(a, g):
        return torch.autograd.grad(lw.inv(a), a, g)[0]

    a = A.clone().requires_grad_()
    graph = make_fx(gradient)(a, A)
    torch.testing.assert_close(graph(A, A.mT), gradient(a, A.mT))

    def by_torch(a, g):
        return torch.func.vjp(torch.linalg.inv, a)[1](g)[0]

    for use in (
        lambda f: jvp(f, (A, A), (A.mT, A)),
        lambda f: torch.autograd.grad(f(a, a).sum(), a),
        lambda f: dual(lambda g, _: f(A, g)),
    ):
        torch.testing.assert_close(use(graph), use(by_torch))


def test_symbolic_trace_takes_constants_info_and_the_drop_in():
    def function(a):
        x, info = lw.solve(a, np.arange(3.0), return_info=True)
        return x, info, lw.eigh(a).eigenvalues, linalg.inv(a)

    torch.testing.assert_close(torch.fx.symbolic_trace(function)(A), function(A))


def train():
    a = A.clone().requires_grad_()
    lw.matmul(lw.inv(a), B, trans_a="T").sum().backward()


def test_the_profiler_sees_each_call_by_name():
    with torch.profiler.profile(record_shapes=True) as profile:
        train()
    found = {x.name: x.input_shapes for x in profile.events() if x.name.startswith("lanewise")}
    assert set(found) == {f"lanewise::{x}{y}" for x in ("inv", "matmul") for y in ("", "_vjp")}
    assert found["lanewise::matmul"] == [[*A.shape], [*B.shape]]


def test_the_flop_counter_names_each_call_and_counts_products_as_pytorchs():
    with FlopCounterMode(display=False) as theirs:
        A.mT @ B
    with FlopCounterMode(display=False) as ours:
        train()
    flops = theirs.get_total_flops()
    assert ours.get_flop_counts()["Global"] == {
        "lanewise.inv": 0,
        "lanewise.matmul": flops,
        "lanewise.matmul_vjp": flops,
        "lanewise.inv_vjp": 0,
    }
    assert "lanewise.matmul" in ours.get_table()


def test_the_drop_in_leaves_a_subclass_to_pytorch():
    seen = []

    class Logged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            seen.append(func)
            return super().__torch_function__(func, types, args, kwargs)

    assert type(linalg.solve(A, B.as_subclass(Logged))) is Logged
    assert torch.linalg.solve in seen


def test_the_drop_in_leaves_a_dtensor_to_pytorch():
    from torch.distributed import tensor
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    try:
        a = tensor.DTensor.from_local(A, tensor.DeviceMesh("cpu", [0]), [tensor.Shard(0)])
        torch.testing.assert_close(linalg.matmul(a, a).to_local(), A @ A)
    finally:
        torch.distributed.destroy_process_group()
