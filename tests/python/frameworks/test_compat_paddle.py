"""Values, pivots and gradients through the drop-in module and through Paddle's own functions."""

import inspect

import numpy as np
import paddle
import pytest
from counting import counted_calls
from drivers import PADDLE
from problems import assert_all_close, is_floating

from lanewise.compat import paddle as linalg
from table import TABLE, as_tuple


def operands(name, order=None, **options):
    found = TABLE[name].sample(**options).operands
    return [found[key] for key in order or found]


LU_SOLVE = operands("lu_solve", ("b", "lu", "pivots"))
ONE_MATRIX = operands("inv", batches=((), ()))  # Paddle 3.3 differentiates a batch of eigh wrongly
CALLS = [
    ("solve", operands("solve"), {}),
    ("solve", operands("solve", batches=((2, 1), (3,))), {}),
    ("solve", operands("solve", vector=True), {}),
    ("solve", operands("solve", vector=True, batches=((), ())), {}),
    ("solve", operands("solve", left=False), {"left": False}),
    ("inv", operands("inv"), {}),
    ("inv", operands("inv", dtype=np.complex128), {}),
    ("triangular_solve", operands("solve_triangular"), {}),
    ("triangular_solve", operands("solve_triangular"), {"upper": False, "transpose": True}),
    ("triangular_solve", operands("solve_triangular"), {"unitriangular": True}),
    *(("lu", operands("lu_factor", m=m), {"get_infos": True}) for m in (2, 3, 4)),
    ("lu", operands("lu_factor", batches=((), ())), {"get_infos": True}),
    *(("lu_unpack", operands("lu_unpack", m=m), {}) for m in (2, 3, 4)),
    ("lu_solve", LU_SOLVE, {}),
    *(("cholesky", operands("cholesky"), {"upper": upper}) for upper in (False, True)),
    ("cholesky_solve", operands("cholesky_solve", ("b", "factor")), {}),
    ("cholesky_solve", operands("cholesky_solve", ("b", "factor"), upper=True), {"upper": True}),
    *(("eigh", ONE_MATRIX, {"UPLO": uplo}) for uplo in "LU"),
    *(("eigvalsh", ONE_MATRIX, {"UPLO": uplo}) for uplo in "LU"),
    *(("qr", operands("qr", m=m), {}) for m in (2, 3, 4)),
    *(("svd", operands("svd", m=m), {}) for m in (2, 3, 4)),
    ("svdvals", operands("svd", m=4), {}),
    ("pinv", operands("svd", m=4), {}),
    ("matrix_exp", operands("expm"), {}),
    *(("matrix_power", operands("inv"), {"n": n}) for n in (-1, 2)),
    *(("matrix_norm", operands("svd"), {"p": p}) for p in (2, -2, "nuc")),
    ("norm", operands("svd"), {"p": 2, "axis": [1, 2], "keepdim": True}),
    *(("cond", operands("svd"), {"p": p}) for p in (None, -2, 1)),
    ("det", operands("det"), {}),
    ("slogdet", operands("slogdet"), {}),
    ("matmul", operands("matmul", batches=((2,), ())), {}),
    ("matmul", operands("matmul", trans_a="T"), {"transpose_x": True}),
    ("matmul", operands("matmul", dtype=np.complex128, trans_b="T"), {"transpose_y": True}),
]


def values_and_gradients(function, arrays, options):
    tensors = [PADDLE.array(x, tracked=is_floating(x)) for x in arrays]
    results = as_tuple(function(*tensors, **options))
    if function.__name__ == "eigh":  # each library chooses the vectors' signs in its own way
        results = results[0], results[1] ** 2
    if function.__name__ in ("qr", "svd"):
        results = [x**2 for x in results]
    outputs = list(filter(is_floating, results))[-2:]  # which leaves out a permutation
    weights = [np.random.default_rng(0).random(x.shape).astype(x.numpy().dtype) for x in outputs]
    leaves = list(filter(is_floating, tensors))
    gradients = PADDLE.pull(outputs, leaves, map(PADDLE.array, weights), False)
    return [x.numpy() for x in (*results, *gradients)]


@pytest.mark.parametrize(("name", "arrays", "options"), CALLS)
def test_it_agrees_with_paddle(name, arrays, options):
    with counted_calls() as counts:
        found = values_and_gradients(getattr(linalg, name), arrays, options)
    assert counts.total() == 1
    expected = values_and_gradients(getattr(paddle.linalg, name), arrays, options)
    assert [x.dtype for x in found] == [x.dtype for x in expected]
    if name.startswith("eig"):  # Paddle's gradient is not symmetric
        expected[-1] = (expected[-1] + expected[-1].swapaxes(-1, -2)) / 2
    assert_all_close(found, expected, 1e-12)


@pytest.mark.parametrize("driver", [None, "gels", "gelsd"])
@pytest.mark.parametrize("m", [2, 4])
def test_lstsq_gives_what_the_driver_does(driver, m):
    a, b = map(PADDLE.array, operands("lstsq", m=m))
    with counted_calls() as counts:
        found = linalg.lstsq(a, b, driver=driver)
    assert counts["lstsq"] == 1
    for x, y in zip(found, paddle.linalg.lstsq(a, b, driver=driver), strict=True):
        if y._is_initialized():
            np.testing.assert_allclose(x.numpy(), y.numpy(), rtol=1e-12, strict=True)
        else:
            assert x.size == 0


@pytest.mark.parametrize("options", [{}, {"rtol": 0.3}, {"hermitian": True}], ids=str)
def test_ranks_are_paddles(options):
    (a,) = map(PADDLE.array, operands("svd"))
    with counted_calls() as counts:
        found = linalg.matrix_rank(a, **options).numpy()
    assert counts["matrix_rank"] == 1
    np.testing.assert_array_equal(
        found, paddle.linalg.matrix_rank(a, **options).numpy(), strict=True
    )


def test_a_transposed_lu_solve_agrees_with_paddles_solve():
    """Paddle 3.3's own `lu_solve` gives the factors a wrong gradient here."""

    def by_solve(b, lu, pivots, trans):
        p, lower, upper = paddle.linalg.lu_unpack(lu, pivots)
        return paddle.linalg.solve((p @ lower @ upper).mT, b)

    found, expected = (
        values_and_gradients(function, LU_SOLVE, {"trans": "T"})
        for function in (linalg.lu_solve, by_solve)
    )
    assert_all_close(found, expected, 1e-12)


@pytest.mark.parametrize(
    "name", sorted({name for name, _, _ in CALLS} - {"matmul"} | {"lstsq", "matrix_rank"})
)
def test_signatures_are_paddles(name):
    ours, theirs = (inspect.signature(getattr(x, name)).parameters for x in (linalg, paddle.linalg))
    assert [(p.name, p.kind, p.default) for p in ours.values()] == [
        (p.name, p.kind, p.default) for p in theirs.values()
    ]


@pytest.mark.parametrize("name", ["inv", "cholesky"])
@pytest.mark.parametrize("shape", [(2, 2), (2, 3)])
def test_a_failure_has_paddles_exception(name, shape):
    with pytest.raises((ValueError, RuntimeError, AssertionError)) as theirs:
        getattr(paddle.linalg, name)(paddle.zeros(shape))
    with pytest.raises(theirs.type):
        getattr(linalg, name)(paddle.zeros(shape))


def test_the_rest_is_paddles_own():
    assert linalg.multi_dot is paddle.linalg.multi_dot
    eye = paddle.eye(2, dtype="int64")
    assert linalg.matmul(eye, eye).dtype == paddle.int64


def test_a_neighbour_that_fails_does_not_bring_paddles_wrong_gradient():
    def gradient(a):
        a = paddle.to_tensor(a, stop_gradient=False)
        return paddle.grad(linalg.eigvalsh(a)[1, 0], a)[0].numpy()[1]

    a = np.array([[[1.0, 0], [0, 2]], [[3, 1], [1, 5]]])
    expected = gradient(a)
    a[0, 0, 0] = np.inf
    np.testing.assert_allclose(gradient(a), expected)
