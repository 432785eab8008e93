"""The installed PyTorch's OpInfo samples, through the drop-in module and through PyTorch."""

import functools

import pytest
import torch
from counting import counted_calls

from lanewise.compat import torch as linalg

NAMES = [
    *(f"linalg.{name}" for name in ("solve", "inv", "lu_factor", "cholesky")),
    *(f"linalg.{name}_ex" for name in ("solve", "inv", "lu_factor", "cholesky")),
    *(f"linalg.{name}" for name in ("solve_triangular", "lu", "lu_solve", "det", "slogdet")),
    *(f"linalg.{name}" for name in ("eigh", "eigvalsh", "qr", "svd", "svdvals", "pinv", "lstsq")),
    *(f"linalg.{name}" for name in ("matrix_rank", "matrix_power", "cond", "norm", "matrix_norm")),
    "matrix_exp",
    "logdet",
    "lu_unpack",
    "cholesky_solve",
    "matmul",
]
#: Some of their samples have options, or are empty, and are left to PyTorch.
PARTLY = ("svd", "pinv", "matrix_rank", "matrix_power", "norm", "matrix_norm")


@functools.cache
def op_infos():
    with torch.backends.__allow_nonbracketed_mutation():
        from torch.testing._internal.common_methods_invocations import op_db
    return {op.name: op for op in op_db if not op.variant_test_name}


def without_phases(results):
    """Each library chooses those of its vectors in its own way."""
    has_phases = any(hasattr(results, name) for name in ("eigenvectors", "Q", "U")) and not hasattr(
        results, "L"
    )
    if not has_phases:
        return results
    if hasattr(results, "Vh"):  # nor are those past the last value unique
        k = results.S.shape[-1]
        results = type(results)((results.U[..., :k], results.S, results.Vh[..., :k, :]))
    return type(results)([(x * x.conj()).real for x in results])


def values_and_gradients(function, sample):
    results = without_phases(function(sample.input, *sample.args, **sample.kwargs))
    parts = results if isinstance(results, tuple) else (results,)
    if not any(x.requires_grad for x in parts):
        return results, ()
    generator = torch.Generator().manual_seed(0)
    weights = [torch.rand(x.shape, generator=generator) for x in parts]
    loss = sum((x * w).sum().real for x, w in zip(parts, weights, strict=True) if x.requires_grad)
    leaves = [x for x in (sample.input, *sample.args) if getattr(x, "requires_grad", False)]
    return results, torch.autograd.grad(loss, leaves, materialize_grads=True)


@pytest.mark.parametrize(
    "dtype", [torch.complex128, pytest.param(torch.float64, marks=pytest.mark.slow)], ids=str
)
@pytest.mark.parametrize("name", NAMES)
def test_opinfo_samples(name, dtype):
    op, ours = op_infos()[name], getattr(linalg, name.removeprefix("linalg."))
    samples = list(op.sample_inputs("cpu", dtype, requires_grad=True))
    taken = 0
    for sample in samples:
        with counted_calls() as counts:
            found, found_gradients = values_and_gradients(ours, sample)
        expected, gradients = values_and_gradients(op.op, sample)
        assert type(found) is type(expected)
        torch.testing.assert_close(found, expected, rtol=1e-9, atol=1e-9)
        if (
            name == "cholesky_solve"
        ):  # PyTorch also gives the triangle that it never read a gradient
            keep = torch.triu if sample.kwargs.get("upper") else torch.tril
            gradients = (gradients[0], keep(gradients[1]))
        if name.startswith("linalg.cholesky"):  # PyTorch's complex gradient is not quite Hermitian
            gradients = ((gradients[0] + gradients[0].mH) / 2,)
        torch.testing.assert_close(found_gradients, gradients, rtol=1e-7, atol=1e-7)
        taken += bool(counts)
    assert taken > 0 if name.endswith(PARTLY) else taken == len(samples) > 0


@pytest.mark.parametrize(
    "name", ["inv", "inv_ex", "cholesky", "cholesky_ex", "lu_factor", "solve_ex"]
)
def test_a_failure_has_pytorchs_exception(name):
    a = torch.zeros(2, 3, 3)
    arguments = (a, a) if name == "solve_ex" else (a,)
    options = {"check_errors": True} if name.endswith("_ex") else {}
    with pytest.raises(RuntimeError) as theirs:
        getattr(torch.linalg, name)(*arguments, **options)
    with pytest.raises(theirs.type):
        getattr(linalg, name)(*arguments, **options)


@pytest.mark.parametrize("name", ["eigh", "eigvalsh", "qr", "svd", "svdvals", "pinv", "matrix_exp"])
def test_decompositions_off_the_cpu_are_pytorchs_own(name):
    with counted_calls() as counts:
        results = getattr(linalg, name)(torch.eye(3, device="meta"))
    assert results[0].is_meta
    assert not counts


def test_solve_ex_reports_on_the_batch_of_a_alone():
    a, b = torch.stack([torch.eye(3), torch.zeros(3, 3)])[:, None], torch.ones(4, 2, 5, 3, 1)
    torch.testing.assert_close(linalg.solve_ex(a, b).info, torch.linalg.solve_ex(a, b).info)


@pytest.mark.parametrize("driver", [None, "gels", "gelsd"])
@pytest.mark.parametrize(
    "shapes", [[(1, 4, 2), (3, 4, 5)], [(3, 4, 2), (3, 4)], [(2, 4), (2,)]], ids=str
)
def test_lstsq_gives_what_the_driver_does(driver, shapes):
    generator = torch.Generator().manual_seed(0)
    a, b = (torch.rand(shape, dtype=torch.float64, generator=generator) for shape in shapes)
    with counted_calls() as counts:
        found = linalg.lstsq(a, b, driver=driver)
    assert counts["lstsq"] == 1
    torch.testing.assert_close(found, torch.linalg.lstsq(a, b, driver=driver))


def test_the_full_matrices_of_a_rectangle_are_pytorchs_only_for_a_derivative():
    a = torch.tensor([[1.0, 2], [3, 4], [5, 7]])
    with counted_calls() as counts:
        assert linalg.svd(a).U.shape == (3, 3)
        gradient = torch.func.grad(lambda a: linalg.svd(a).S.square().sum())(a)
        _, slope = torch.func.jvp(lambda a: linalg.svd(a).S.square().sum(), (a,), (a,))
    assert counts == {"svd": 1}
    torch.testing.assert_close((gradient, slope), (2 * a, 2 * a.square().sum()))


@pytest.mark.parametrize("order", [2, -2, "nuc"])
def test_norms_have_pytorchs_gradient_at_the_identity(order):
    def gradient(module):
        return torch.func.grad(lambda a: module.matrix_norm(a, order))(torch.eye(3))

    torch.testing.assert_close(gradient(linalg), gradient(torch.linalg))


def test_singular_and_negative_matrices_have_pytorchs_cond_and_logdet():
    a = torch.stack([torch.zeros(2, 2), torch.diag(torch.tensor([-1.0, 2])), torch.eye(2)])
    found = linalg.logdet(a), linalg.cond(a), linalg.cond(a, 1)
    expected = torch.logdet(a), torch.linalg.cond(a), torch.linalg.cond(a, 1)
    torch.testing.assert_close(found, expected, equal_nan=True)


def test_the_rest_is_pytorchs_own():
    assert (linalg.multi_dot, linalg.LinAlgError) == (
        torch.linalg.multi_dot,
        torch.linalg.LinAlgError,
    )
    a, out = torch.eye(2), torch.empty(0)
    assert linalg.matmul(a.long(), a.long()).dtype == torch.int64
    assert linalg.inv(a, out=out) is out
    for b in (torch.ones(3), a.double()):
        with pytest.raises(RuntimeError, match=r"linalg\.solve"):
            linalg.solve(a, b)


def test_it_compiles_without_a_break():
    def function(module, a):
        lu, pivots = module.lu_factor(a)
        return module.lu_solve(lu, pivots, module.solve_ex(a, a).result), module.slogdet(
            a
        ).logabsdet

    a = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    found = torch.compile(function, fullgraph=True, backend="aot_eager")(linalg, a)
    torch.testing.assert_close(found, function(torch.linalg, a))
