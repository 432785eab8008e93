"""Every pair and triple of torch.func's transforms, against the same of PyTorch's own steps."""

import itertools

import pytest
import torch
from torch import func

import lanewise as lw

#: Each makes a function of one tensor from another. Those of `vmap` add axes to its argument.
TRANSFORMS = {
    "vmap": func.vmap,
    "vmap last": lambda f: func.vmap(f, -1),
    "grad": lambda f: func.grad(lambda x: f(x).sin().sum()),
    "vjp": lambda f: lambda x: (lambda y, pull: pull(y.cos())[0])(*func.vjp(f, x)),
    "jvp": lambda f: lambda x: func.jvp(f, (x,), (x.cos(),))[1],
    "jacrev": func.jacrev,
    "jacfwd": func.jacfwd,
    "hessian": func.hessian,
    "functionalize": func.functionalize,
}
B = torch.tensor([0.5, -1.0], dtype=torch.float64)


def by_entries(a):
    (p, q), (r, s) = (row.unbind() for row in a.unbind())
    det = p * s - q * r
    return torch.stack([s * B[0] - q * B[1], p * B[1] - r * B[0]]) / det + det


def by_calls(a, b=B):
    return lw.matvec(lw.inv(a), b) + lw.det(a)


fused = lw.fuse(by_calls, ndim=(2, 1))


def argument_for(names):
    x = torch.tensor([[2.0, 0.3], [-0.4, 1.5]], dtype=torch.float64)
    for i, name in enumerate(names):
        if name.startswith("vmap"):
            x = torch.stack([x, x + 0.1 * (i + 1)], 0 if name == "vmap" else -1)
    return x


def check(names, function):
    """The names are from the innermost out."""
    ours, theirs = function, by_entries
    for name in names:
        ours = TRANSFORMS[name](ours)
        theirs = theirs if name == "functionalize" else TRANSFORMS[name](theirs)
    x = argument_for(names)
    torch.testing.assert_close(ours(x), theirs(x), msg=lambda text: f"{names}: {text}")


def nestings(depth, hessians):
    """But for those that fail on PyTorch's own operations too."""
    return [
        names
        for names in itertools.product(TRANSFORMS, repeat=depth)
        if names.count("hessian") in hessians
        and names.count("functionalize") < 2
        and names != ("hessian", "functionalize", "vmap last")
    ]


@pytest.mark.parametrize("function", [by_calls, lambda a: fused(a, B)], ids=["calls", "fused"])
@pytest.mark.parametrize(
    ("depth", "hessians"), [(2, [0, 1, 2]), (3, [0]), pytest.param(3, [1], marks=pytest.mark.slow)]
)
def test_every_nesting(depth, hessians, function):
    for names in nestings(depth, hessians):
        check(names, function)
