"""Random scripts agree with NumPy, item by item, and their derivatives with PyTorch's own."""

import numpy as np
import pytest
import torch
from random_programs import item_by_item, reloaded_results
from random_scripts import NUMPY, TORCH, Script, read_only
from torch.autograd import forward_ad

import lanewise as lw

BATCHES = [(2, 3), (), (2, 1), (3,)]


def check_results(seed, dtype):
    script = Script(seed, dtype)
    print(script)
    function = script.function(NUMPY)
    arguments = script.arguments([BATCHES[i % 4] for i in script.rng.permutation(7)])
    with np.errstate(all="ignore"):
        expected = item_by_item(lambda *xs: function(*map(read_only, xs)), script.ranks, arguments)
    fused = lw.fuse(function, ndim=script.ranks)
    results = fused(*arguments)
    narrow = {"f": np.float32, "c": np.complex64}
    singles = fused(*(x.astype(narrow.get(x.dtype.kind, x.dtype)) for x in arguments))
    names_a_type = "dtype=" in str(script)  # which may be the float64 of integers' quotients
    for name, found, single, right in zip(script.results, results, singles, expected, strict=True):
        assert (found.shape, found.dtype) == (right.shape, right.dtype), name
        assert single.dtype == narrow.get(right.dtype.kind, right.dtype) or names_a_type, name
        if right.dtype.kind in "biu":
            np.testing.assert_array_equal(found, right, name)
        else:
            np.testing.assert_allclose(found, right, 1e-11, 1e-11, err_msg=name)
            np.testing.assert_allclose(single, right, 1e-3, 1e-3, err_msg=name)
    for found, right in zip(reloaded_results(fused, arguments), results, strict=True):
        np.testing.assert_array_equal(found.astype(right.dtype), right)


@pytest.mark.parametrize("dtype", [float, complex])
def test_results_are_numpys(dtype):
    for seed in range(60):
        check_results(seed, dtype)


def check_derivatives(seed, dtype):
    """Of two items, which share some arguments."""
    script = Script(seed, dtype, is_portable=True, length=12)
    print(script)
    batches = [(2,), *([(2,), ()][i] for i in script.rng.integers(2, size=6))]
    primals, directions = ([*map(torch.tensor, script.arguments(batches))] for _ in range(2))
    function = script.function(TORCH)

    def looped(*xs):
        items = ([x[i] if b else x for x, b in zip(xs, batches, strict=True)] for i in range(2))
        return [*map(torch.stack, zip(*(function(*item) for item in items), strict=True))]

    fused = lw.fuse(script.function(NUMPY), ndim=script.ranks)
    # Saving copies lets PyTorch differentiate through updates in place.
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda x: x):
        expected = derivatives(looped, primals[:4], primals[4:], directions[:4])
    found = derivatives(fused, primals[:4], primals[4:], directions[:4])
    torch.testing.assert_close(found, expected, rtol=1e-9, atol=1e-9)


def derivatives(function, primals, others, directions):
    """The results, their tangents, a gradient, and a product with the Hessian."""

    def floating(*xs):
        return [y for y in function(*xs, *others) if y.is_floating_point() or y.is_complex()]

    def along(xs, ys):
        return sum((x.conj() * y).real.sum() for x, y in zip(xs, ys, strict=True))

    with forward_ad.dual_level():
        pairs = [
            *map(forward_ad.unpack_dual, floating(*map(forward_ad.make_dual, primals, directions)))
        ]
    tangents = [torch.zeros_like(y) if tangent is None else tangent for y, tangent in pairs]
    leaves = [x.clone().requires_grad_() for x in primals]
    results = floating(*leaves)
    generator = torch.Generator().manual_seed(0)
    weights = [torch.randn(y.shape, dtype=y.dtype, generator=generator) for y in results]
    loss = along(weights, results) + along(leaves, leaves)  # so that every leaf has a gradient
    gradients = torch.autograd.grad(loss, leaves, create_graph=True)
    curvatures = torch.autograd.grad(along(directions, gradients), leaves)
    return {"results": results, "tangents": tangents, "first": gradients, "second": curvatures}


@pytest.mark.parametrize("dtype", [float, complex])
def test_derivatives_of_two_orders_are_pytorchs(dtype):
    for seed in range(25):
        check_derivatives(seed, dtype)
