"""What is particular to PyTorch in eager mode."""

import itertools
import math
import sys
import weakref

import numpy as np
import pytest
import torch
from drivers import TORCH
from problems import Problem, assert_all_close, each_differentiable_row, each_row, hardest
from torch.autograd import functional, gradcheck, gradgradcheck
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap

import lanewise as lw
from processes import peak_growth
from table import TABLE, assert_close

SINGULAR_FIRST = torch.stack([torch.zeros(2, 2), torch.eye(2)])


@each_differentiable_row
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_gradcheck_and_gradgradcheck(row, dtype):
    for sample in (row.sample(dtype, n=3, m=2), hardest(row, dtype)):
        problem = Problem(sample)
        arguments = problem.symmetrized, TORCH.leaves(problem.primals)
        common = {"fast_mode": True, "check_batched_grad": True}
        # PyTorch cannot batch the tangents of its own `conj`.
        forward = {"check_forward_ad": True, "check_batched_forward_grad": dtype is np.float64}
        assert gradcheck(*arguments, **forward, **common)
        assert gradgradcheck(*arguments, check_fwd_over_rev=True, **common)


@pytest.mark.slow
@each_differentiable_row
def test_gradcheck_with_every_flag(row):
    for problem in map(Problem, row.samples(np.complex128)):
        arguments = problem.symmetrized, TORCH.leaves(problem.primals)
        assert gradcheck(*arguments, check_forward_ad=True, fast_mode=True), problem
        assert gradgradcheck(*arguments, check_fwd_over_rev=True, fast_mode=True), problem


@each_differentiable_row
def test_forward_mode_with_every_flag(row):
    for problem in map(Problem, row.samples(np.complex128)):
        primals, directions = (
            tuple(map(TORCH.array, x)) for x in (problem.primals, problem.directions)
        )
        _, found = functional.jvp(problem, primals, directions)
        with torch.autograd.forward_ad.dual_level():
            duals = problem(*map(torch.autograd.forward_ad.make_dual, primals, directions))
            found += tuple(torch.autograd.forward_ad.unpack_dual(x).tangent for x in duals)
        expected = 2 * problem.difference(problem.oracle)
        assert_all_close(map(TORCH.numpy, found), expected, 1e-7, problem)


def along_a_plane(problem):
    """A real function of two numbers, whose operands are not linear in them."""
    primals, directions, gradients = (
        [TORCH.array(x) for x in arrays]
        for arrays in (problem.primals, problem.directions, problem.gradients)
    )

    def parts(y):  # PyTorch's vectorised Hessian fails on a complex product
        return torch.view_as_real(y) if y.is_complex() else y

    def function(t):
        moved = [
            x + 0.2 * v * t[0] + 0.1 * v * v * t[1] ** 2
            for x, v in zip(primals, directions, strict=True)
        ]
        results = problem.symmetrized(*moved)
        return sum(
            (parts(y) ** 2 * parts(g)).sum() for y, g in zip(results, gradients, strict=True)
        )

    return function


def central_difference(function, t, step=1e-5):
    steps = step * torch.eye(len(t), dtype=t.dtype)
    return torch.stack([(function(t + h) - function(t - h)) / (2 * step) for h in steps])


@each_differentiable_row
def test_every_nesting_of_the_two_modes_gives_the_hessian(row):
    function, t = (
        along_a_plane(Problem(hardest(row))),
        torch.tensor([0.1, 0.2], dtype=torch.float64),
    )
    torch.testing.assert_close(
        grad(function)(t), central_difference(function, t), rtol=1e-6, atol=1e-7
    )
    expected = central_difference(grad(function), t)
    found = [
        outer(inner(function))(t) for outer, inner in itertools.product([jacfwd, jacrev], repeat=2)
    ]
    torch.testing.assert_close(found, [expected] * 4, rtol=1e-6, atol=1e-7)


def test_the_tenth_derivative():
    a = torch.full((1, 1), 2.0, dtype=torch.float64, requires_grad=True)
    found = lw.inv(a)
    for _ in range(10):
        (found,) = torch.autograd.grad(found, a, create_graph=True)
    assert found.item() == pytest.approx(math.factorial(10) / 2**11)


@pytest.mark.parametrize("batch", [(), (4,)])
@pytest.mark.parametrize("shape", [(), (2,), (2, 1), (5, 1, 1, 2)])
def test_batched_gradients_of_an_addend_with_fewer_or_more_axes(batch, shape):
    rng = np.random.default_rng(0)
    leaves = TORCH.leaves([rng.normal(size=x) for x in ((*batch, 2, 3), (3, 2), shape)])
    assert gradcheck(lambda a, b, c: lw.matmul(a, b, add=c), leaves, check_batched_grad=True)


@each_differentiable_row
@pytest.mark.parametrize("outer", ["reverse-mode", "forward-mode"])
def test_the_vectorized_hessian_of_autograd(row, outer):
    function = along_a_plane(Problem(hardest(row, np.float64)))
    t = torch.tensor([0.1, 0.2], dtype=torch.float64)
    found = functional.hessian(function, t, vectorize=True, outer_jacobian_strategy=outer)
    torch.testing.assert_close(found, hessian(function)(t))


@pytest.mark.parametrize("name", ["solve", "det", "lu_factor", "cholesky"])
def test_third_derivatives(name):
    function, t = (
        along_a_plane(Problem(TABLE[name].sample())),
        torch.tensor([0.1, 0.2], dtype=torch.float64),
    )
    expected = central_difference(hessian(function), t)
    for mode in (jacfwd, jacrev):
        torch.testing.assert_close(mode(mode(mode(function)))(t), expected, rtol=1e-6, atol=1e-7)


def test_a_vectorized_jacobian_keeps_its_graph():
    a = TORCH.array(TABLE["inv"].sample().operands["a"], tracked=True)
    found, expected = (
        torch.autograd.grad(functional.jacobian(inv, a, True, vectorize=True).square().sum(), a)
        for inv in (lw.inv, torch.linalg.inv)
    )
    torch.testing.assert_close(found, expected)


@each_row
def test_vmap_over_any_of_the_operands(row):
    for sample in (hardest(row), *list(row.samples())[-2:]):
        names = list(sample.operands)
        other = sample.mapped(lambda x: x if x.dtype.kind == "i" else 2 * x)
        for mapped in [names, *([name] for name in names)]:

            def function(*arrays, sample=sample, mapped=mapped):
                return (
                    sample.mapped(TORCH.array)
                    .with_operands(**dict(zip(mapped, arrays, strict=True)))
                    .run()
                )

            stacks = [np.stack([x.operands[key] for x in (sample, other)], -1) for key in mapped]
            found = vmap(function, -1)(*map(TORCH.array, stacks))
            second = sample.with_operands(**{key: other.operands[key] for key in mapped})
            for i, each in enumerate([sample, second]):
                assert_close(tuple(TORCH.numpy(x[i]) for x in found), each.expected(), each)


def test_per_sample_gradients_of_a_shared_matrix():
    a, b = TABLE["solve"].sample(batches=((), (3,))).mapped(TORCH.array).operands.values()
    found, expected = (
        vmap(grad(lambda a, b, solve=solve: solve(a, b).square().sum(), (0, 1)), (None, 0))(a, b)
        for solve in (lw.solve, torch.linalg.solve)
    )
    torch.testing.assert_close(found, expected)


def test_under_vmap_a_failed_matrix_is_nan():
    inverse, info = vmap(lambda a: (lw.inv(a), lw.inv(a, return_info=True)[1]))(SINGULAR_FIRST)
    assert inverse[0].isnan().all()
    assert (inverse[1].tolist(), info.tolist()) == ([[1, 0], [0, 1]], [1, 0])


def test_rcond_raises_in_forward_mode():
    with pytest.raises(NotImplementedError, match="rcond: it has no derivative"):
        jvp(lw.rcond, (torch.eye(2),), (torch.eye(2),))


@each_row
@pytest.mark.parametrize("layout", ["conjugated", "negated", "unaligned"])
def test_lazy_bits_and_unaligned_memory(row, layout):
    def disguised(x):
        if not x.is_complex():
            return x
        if layout == "conjugated":
            return x.conj_physical().conj()
        if layout == "negated":
            return torch._neg_view(-x)
        memory = bytearray(b"?" + x.numpy().tobytes())
        return torch.frombuffer(memory, dtype=x.dtype, offset=1).view(x.shape)

    for sample in (hardest(row), row.sample(np.complex128)):
        found = sample.mapped(TORCH.array).mapped(disguised).run()
        assert_close(tuple(map(TORCH.numpy, found)), sample.expected(), sample)
        if row.differentiable and layout != "unaligned":
            problem = Problem(sample)
            leaves = TORCH.leaves(problem.primals)
            gradients = [disguised(TORCH.array(g)) for g in problem.gradients]
            found = TORCH.pull(problem(*map(disguised, leaves)), leaves, gradients, False)
            expected = TORCH.vjp(problem, problem.primals, problem.gradients)
            assert_all_close(map(TORCH.numpy, found), expected, 1e-13)


def test_a_zero_tensor_without_memory_is_zeros():
    assert lw.det(torch._efficientzerotensor((3, 2, 2))).tolist() == [0, 0, 0]


def test_out_may_be_lazily_conjugated():
    out = torch.zeros(2, 2, 2, dtype=torch.complex64).conj()
    with pytest.raises(lw.LinAlgError):
        lw.inv(1j * SINGULAR_FIRST, out=out)
    assert out[0].isnan().all()
    torch.testing.assert_close(out[1].resolve_conj(), -1j * torch.eye(2))


@each_row
def test_meta_tensors_get_shapes_and_types_forward_and_backward(row):
    sample = hardest(row, np.complex64).mapped(TORCH.array)
    meta = sample.mapped(lambda x: x.to("meta").requires_grad_(x.is_complex()))
    found = meta.run()
    assert [(x.shape, x.dtype, x.is_meta) for x in found] == [
        (x.shape, x.dtype, True) for x in sample.run()
    ]
    if row.differentiable:
        sum(x.abs().sum() for x in found).backward()
        assert meta.operands[meta.first].grad.shape == sample.operands[sample.first].shape


def test_mixed_devices_are_both_named():
    with pytest.raises(ValueError, match="solve: b is on meta, but another operand is on cpu"):
        lw.solve(torch.eye(2), torch.eye(2, device="meta"))


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.complex32])
@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_other_types_are_refused(dtype):
    with pytest.raises(TypeError, match=f"inv: a must be .* got {dtype}"):
        lw.inv(torch.empty(2, 2, dtype=dtype))


def test_sparse_tensors_are_refused():
    with pytest.raises(TypeError, match=r"inv: a must be dense, got torch\.sparse_coo"):
        lw.inv(torch.eye(2).to_sparse())


def test_autocast_narrows_products_and_widens_solvers():
    a = torch.eye(2, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        product, double = lw.matmul(a, a), lw.matvec(a.double(), [1, 1])
        x = lw.solve(product, product[0])
    assert (product.dtype, x.dtype, double.dtype) == (torch.bfloat16, torch.float32, torch.float64)
    (x.sum() + product.sum()).backward()
    torch.testing.assert_close(a.grad, torch.tensor([[2.0, 4.0], [0.0, 2.0]]))


def test_parameters_inference_mode_and_checkpoints():
    a = torch.nn.Parameter(2 * torch.eye(2))
    with torch.inference_mode():
        assert lw.inv(a, out=torch.empty(2, 2))[0, 0] == 0.5
    torch.utils.checkpoint.checkpoint(lw.det, a, use_reentrant=False).backward()
    torch.testing.assert_close(a.grad, a.detach())


def test_a_graph_keeps_no_tensor_that_its_gradient_does_not_read():
    a = torch.eye(2, requires_grad=True) * 2
    product = lw.matmul(a, torch.eye(2))
    loss, references = product.sum(), [weakref.ref(a), weakref.ref(product)]
    del a, product
    assert [reference() for reference in references] == [None, None]
    loss.backward()


def test_a_subclass_keeps_its_type_and_still_raises():
    class Marked(torch.Tensor):
        pass

    assert type(lw.inv(torch.eye(2).as_subclass(Marked))) is Marked
    with pytest.raises(lw.LinAlgError):
        lw.inv(SINGULAR_FIRST.as_subclass(Marked))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("by_rule", [False, True])
def test_gradients_store_neither_a_stack_for_a_shared_operand_nor_a_permutation(by_rule):
    def backward(function, *shapes):
        leaves = [torch.rand(shape, requires_grad=True) for shape in shapes]
        return torch.autograd.grad(function(*leaves).sum(), leaves, create_graph=by_rule)

    backward(lw.matmul, (1, 1), (1, 1))
    _, shared = peak_growth(lambda: backward(lw.matmul, (1024, 2, 1, 256), (2, 256, 256)))
    _, tall = peak_growth(lambda: backward(lambda a: lw.lu_factor(a)[0], (100_000, 8)))
    assert max(shared, tall) < 128 << 20  # against 512 MiB and 40 GB
