"""What may be written in a fused function, and what is said of the rest."""

import math

import jax.numpy as jnp
import numpy as np
import paddle
import pytest
import scipy.linalg
import torch

import lanewise as lw
from table import ROWS, as_tuple, assert_close

RNG = np.random.default_rng(0)
A, X = RNG.normal(size=(5, 3, 4)), RNG.normal(size=(5, 4))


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


MISTAKES = [
    (lambda a, x: x if x[0] > 0 else -x, TypeError, "branch on a traced value.*np.where"),
    (lambda a, x: sorted(x), TypeError, "branch on a traced value.*np.sort"),
    (lambda a, x: a + x[:3], ValueError, r"could not be broadcast.*\(3,4\) \(3,\)"),
    (lambda a, x: x @ a, ValueError, "matmul: the inner lengths must agree"),
    (lambda a, x: lw.inv(a), ValueError, "inv: a must be square"),
    (lambda a, x: a.reshape(5, -1), ValueError, "cannot take shape"),
    (lambda a, x: a.sum(2), ValueError, "axis 2 is out of bounds"),
    (lambda a, x: a + np.ones((1,) * 5), ValueError, "4 axes"),
    (lambda a, x: [1, 2][x.argmax()], TypeError, r"write np.array\(a\)\[i\]"),
    (lambda a, x: x[4], IndexError, "out of bounds"),
    (lambda a, x: x[0, 0], IndexError, "too many indices"),
    (lambda a, x: x[x > 0], TypeError, "length differs from item to item.*np.where"),
    (lambda a, x: math.erf(x[0]), TypeError, "NumPy's or scipy.special's ufuncs"),
    (lambda a, x: scipy.linalg.expm(a[:, :3]), TypeError, "import lanewise.compat.scipy"),
    (lambda a, x: scipy.linalg.norm(x), TypeError, "import lanewise.compat.scipy"),
    (lambda a, x: np.vectorize(abs)(x), TypeError, r"np.array\(\[f\(e\) for e in x"),
    (lambda a, x: x & x, TypeError, "of comparisons alone"),
    (lambda a, x: x * torch.ones(4), TypeError, "close over an array of torch; pass it as an"),
    (lambda a, x: torch.ones(4) * x, ValueError, "pass a tensor as an argument"),
    (lambda a, x: lw.solve(torch.eye(4), x), TypeError, "close over an array of torch"),
    (lambda a, x: jnp.ones(4) * x, TypeError, "as an argument"),
    (lambda a, x: x @ paddle.ones([4]), TypeError, "close over an array of paddle"),
    (assign, TypeError, "write into an argument; make a copy"),
]


@pytest.mark.parametrize(("function", "error", "advice"), MISTAKES)
def test_a_mistake_names_the_line_and_what_to_write(function, error, advice):
    with pytest.raises(error, match=advice) as raised:
        lw.fuse(function, ndim=(2, 1))(A, X)
    *_, last = (line for _, _, line in function.__code__.co_lines() if line)
    notes = getattr(raised.value, "__notes__", [])
    assert f"test_tracing.py:{last}: " in "".join([str(raised.value), *notes])


def test_a_refusal_is_not_swallowed():
    def guarded(x):
        try:
            return x if x > 0 else -x
        except Exception:
            return 0 * x

    with pytest.raises(TypeError, match="branch on a traced value"):
        lw.fuse(guarded, ndim=0)(X)


def test_pythons_numbers_as_arguments_follow_pythons_rules():
    assert lw.fuse(lambda x, p, b: x * ((p > 0) + (p > -1) + b + b), ndim=0)(X, 1.0, True)[
        0, 0
    ] == (4 * X[0, 0])
    for function in (lambda n: n * n, lambda n: n**2, lambda n: 2**n, lambda n: n << 40):
        assert lw.fuse(function, ndim=0)(9) == function(9)
        with pytest.raises(lw.LinAlgError, match="Python integer beyond 64 bits"):
            lw.fuse(function, ndim=0)(2**32)


def test_a_value_that_escapes_cannot_be_used():
    kept = []
    lw.fuse(lambda x: kept.append(x) or x, ndim=1)(X)
    for use in (
        lambda: kept[0] + 1,
        lambda: lw.matmul(kept[0], kept[0]),
        lambda: lw.fuse(lambda x: x + kept[0], ndim=1)(X),
    ):
        with pytest.raises(ValueError, match="outside the call of the fused function that made it"):
            use()


def test_it_is_traced_once_for_each_shape_and_type():
    traced, scale = [], np.array([2.0])
    fused = lw.fuse(lambda x: traced.append((x.shape, x.dtype.name)) or (x * scale,), ndim=1)
    for x in (X, X[0], A, X[:, :2], X.astype(np.float32), torch.tensor(X), X.tolist()):
        (found,) = fused(x)
    assert traced == [((4,), "float64"), ((2,), "float64"), ((4,), "float32")]
    np.testing.assert_array_equal(found, 2 * X)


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


@pytest.mark.slow
def test_an_endless_function_is_refused():
    def endless(x):
        while True:
            x = -np.sin(x)

    with pytest.raises(ValueError, match="more than 250000 steps; fuse the body of its loop"):
        lw.fuse(endless, ndim=0)(1.0)


def test_explain_prints_how_it_runs_and_then_the_steps(capsys):
    fused = lw.fuse(lambda a, target: np.exp(lw.solve(a @ a.T, target)), ndim=(2, 1))

    def explained(*arguments, **named):
        fused.explain(*arguments, **named)
        return capsys.readouterr().out

    singular = explained(0 * A, target=X[:, :3])  # which is not run
    how = "by an interpreter" if lw.get_backend() == "portable" else "as machine code"
    assert singular.startswith(
        f"<lambda> runs in tiles, on the {lw.get_backend()} back end, {how}.\n"
    )
    assert "float64[3,1], %4: int32[] = solve(%2, %1.T)" in singular
    assert explained() == singular
    assert "as one generated kernel" in explained(A, X[:, :3], target="cuda").splitlines()[0]
    assert "on large matrices" in explained(np.eye(30), np.ones(30)).splitlines()[0]
