"""What may be written in a fused function, and what is said of the rest."""

import math
import operator
import pickle

import jax.numpy as jnp
import numpy as np
import paddle
import pytest
import torch
from random_programs import item_by_item

import lanewise as lw
from lanewise._fuse.traced import Traced
from table import ROWS, as_tuple, assert_close

RNG = np.random.default_rng(0)
A, X = RNG.normal(size=(5, 3, 4)), RNG.normal(size=(5, 4))

EXPRESSIONS = """
a[1, -1]; a[..., 1]; a[-1]; a[:, ::-1]; a[1:, None, 0]; a[[2, 0]]; a[:, [1, 1]]; x[None]; x[2:2]
a[:, :0] @ x[:0]; np.concatenate([x[:0], x]); x[:0].sum(); x[:0].prod(); a.T; a.mT
a.transpose(0, 1)
a.reshape(2, 6); a.reshape(-1); a.T.ravel(); x.reshape(2, 2); x[:1].squeeze(); np.expand_dims(x, 1)
a.swapaxes(-1, -2); np.broadcast_to(x, (2, 4)); len(a) * x; sum(a); a.size + a.ndim * x
a.sum(-1); a.sum((0, 1), keepdims=True); a.mean(0); a.max(1); a.min(0, keepdims=True); np.prod(a, 0)
a.diagonal(1); a.diagonal(-1); np.diag(x, -1); np.diag(a); a.trace(1)
np.tril(a, -2); np.triu(a, -1)
np.stack([x, 2 * x], 1); np.stack([x[0], 1, x[1]]); np.vstack([a, x]); np.hstack([x, x[0]])
np.block([[a, x[:3, None]], [x, 1]]); np.concatenate([a, a], None); a @ [x[0], 1, 2, x[1]]
np.outer(a, x); np.cross(a[:, 0], a.T); np.cross(a, a[::-1], axis=0); a.dot(x); np.vdot(x * 1j, x)
np.linalg.norm(a); np.linalg.norm(a, axis=0); np.linalg.norm(x, 1); np.linalg.norm(x, np.inf)
np.linalg.norm(a, 1); np.linalg.norm(a, 2); np.linalg.norm(a, "nuc"); np.linalg.norm(x, 3)
np.linalg.norm(a, -np.inf, keepdims=True); np.linalg.solve(a[:, 1:], x[1:]); np.linalg.det(a[:, 1:])
a > x; (a > 0) & (x < 0); (a > 0) | ~(x < 0); (a > 0) ^ (x < 0); (a > 0) + (x > 0); (a > 0).sum()
(a > 1).any(0); (a > -1).all(); a != a[0]; np.where(x > 0, 1, a); a.clip(0); np.clip(a, x - 1, x)
a**0; a**-2; a**7; a**9; abs(a) ** 0.5; abs(a) ** x; 2**a; a % x; a // x; -a; +a; a.astype(complex)
np.zeros_like(a); np.ones_like(x); (1j * a).conj(); np.angle(a + 1j * x); np.eye(2)
1 / (a + 1j * x)
np.sqrt(a + 1j * x); np.tan(a + 1j * x); np.cosh(a + 1j * x); np.sign(a + 1j * x); a + 0j == a
"""


@pytest.mark.usefixtures("backend")
def test_expressions_mean_what_they_do_in_numpy():
    for text in EXPRESSIONS.strip().replace("\n", "; ").split("; "):
        function = eval(f"lambda a, x: {text}")
        found, (expected,) = (
            lw.fuse(function, ndim=(2, 1))(A, X),
            item_by_item(function, (2, 1), (A, X)),
        )
        assert found.dtype == (float if expected.dtype.kind == "i" else expected.dtype), text
        assert found.shape == expected.shape, text
        np.testing.assert_allclose(found, expected, 1e-13, 1e-14, err_msg=text)


def awkward(dtype):
    info = np.finfo(dtype)
    sizes = [
        0,
        info.smallest_subnormal,
        info.tiny,
        1e-20,
        1e-5,
        0.5,
        0.995,
        1,
        2.5,
        math.pi,
        8,
        87.5,
        99,
        710,
        1e9,
    ]
    sizes += [info.max, np.inf, np.nan, *np.geomspace(1e-3, 120, 150)]
    return np.array([*sizes, *(-x for x in sizes)], dtype)


NUMERIC = [
    name
    for name in Traced.ufuncs
    if not name.startswith(("mat", "bitwise", "invert", "float_", "floor_"))
]


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ufuncs_are_numpys_over_the_whole_range(dtype):
    x = awkward(dtype)
    for ufunc in (getattr(np, name) for name in NUMERIC):
        operands = [x, x[:, None]][: ufunc.nin]
        with np.errstate(all="ignore"):
            expected = ufunc(*(each.astype(np.longdouble) for each in operands))
            expected = expected if expected.dtype == bool else expected.astype(dtype)
        found = lw.fuse(lambda *xs, f=ufunc: f(*xs), ndim=[0] * ufunc.nin)(*operands)
        assert found.dtype == expected.dtype, ufunc
        floor = np.finfo(dtype).eps if ufunc is np.logaddexp else np.finfo(dtype).tiny
        np.testing.assert_allclose(
            found, expected, 6 * np.finfo(dtype).eps, floor, err_msg=ufunc.__name__
        )


@pytest.mark.parametrize("name", [*NUMERIC, "floor_divide"])
def test_each_ufunc_has_its_derivative(name):
    ufunc = getattr(np, name)
    fused = lw.fuse(lambda *xs: ufunc(*xs) + 0.0, ndim=[0] * ufunc.nin)
    points = [[1.3, 2.6]] if name == "arccosh" else [[0.3, 0.77], [0.61, -0.23]][: ufunc.nin]
    operands = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in points]
    assert torch.autograd.gradcheck(fused, operands, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(fused, operands)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("row", ROWS, ids=repr)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_every_operation_gives_what_its_single_call_does(row, dtype):
    for sample in row.samples(dtype):
        fused, operands = fused_form(sample)
        found, expected = as_tuple(fused(*operands)), sample.run()
        assert [x.dtype for x in found] == [x.dtype for x in expected]
        assert_close(found, expected, sample)


@pytest.mark.parametrize("row", [row for row in ROWS if row.differentiable], ids=repr)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_every_operation_has_the_gradient_of_its_single_call(row, dtype):
    for sample in row.samples(dtype):
        sample = sample.mapped(lambda x: torch.tensor(x, requires_grad=x.dtype.kind != "i"))
        fused, operands = fused_form(sample)
        leaves = [x for x in operands if x.requires_grad]
        found, expected = (
            torch.autograd.grad(sum((y + 1j).abs().sum() for y in results), leaves)
            for results in (as_tuple(fused(*operands)), sample.run())
        )
        torch.testing.assert_close(found, expected, rtol=1e-11, atol=1e-11, msg=repr(sample))


def fused_form(sample):
    letters = sample.row.letters(sample.flags, {k: x.ndim for k, x in sample.operands.items()})
    ranks = [min(x.ndim, len(letters[name])) for name, x in sample.operands.items()]

    def function(*operands):
        return sample.row.function(
            **dict(zip(sample.operands, operands, strict=True)), **sample.flags
        )

    return lw.fuse(function, ndim=ranks), [*sample.operands.values()]


def assign(a, x):
    x[0] = 1


def accumulate(a, x):
    total = np.zeros(4)
    total += x


def fill(a, x):
    np.zeros(4)[0] = x[0]


MISTAKES = [
    (lambda a, x: x if x[0] > 0 else -x, TypeError, "branch on a traced value.*np.where"),
    (lambda a, x: max(x[0], 0), TypeError, "branch on a traced value.*np.maximum"),
    (lambda a, x: a + x[:3], ValueError, r"add: the items must broadcast.*\(3, 4\) and \(3,\)"),
    (lambda a, x: x @ a, ValueError, "matmul: the inner lengths must agree"),
    (lambda a, x: lw.inv(a), ValueError, "inv: a must be square"),
    (lambda a, x: lw.matvec(a, a), ValueError, "matvec: in a fused function it takes one item"),
    (lambda a, x: np.stack([a, a]), ValueError, "at most 2 axes"),
    (lambda a, x: a + A, ValueError, "pass a batch as an argument"),
    (lambda a, x: a.reshape(5, -1), ValueError, "cannot take shape"),
    (lambda a, x: a.sum(2), ValueError, "has no axis 2"),
    (lambda a, x: x[4], IndexError, "out of bounds"),
    (lambda a, x: x[0, 0], IndexError, "too many indices"),
    (lambda a, x: x[x > 0], TypeError, "index or count by a traced value.*np.where"),
    (lambda a, x: np.sort(x), TypeError, "use NumPy's sort; write it with"),
    (lambda a, x: np.linalg.svd(a), TypeError, "write lanewise.svd"),
    (lambda a, x: np.nextafter(x, 1), TypeError, "ufunc nextafter; write it with"),
    (lambda a, x: np.add.reduce(x), TypeError, "ufunc add.reduce"),
    (lambda a, x: x.sum(where=True), TypeError, "leave out those that are optional"),
    (lambda a, x: x.argmax(), AttributeError, "argmax"),
    (lambda a, x: math.sqrt(x[0]), TypeError, "NumPy's functions and not math's"),
    (lambda a, x: np.array([x, x]), TypeError, "write np.stack"),
    (lambda a, x: np.maximum(1j * x, 0), TypeError, "maximum: it takes real items"),
    (lambda a, x: x & x, TypeError, "of comparisons alone"),
    (lambda a, x: lw.det(a[:, 1:], return_info=True), TypeError, "to the fused function itself"),
    (lambda a, x: lw.inv(a[:, 1:], out=np.eye(3)), TypeError, "use its result"),
    (lambda a, x: x * torch.ones(4), TypeError, "close over an array of torch; pass it as an"),
    (lambda a, x: torch.ones(4) * x, ValueError, "pass a tensor as an argument"),
    (lambda a, x: lw.solve(torch.eye(4), x), TypeError, "close over an array of torch"),
    (lambda a, x: jnp.ones(4) * x, TypeError, "as an argument"),
    (lambda a, x: x @ paddle.ones([4]), TypeError, "close over an array of paddle"),
    (assign, TypeError, "assign into an item; build a new value"),
    (accumulate, TypeError, "write x = x \\+ y"),
    (fill, (TypeError, ValueError), "np.stack"),
]


@pytest.mark.parametrize(("function", "error", "advice"), MISTAKES)
def test_a_mistake_names_the_line_and_what_to_write(function, error, advice):
    with pytest.raises(error, match=advice) as raised:
        lw.fuse(function, ndim=(2, 1))(A, X)
    *_, last = (line for _, _, line in function.__code__.co_lines() if line)
    assert f"test_tracing.py:{last}: " in str(raised.value)


def test_a_value_that_escapes_cannot_be_used():
    kept = []
    lw.fuse(lambda x: kept.append(x) or x, ndim=1)(X)
    for use in (
        lambda: kept[0] + 1,
        lambda: lw.det(np.diag(kept[0])),
        lambda: lw.fuse(lambda x: x + kept[0], ndim=1)(X),
    ):
        with pytest.raises(ValueError, match="outside the call of the fused function that made it"):
            use()


@pytest.mark.parametrize(
    ("attempt", "error", "text"),
    [
        (lambda: lw.fuse(operator.add, ndim=(1, 3)), ValueError, "must be 0, 1 or 2"),
        (lambda: lw.fuse(operator.add, ndim=(1,)), ValueError, "ndim has 1 entries"),
        (lambda: lw.fuse(operator.add, ndim="ab"), TypeError, "must be an integer"),
        (lambda: lw.fuse(lambda a, x: x, ndim=2)(A), TypeError, "missing a required argument: 'x'"),
        (
            lambda: lw.fuse(lambda a, x: x, ndim=2)(A, X[0]),
            ValueError,
            "x must have at least 2 axes",
        ),
        (lambda: lw.fuse(lambda a, x: x, ndim=1)(A, X), ValueError, r"x has shape \(5, 4\)"),
        (lambda: lw.fuse(lambda x: x, ndim=0)("a"), TypeError, "x must be boolean, integer or"),
        (lambda: lw.fuse(lambda x: None, ndim=1)(X), TypeError, "must return an array or a flat"),
        (lambda: lw.fuse(lambda x: (), ndim=1)(X), ValueError, "must return something"),
        (lambda: lw.fuse(lambda x: x, ndim=1).explain(), ValueError, "has not been called yet"),
    ],
)
def test_a_bad_call_is_refused(attempt, error, text):
    with pytest.raises(error, match=text):
        attempt()


def test_it_is_traced_once_for_each_shape_and_type_and_reads_constants_then():
    traced, scale = [], np.array([2.0])
    fused = lw.fuse(lambda x: traced.append((x.shape, x.dtype.name)) or (x * scale,), ndim=1)
    for x in (X, X[0], A, X[:, :2], X.astype(np.float32), torch.tensor(X), X.tolist()):
        (found,) = fused(x)
    assert traced == [((4,), "float64"), ((2,), "float64"), ((4,), "float32")]
    scale[0] = 3
    np.testing.assert_array_equal([found, fused(X)[0]], [2 * X, 2 * X])


@lw.fuse(ndim=(1, 0))
def shifted(x, by=1.0):
    """Adds."""
    return x + by


def test_it_is_called_as_the_function_itself():
    assert (shifted.__name__, shifted.__doc__) == ("shifted", "Adds.")
    np.testing.assert_array_equal([shifted(X), shifted(by=2, x=X)], [X + 1, X + 2])
    assert pickle.loads(pickle.dumps(shifted)) is shifted
    assert pickle.loads(pickle.dumps(lw.fuse(operator.add, ndim=0)))(1, 2) == 3


def test_one_within_another_broadcasts_as_it_would_outside():
    outer = lw.fuse(lambda a, x: (shifted(x), shifted(a, x[:3])), ndim=(2, 1))
    for found, expected in zip(outer(A, X), (X + 1, A + X[:, :3, None]), strict=True):
        np.testing.assert_array_equal(found, expected)


def test_sums_are_rounded_as_they_are_written():
    assert lw.fuse(lambda x, y: (x + y) - y, ndim=0)(1.0, 1e30) == 0
    assert np.isnan(lw.fuse(lambda x: x - x, ndim=0)(np.inf))
    assert lw.fuse(lambda x: (x / 0.0, x / -0.0), ndim=0)(1.0) == (np.inf, -np.inf)


def test_a_long_function_has_an_exact_gradient():
    def triple(x):
        for _ in range(30):
            x = x + x + x
        return x

    x = torch.ones(3, dtype=torch.float64, requires_grad=True)
    lw.fuse(triple, ndim=0)(x).sum().backward()
    assert x.grad.tolist() == [3**30] * 3


@pytest.mark.usefixtures("backend")
def test_ten_thousand_steps_run_and_differentiate():
    def turn(a, x):
        for i in range(2500):
            x = a @ x * (1 + i * 1e-9) + 1e-3 * x
        return x

    a, x = (
        torch.tensor(v, requires_grad=True) for v in (np.array([[0.6, -0.8], [0.8, 0.6]]), X[0, :2])
    )
    found, expected = (
        (y, *torch.autograd.grad(y.sum(), (a, x)))
        for y in (lw.fuse(turn, ndim=(2, 1))(a, x), turn(a, x))
    )
    torch.testing.assert_close(found, expected, rtol=1e-10, atol=0)


def test_an_endless_function_is_refused():
    def endless(x):
        while True:
            x = -np.sin(x)

    with pytest.raises(ValueError, match="more than 250000 steps; fuse the body of its loop"):
        lw.fuse(endless, ndim=0)(1.0)


def test_explain_prints_the_steps_their_shapes_and_the_path(capsys):
    fused = lw.fuse(lambda a, x: np.exp(lw.solve(a @ a.T, x)), ndim=(2, 1))
    fused(A, X[:, :3])
    fused.explain()
    assert capsys.readouterr().out.splitlines() == [
        "<lambda>(a: float64(3, 4), x: float64(3,))",
        "  %1 = matmul(a, a.T): 3 x 3",
        "  %2 = solve(%1, x.T): 3 x 1; can fail, as step 1",
        "  %3 = exp(%2.T): 1 x 3",
        "  return %3",
        f"It runs in tiles, on the {lw.get_backend()} back end.",
    ]
    fused.explain(np.eye(30), np.ones(30))
    assert "call by call on slabs of the batch, since a value has more" in capsys.readouterr().out
