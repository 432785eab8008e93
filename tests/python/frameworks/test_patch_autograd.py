"""Under `lw.patch`, PyTorch's strides, saved tensors and gradients behave as they do without it."""

import contextlib
import itertools

import pytest
import torch
from counting import counted_calls
from test_patch import A, B, assert_alike, both_ways, positive
from torch import linalg
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

import lanewise as lw

PIVOTS = torch.tensor([3, 2, 3], dtype=torch.int32)
#: Calls whose operands and results are the user's own tensors, with nothing in between.
DIRECT = {
    "matmul": lambda a, b: a @ b,
    "matmul by a constant": lambda a, b: a @ b[0, 0],
    "matmul by a vector": lambda a, b: a @ b[0, 0, 0],
    "matmul, broadcast": lambda a, b: a @ b[:, :1],
    "bmm": lambda a, b: a.flatten(0, 1).bmm(b.flatten(0, 1)),
    **{f"power {n}": lambda a, b, n=n: a.matrix_power(n) for n in (-2, -1, 2, 3)},
    "solve": linalg.solve,
    "solve from the right": lambda a, b: linalg.solve(a, b, left=False),
    "solve for vectors": lambda a, b: linalg.solve(a, b[..., 0]),
    "solve for one vector": lambda a, b: linalg.solve(a, b[0, 0, 0]),
    "solve_ex": linalg.solve_ex,
    "solve_triangular": lambda a, b: linalg.solve_triangular(a, b, upper=True, left=False),
    "lu_solve": lambda a, b: linalg.lu_solve(a, PIVOTS.expand(a.shape[:-1]), b),
    "lu_solve from the right": lambda a, b: linalg.lu_solve(
        a, PIVOTS.expand(a.shape[:-1]), b, left=False
    ),
    "cholesky_solve": lambda a, b: b.cholesky_solve(a.detach()),
    "lstsq": linalg.lstsq,
    "lstsq, tall": lambda a, b: linalg.lstsq(a[..., :2], b, driver="gelsd"),
    "lstsq, wide": lambda a, b: linalg.lstsq(a[..., :2, :], b[..., :2, 0]),
    "svd, tall": lambda a, b: linalg.svd(a[..., :2], full_matrices=False),
    "qr, wide": lambda a, b: linalg.qr(a[..., :2, :]),
    "torch.svd": lambda a, b: a.svd(),
    "logdet": lambda a, b: a.logdet(),
    "pinverse": lambda a, b: a.pinverse(),
    **{
        name: lambda a, b, name=name: getattr(linalg, name)(a)
        for name in (
            *("inv", "inv_ex", "lu_factor", "lu_factor_ex", "lu", "cholesky", "cholesky_ex", "det"),
            *("slogdet", "eigh", "eigvalsh", "svd", "svdvals", "qr", "pinv", "matrix_exp"),
        )
    },
}
POSITIVE = positive(A.real) / 16


def operands(name, needs=(True, True)):
    count = 15_000 if name.startswith(("matmul", "bmm", "power")) else 1000
    pairs = zip((POSITIVE, B.real), needs, strict=True)
    return [x[:count].reshape(2, -1, 3, 3).clone().requires_grad_(need) for x, need in pairs]


def loss_of(results):
    """It is blind to signs, and keeps no result."""
    parts = [x for x in tree_leaves(results) if x.is_floating_point() and x.numel()]
    return sum(((x + 0).square() * torch.arange(1, 1 + x.shape[-1])).sum() for x in parts)


@pytest.mark.parametrize("name", DIRECT)
def test_results_have_pytorchs_strides(name):
    def layouts(a, b):
        results = tree_leaves(DIRECT[name](a, b))
        return [(x.shape, x.stride(), x.requires_grad) for x in results if x.numel()]

    for tracked, by_columns in itertools.product((False, True), repeat=2):
        a, b = (x.mT if by_columns else x for x in operands(name, (tracked, tracked)))
        found, expected, counts = both_ways("torch", lambda a=a, b=b: layouts(a, b))
        assert counts
        assert found == expected


def test_strides_hold_on_the_slower_way_to_the_kernels():
    negated = A.conj().imag  # a view that must be resolved first
    with lw.patch("torch"), counted_calls() as counts:
        assert linalg.inv(A.real).mT.view(-1, 9).shape == (len(A), 9)
        assert linalg.solve(A.real, negated).mT.is_contiguous()
    assert counts == {"inv": 1, "solve": 1}
    assert lw.inv(A).is_contiguous()


@pytest.mark.parametrize("name", DIRECT)
def test_what_pytorch_lets_change_before_backward_may_change(name):
    def gradients(needs, changed):
        leaves = operands(name, needs)
        given = [x + 0 for x in leaves]
        results = DIRECT[name](*given)
        loss = loss_of(results)
        tensors = [*given, *tree_leaves(results)]
        if not loss.requires_grad or changed >= len(tensors):
            return None
        tensors[changed].detach().add_(1)
        return torch.autograd.grad(loss, [x for x in leaves if x.requires_grad], allow_unused=True)

    for needs, changed in itertools.product([(True, True), (True, False), (False, True)], range(6)):
        found, expected, _ = both_ways("torch", lambda n=needs, i=changed: gradients(n, i))
        if expected is not None and not isinstance(expected[0], type):
            assert not isinstance(found[0], type), (needs, changed, found)
            assert_alike(found, expected)


def patch_if(condition):
    return lw.patch("torch") if condition else contextlib.nullcontext()


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("name", DIRECT)
def test_a_checkpoint_is_right_wherever_the_patch_begins_and_ends(name, reentrant):
    def gradients(forward, backward):
        a, b = operands(name)
        with patch_if(forward):
            loss = checkpoint(lambda *x: loss_of(DIRECT[name](*x)), a, b, use_reentrant=reentrant)
        with patch_if(backward):
            loss.backward()
        return a.grad, b.grad

    expected = gradients(False, False)
    for when in [(True, False), (False, True), (True, True)]:
        assert_alike(gradients(*when), expected)


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("function", [linalg.eigh, linalg.svd, linalg.qr])
def test_a_checkpoint_sees_the_same_signs_twice(function, reentrant):
    def gradient(forward, backward):
        a = POSITIVE[:100].clone().requires_grad_()
        with patch_if(forward):
            results = checkpoint(lambda a: tuple(function(a)), a, use_reentrant=reentrant)
        with patch_if(backward):
            loss_of(results).backward()
        return a.grad

    for when in [(True, False), (False, True)]:
        assert_alike(gradient(*when), gradient(False, False))


def test_saved_tensor_hooks_see_what_pytorch_saves():
    def packed():
        seen = []
        a, b = operands("matmul")
        with torch.autograd.graph.saved_tensors_hooks(lambda x: seen.append(x), lambda x: x):
            linalg.svdvals(linalg.solve(a, a @ b))
        return seen

    assert_alike(*both_ways("torch", packed)[:2])


@pytest.mark.parametrize(
    "function",
    [
        lambda a: linalg.pinv(a, hermitian=True),
        lambda a: linalg.pinv(a, rtol=0.5),
        lambda a: a.pinverse(0.5),
        lambda a: linalg.lstsq(a, B.real[:100], 0.5, driver="gelsd").solution,
        lambda a: linalg.qr(a, "r").R,
        lambda a: linalg.qr(a[..., :2], "complete").R,
    ],
)
def test_gradients_follow_pytorchs_conventions(function):
    a = POSITIVE[:100].clone().requires_grad_()
    assert_alike(*both_ways("torch", lambda: torch.autograd.grad(loss_of(function(a)), a))[:2])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", ["eigh", "eigvalsh", "svd", "svdvals", "qr"])
def test_only_the_degenerate_matrices_get_pytorchs_gradient(name, dtype):
    turn = linalg.qr(A.real[0]).Q
    values = [(2, 1, 1), (1, 1, 1), (2, 1, 0), (1, 0, 0), (0, 0, 0)]
    degenerate = [turn * torch.tensor(x) @ turn.T for x in values]
    if name.startswith("eig"):
        del degenerate[2]
    if name == "qr":
        del degenerate[:2]
    a = torch.cat([torch.stack(degenerate), POSITIVE[:100]]).to(dtype).requires_grad_()

    def derivatives():
        (first,) = torch.autograd.grad(loss_of(getattr(linalg, name)(a)), a)
        (kept,) = torch.autograd.grad(loss_of(getattr(linalg, name)(a)), a, create_graph=True)
        return first, kept, *torch.autograd.grad(kept[..., 0, 0].sum(), a)

    found, expected, counts = both_ways("torch", derivatives)
    assert counts[name] == 2
    for x, y in zip(found, expected, strict=True):
        count = len(degenerate)
        torch.testing.assert_close(x[:count], y[:count], equal_nan=True)
        if dtype == torch.float64:
            assert_alike(x[count:], y[count:])
