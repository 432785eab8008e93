"""Under `lw.patch`, a framework runs on lanewise and behaves as it does without it."""

import contextlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
import torch
from counting import counted_calls
from numpy.linalg import inv as imported_earlier
from torch import linalg

import lanewise as lw
from lanewise._routes import numpy as numpy_routes
from lanewise._routes import torch as torch_routes
from table import as_tuple

GENERATOR = torch.Generator().manual_seed(0)
X, B = torch.randn(2, 15_000, 3, 3, dtype=torch.complex128, generator=GENERATOR)
A = X + 4 * torch.eye(3)
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


def positive(a):
    return torch.einsum("...ik,...jk->...ij", a, a.conj())  # which has no route


def squares(parts):
    """Without the signs that each library chooses."""
    return type(parts)([x * x.conj() for x in parts])


def by_value(parts):
    """Eigenvalues, and their vectors' squared moduli, without each library's order."""
    w, *vectors = parts
    order = (w.real + w.imag / 7).argsort()
    return w.gather(-1, order), *(
        (v * v.conj()).take_along_dim(order[..., None, :], -1) for v in vectors
    )


def spellings(name, *places):
    return [getattr(place, name) for place in places]


EVERYWHERE, OUTSIDE = (linalg, torch, torch.Tensor), (torch, torch.Tensor)
#: PyTorch's functions, and how to call each.
CALLS = [
    ([*spellings("matmul", *EVERYWHERE), torch.Tensor.__matmul__], lambda f, a, b: f(a, b)),
    (spellings("bmm", *OUTSIDE), lambda f, a, b: f(a, b)),
    (spellings("matrix_power", *EVERYWHERE), lambda f, a, b: f(a, -3)),
    ([linalg.solve, linalg.solve_ex], lambda f, a, b: (f(a, b, left=False), f(a, b[..., 0]))),
    ([linalg.solve_triangular], lambda f, a, b: f(a, b, upper=True)),
    ([linalg.lu_solve], lambda f, a, b: f(a, torch.full(a.shape[:-1], 3).int(), b, adjoint=True)),
    (spellings("cholesky_solve", *OUTSIDE), lambda f, a, b: f(b, a.detach().tril())),
    ([linalg.cholesky, linalg.cholesky_ex], lambda f, a, b: f(positive(a), upper=True)),
    ([linalg.eigh], lambda f, a, b: squares(f(positive(a), "U"))),
    ([linalg.eig], lambda f, a, b: by_value(f(a))),
    ([linalg.eigvals], lambda f, a, b: by_value([f(a)])),
    ([linalg.eigvalsh], lambda f, a, b: f(positive(a))),
    ([linalg.qr, *spellings("svd", *EVERYWHERE)], lambda f, a, b: squares(f(a))),
    ([linalg.lstsq], lambda f, a, b: f(a, b)),
    (
        [
            *(linalg.inv, linalg.inv_ex, linalg.lu_factor, linalg.lu_factor_ex, linalg.lu),
            *(linalg.svdvals, linalg.pinv, linalg.matrix_rank),
            *(f for name in ("det", "slogdet", "matrix_exp") for f in spellings(name, *EVERYWHERE)),
            *(f for name in ("inverse", "logdet", "pinverse") for f in spellings(name, *OUTSIDE)),
        ],
        lambda f, a, b: f(a),
    ),
]
EACH = [pytest.param(f, call, id=f.__qualname__) for functions, call in CALLS for f in functions]


def both_ways(framework, function):
    """The outcome under the patch and without it, and the calls that lanewise answered."""

    def outcome():
        try:
            return function()
        except Exception as error:
            return type(error), str(error)

    with lw.patch(framework), counted_calls() as counts:
        found = outcome()
    return found, outcome(), counts


def assert_alike(found, expected):
    assert type(found) is type(expected)
    if isinstance(found, tuple) and isinstance(found[0], type):
        assert found == expected
    else:
        torch.testing.assert_close(found, expected, rtol=1e-7, atol=1e-7, equal_nan=True)


def test_every_route_is_tested():
    assert {route.own for route in torch_routes.ROUTES} == {each.values[0] for each in EACH}


@pytest.mark.parametrize(("function", "call"), EACH)
def test_values_and_gradients(function, call):
    def with_gradients(a, b):
        a, b = a.clone().requires_grad_(), b.clone().requires_grad_()
        results = call(function, a, b)
        parts = [x for x in torch.utils._pytree.tree_leaves(results) if x.requires_grad]
        loss = sum((x.real.nan_to_num() * torch.arange(x.shape[-1])).sum() for x in parts)
        return results, torch.autograd.grad(loss, (a, b), materialize_grads=True) if parts else ()

    for run in (lambda: call(function, A, B), lambda: with_gradients(A.real, B.real)):
        found, expected, counts = both_ways("torch", run)
        assert not isinstance(expected, tuple) or not isinstance(expected[0], type), expected
        assert_alike(found, expected)
        assert counts
    assert_alike(*both_ways("torch", lambda: with_gradients(A, B))[:2])


@pytest.mark.parametrize(("function", "call"), EACH)
def test_failures_and_bad_arguments(function, call):
    singular, broken = A.real.clone(), A.real.clone()
    singular[7], broken[7, 1, 1] = 0, torch.nan
    cases = [(singular, B.real), (A[..., :2], B), (A, B[:7]), (A.real.long(), B.real.long())]
    cases += [(A.real.half(), B.real.half()), (A.real.float(), B.real)]
    for a, b in cases:
        found, expected, _ = both_ways("torch", lambda a=a, b=b: call(function, a, b))
        if a.dtype == torch.float32 and not isinstance(expected[0], type):
            continue  # the function takes no b, and the tolerance is for float64
        assert_alike(found, expected)


def test_the_operator_and_equal_values():
    found, expected, counts = both_ways("torch", lambda: A @ B)
    assert_alike(found, expected)
    assert counts == {"matmul": 1}
    ties = torch.eye(3).repeat(100, 1, 1).requires_grad_()
    assert_alike(
        *both_ways("torch", lambda: torch.autograd.grad(linalg.svdvals(ties)[:, 0].sum(), ties))[:2]
    )


def test_what_would_lose_is_left_alone():
    one, large = A[0].real, torch.ones(40, 200, 200)
    assert not both_ways("torch", lambda: (one @ one, large @ large))[2]


class Subclass(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        return (
            "seen"
            if func is linalg.solve
            else super().__torch_function__(func, types, args, kwargs)
        )


def program(a, b):
    return torch.linalg.solve(a, b) @ a.inverse()


def under_autocast(a, b):
    with torch.autocast("cpu", torch.bfloat16):
        return program(a, b)


SURROUNDINGS = {
    "autocast": lambda: under_autocast(A.real.float(), B.real.float()),
    "subclass": lambda: (
        linalg.solve(A, B.as_subclass(Subclass)) == "seen",
        type(A @ B.as_subclass(Subclass)) is Subclass,
    ),
    "vmap": lambda: torch.vmap(program, (0, None))(A[None], B),
    "jvp": lambda: torch.func.jvp(program, (A, B), (B, A)),
    "meta": lambda: program(A.to("meta"), B.to("meta")).shape,
    "out": lambda: linalg.inv(A, out=torch.empty(0, dtype=A.dtype)),
    "keywords": lambda: linalg.solve(B=B, A=A),
    "pickle": lambda: pickle.loads(pickle.dumps(linalg.solve)) is linalg.solve,
    "compile": lambda: torch.compile(program, fullgraph=True, backend="aot_eager")(A, B),
}
if hasattr(torch.jit, "script"):  # which newer releases have dropped
    SURROUNDINGS["script"] = lambda: torch.jit.script(program)(A, B)
    SURROUNDINGS["trace"] = lambda: torch.jit.trace(program, (A, B), check_trace=False)(A, B)


@pytest.mark.parametrize("name", SURROUNDINGS)
def test_pytorch_keeps_the_call_among(name):
    found, expected, counts = both_ways("torch", SURROUNDINGS[name])
    assert not isinstance(expected, tuple) or not isinstance(expected[0], type), expected
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert not counts


def test_threads_may_call_while_the_patch_comes_and_goes():
    expected = program(A, B)
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(program, A, B) for _ in range(60)]
        while not futures[-1].done():
            lw.patch("torch").undo()
    for future in futures:
        assert_alike(future.result(), expected)
    with lw.patch("torch"), counted_calls() as counts, ThreadPoolExecutor(1) as pool:
        pool.submit(program, A, B).result()
    assert counts == {"solve": 1, "inv": 1, "matmul": 1}


def is_patched():
    with counted_calls() as counts:
        imported_earlier(A.numpy())
    return bool(counts)


def test_patches_nest_and_an_exception_undoes_one():
    assert not is_patched()
    outer = lw.patch("numpy")
    with contextlib.suppress(KeyError), lw.patch("numpy"):
        raise KeyError
    assert is_patched()
    outer.undo()
    outer.undo()
    assert not is_patched()
    with pytest.raises(ValueError, match="'numpy' or 'torch', got 'jax'"):
        lw.patch("jax")


@pytest.mark.parametrize(
    "function", [route.own for route in numpy_routes.ROUTES], ids=lambda f: f.__name__
)
def test_numpy(function):
    a = positive(A).numpy()
    arguments = {"solve": (B.numpy(),), "matrix_power": (3,)}.get(function.__name__, ())

    def call(a):
        results = function(a, *arguments)
        if function.__name__ in ("eig", "eigvals"):  # whose order NumPy leaves open
            w, *vectors = as_tuple(results)
            order = w.real.argsort()
            vectors = [np.take_along_axis(abs(v), order[..., None, :], -1) for v in vectors]
            return np.take_along_axis(w, order, -1), *vectors
        return type(results)(*map(np.abs, results)) if isinstance(results, tuple) else results

    for x in (a, a.astype(np.complex64), np.round(a.real).astype(int)):
        found, expected, counts = both_ways("numpy", lambda x=x: call(x))
        assert type(found) is type(expected)
        torch.testing.assert_close(
            found,
            expected,
            rtol=1e-4 if x.itemsize == 8 else 1e-9,
            atol=1e-5 if x.itemsize == 8 else 1e-9,
        )
        assert counts or x.dtype == int
    for x in (0 * a, a[0, 0], a.astype(object), a.astype(np.clongdouble)):
        np.testing.assert_equal(*both_ways("numpy", lambda x=x: call(x))[:2])


@pytest.mark.parametrize("name", ["inv", "slogdet", "eigvalsh", "qr", "pinv", "solve"])
def test_numpys_results_keep_the_order_of_the_batch_axes(name):
    a = positive(A[:210]).numpy().reshape(5, 6, 7, 3, 3).transpose(2, 0, 1, 3, 4)
    operands = (a, a) if name == "solve" else (a,)
    found, expected, counts = both_ways("numpy", lambda: getattr(np.linalg, name)(*operands))
    assert counts or name == "solve"
    for x, y in zip(as_tuple(found), as_tuple(expected), strict=True):
        assert x.strides == y.strides
        np.testing.assert_allclose(x, y, atol=1e-9)


def test_numpy_still_hands_calls_to_other_arrays():
    a = A[0].real.numpy()
    with lw.patch("numpy"):
        assert isinstance(np.linalg.inv(da.from_array(a)), da.Array)
        assert type(np.linalg.inv(np.ma.array(A.numpy()))) is np.ma.MaskedArray
