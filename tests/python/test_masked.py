"""A masked entry is refused wherever it enters a call. A mask that hides nothing is harmless."""

import dask.array as da
import numpy as np
import pytest
import torch
from drivers import each_framework

import lanewise as lw
from table import ROWS

EYE = np.eye(2)
HIDING, OPEN = np.ma.array(EYE, mask=[[0, 1], [0, 0]]), np.ma.array(EYE, mask=False)
product = lw.fuse(lambda a, b: a @ b, ndim=2)


def refused(argument):
    return pytest.raises(ValueError, match=rf"{argument} has masked entries.*\.filled\(np\.nan\)")


class Variable:
    """As netCDF's."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


HOLDERS = [
    lambda x: x,
    lambda x: [EYE, x],
    lambda x: ([list(x)],),
    lambda x: [[*row] for row in x],  # which has the constant `masked`
    lambda x: x.astype(int),
    Variable,
]


@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_every_operand_of_every_operation(row):
    sample = row.sample()
    for name, x in sample.operands.items():
        masked = np.ma.array(x, mask=False)
        found = sample.with_operands(**{name: masked}).run()
        np.testing.assert_equal(found, sample.run())
        assert not any(np.ma.isMaskedArray(y) for y in found)
        masked.mask.flat[-1] = True
        with refused(f"{row.name}: {name}"):
            sample.with_operands(**{name: masked}).run()


def check_beside(a):
    for function in (lw.matmul, product):
        for hold in HOLDERS:
            assert (np.asarray(function(a, hold(OPEN))) == EYE).all()
            with refused("b"):
                function(a, hold(HIDING))


@pytest.mark.parametrize("convert", [np.asarray, da.from_array])
def test_in_lists_and_fused_functions(convert):
    check_beside(convert(EYE))


@each_framework
@pytest.mark.filterwarnings("ignore:Creating a tensor from a list")
def test_beside_a_frameworks_array(framework):
    check_beside(framework.array(EYE))


def test_in_a_graph_of_pytorch():
    torch.compiler.reset()
    a = torch.tensor(EYE)
    for function in (lw.matmul, product):
        compiled = torch.compile(lambda a, b, f=function: f(a, b), backend="eager")
        assert torch.equal(compiled(a, OPEN), a)
        with refused("an operand"):
            compiled(a, HIDING)
    with refused("an operand"):
        torch.fx.symbolic_trace(lambda a: lw.matmul(a, HIDING))


@pytest.mark.parametrize(
    "function", [lambda x, c: x * c, lambda x, c: np.multiply(c, x), lambda x, c: lw.solve(c, x)]
)
def test_as_a_constant_of_a_fused_function(function):
    assert (lw.fuse(lambda x: function(x, OPEN), ndim=2)(EYE) == EYE).all()
    with refused("a constant"):
        lw.fuse(lambda x: function(x, HIDING), ndim=2)(EYE)


def test_a_masked_arrays_own_operators_cannot_be_traced():
    with pytest.raises(TypeError, match="fill a masked array first"):
        lw.fuse(lambda x: HIDING * x, ndim=2)(EYE)


def test_as_an_index_in_a_fused_function():
    with refused("an index"):
        lw.fuse(lambda x: x[np.ma.array([0, 1], mask=[0, 1])], ndim=2)(EYE)


def test_as_out():
    out = OPEN.copy()
    assert lw.inv(2 * EYE, out=out) is out
    assert (out == EYE / 2).all()
    out = HIDING.copy()
    with refused("out"):
        lw.inv(2 * EYE, out=out)
    assert (out.data == EYE).all()


@pytest.mark.parametrize("a", [EYE, torch.tensor(EYE)], ids=["numpy", "torch"])
def test_as_a_flag(a):
    assert (lw.matmul(a, a, alpha=np.ma.array(2.0)) == 2 * a).all()
    with refused("alpha"):
        lw.matmul(a, a, alpha=np.ma.masked)
    with refused("upper"):
        lw.cholesky(a, upper=np.ma.masked)


def test_in_a_dask_chunk():
    def calls(x):
        whole, mixed = da.from_array(x, 1), da.concatenate([EYE[:, :1], da.from_array(x[:, 1:])], 1)
        long = da.ones((2, 300), chunks=100)
        summed = lw.matmul(0 * long, long.T, add=whole)
        return lw.inv(whole), lw.inv(mixed), lw.inv(whole.astype(int)), product(whole, EYE), summed

    for harmless, lazy in zip(calls(OPEN), calls(HIDING), strict=True):
        assert (harmless.compute() == EYE).all()
        with refused("(a|add)"):
            lazy.compute()
