"""Every ufunc of NumPy's, in every kind of type, with its methods and its derivatives."""

import math

import numpy as np
import pytest
import torch
from item_scripts import assert_as_numpy, lines

import lanewise as lw

UFUNCS = sorted(
    {x for x in vars(np).values() if isinstance(x, np.ufunc) and not x.signature} - {np.isnat},
    key=lambda x: x.__name__,
)
INTEGERS = [0, 1, 2, 3, 7, 8, 63, 64, 100, 255, 2**31, 2**53 + 1, 7540113804746346429, 2**63 - 1]


def taking(dtype):
    code = np.dtype(dtype).char
    return [x for x in UFUNCS if any(loop.startswith(code * x.nin + "-") for loop in x.types)]


def results(ufunc, operands):
    found = lw.fuse(lambda *xs: ufunc(*xs), ndim=[0] * ufunc.nin)(*operands)
    return found if ufunc.nout > 1 else (found,)


def numpys(ufunc, operands):
    with np.errstate(all="ignore"):
        found = ufunc(*operands)
    return found if ufunc.nout > 1 else (found,)


def awkward(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 1e-20, 1e-5, 0.5, 0.995, 1, 2.5, math.pi, 8]
    sizes += [87.5, 99, 710, 1e9, info.max, np.inf, np.nan, *np.geomspace(1e-3, 120, 50)]
    return np.array([*sizes, *(-x for x in sizes)], dtype)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_real_ufuncs_are_numpys_over_the_whole_range(dtype):
    x, info = awkward(dtype), np.finfo(dtype)
    for ufunc in [*taking(dtype), np.ldexp]:
        operands = [x, x[:, None]][: ufunc.nin]
        if ufunc is np.ldexp:
            operands[1] = np.arange(-2200, 2200, 25, np.int32)[:, None]
        # NumPy's own loops for these are the definition. The rest are taken in higher precision.
        is_exact = ufunc in (np.nextafter, np.spacing, np.floor_divide, np.divmod, np.ldexp)
        wide = [each if is_exact else each.astype(np.longdouble) for each in operands]
        for found, expected in zip(results(ufunc, operands), numpys(ufunc, wide), strict=True):
            with np.errstate(over="ignore"):
                expected = expected.astype(dtype) if expected.dtype.kind == "f" else expected
            assert found.dtype == expected.dtype, ufunc
            floor = info.eps if ufunc in (np.logaddexp, np.logaddexp2) else info.tiny
            np.testing.assert_allclose(found, expected, 6 * info.eps, floor, err_msg=str(ufunc))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_integer_ufuncs_are_exact(dtype):
    x = np.array([*INTEGERS, *(-n for n in INTEGERS), 4660046610375530309]).astype(dtype)
    for ufunc in taking(dtype):
        operands = [x, x[:, None]][: ufunc.nin]
        if ufunc is np.power:
            operands[1] = x[x >= 0, None]
        if ufunc is np.reciprocal:
            operands = [x[x != 0]]
        for found, expected in zip(results(ufunc, operands), numpys(ufunc, operands), strict=True):
            assert found.dtype == expected.dtype, ufunc
            np.testing.assert_array_equal(found, expected, str(ufunc))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_ufuncs_are_numpys_on_both_sides_of_their_cuts(dtype):
    parts = [0.0, 1e-9, 0.3, 0.999, 1.001, 2.5, 30]
    parts += [-x for x in parts]
    z = np.array([complex(x, y) for x in parts for y in parts if x or y], dtype)
    eps = np.finfo(dtype).eps
    for ufunc in taking(dtype):
        if ufunc is np.sign and np.sign(3 + 4j) == 1:  # as it was before NumPy 2
            continue
        operands = [z, z[abs(z) < 2][::7, None]][: ufunc.nin]
        (expected,) = numpys(ufunc, [x.astype(np.clongdouble) for x in operands])
        (found,) = results(ufunc, operands)
        assert found.dtype.kind == expected.dtype.kind, ufunc
        floor = 1e-18 if ufunc is np.log1p else 0  # where NumPy's is the less accurate
        expected = expected.astype(found.dtype)
        np.testing.assert_allclose(found, expected, 60 * eps, floor, err_msg=str(ufunc))


def test_the_complex_arctangent_of_infinity_is_a_right_angle():
    assert results(np.arctan, [complex(np.inf, 0)]) == (np.pi / 2,)


def check_derivatives(ufunc, points):
    def function(*xs):
        found = ufunc(*xs)
        return (found if ufunc.nout == 1 else found[0] + found[1]) + 0.0

    fused = lw.fuse(function, ndim=[0] * ufunc.nin)
    operands = [torch.tensor(np.array(x), requires_grad=True) for x in points[: ufunc.nin]]
    assert torch.autograd.gradcheck(fused, operands, check_forward_ad=True), ufunc
    assert torch.autograd.gradgradcheck(fused, operands), ufunc


def test_each_ufunc_has_its_derivatives():
    for ufunc in taking(float):
        if ufunc not in (np.nextafter, np.spacing):
            real = [[1.3, 2.6]] if ufunc is np.arccosh else [[0.3, 0.77], [0.61, -0.23]]
            check_derivatives(ufunc, real)
    for ufunc in taking(complex):
        if ufunc.types[-1][-1] != "?" and ufunc.nin == 1:
            check_derivatives(ufunc, [[0.3j, -0.7 + 0.2j]])


def derivatives(function, point):
    fused = lw.fuse(function, ndim=0)
    x = torch.tensor(point, dtype=torch.float64, requires_grad=True)
    (slope,) = torch.autograd.grad(fused(x), x, create_graph=True)
    return slope.item(), torch.autograd.grad(slope, x)[0].item()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: np.logaddexp(0, x), (0.5, 0.25)),
        (lambda x: ((x + 0j) ** np.arange(3)).sum().real, (1, 2)),
        (lambda x: (x ** np.arange(3)).sum(), (1, 2)),
        (lambda x: abs(x) ** 2, (0, 2)),
        (lambda x: np.square(np.abs(x * (1 + 1j))), (0, 4)),
        (lambda x: np.fmod(x, 2) + np.modf(x)[0] + x * x, (2, 2)),
        (lambda x: np.arctanh(x + 0j).real + x * x, (1, 2)),
    ],
)
def test_a_smooth_function_is_smooth_at_zero(function, expected):
    assert derivatives(function, 0.0) == pytest.approx(expected)


def test_an_integer_to_a_negative_power_fails_its_item():
    found, info = lw.fuse(lambda n: 2**n, ndim=0)(np.array([3, -1]), return_info=True)
    assert (found[0], (info != 0).tolist()) == (8, [False, True])


METHODS = """
a.sum(), a.sum(-1), a.prod((0, 1), keepdims=True), a.max(1), a.min(0, keepdims=True), s.sum()
b = a.reshape(3, 2, 2); b.sum((0, 2)), b.max((2, 0), keepdims=True), b.sum(()), b[None].prod(2)
a.sum(0, where=x > 0), a.max(1, where=a < 0, initial=-9), a.prod(initial=s), a.min(initial=0)
(a > 1).any(0), a.all(), np.any(a > 0, 1, where=x > 0), np.all(k, where=k > 0), z.max(), z.sum()
x[:0].sum(), x[:0].prod(), a[:0].max(0, initial=s), a[:0].any(0), a[:0].sum(1), x[:0].cumsum()
a.cumsum(), a.cumprod(1), (k > 0).cumsum(), np.maximum.accumulate(a), np.subtract.accumulate(x)
np.add.reduce(a), np.subtract.reduce(x), np.hypot.reduce(a, None), np.logaddexp.reduce(a, 1)
np.bitwise_and.reduce(k, where=k < 0), np.logical_xor.reduce(x > 0), np.fmax.reduce(x, initial=0)
np.multiply.outer(a, x), np.less.outer(s, k), np.add.reduceat(a, [0, 2, 1], 1)
a.clip(0), np.clip(a, x - 1, x), np.clip(k, -1, 1.5), np.clip(0.5, x, None), TABLE.clip(s, 5)
a**0, a**-2, a**7, abs(a) ** 0.5, abs(a) ** x, 2**a, z ** np.arange(4)
np.sqrt(abs(k)), 9 // (0 * s)
np.concatenate([a, x[None]]), np.concatenate([a, k], None), np.stack([x, z], -1), np.where(k, k, s)
"""
VECTORS = """
np.vecdot(z, z), np.vecdot(a, z), np.vecdot(a, a, axis=0), np.vecdot(k, k), np.vecdot(a > 0, x > 0)
np.matvec(a, x), np.matvec(a, a), np.vecmat(z, a.T), np.vecmat(a, a.T), np.matvec(k[None], k)
"""


def test_methods_and_reductions_are_numpys():
    for script in lines(METHODS) + lines(VECTORS) * hasattr(np, "matvec"):
        assert_as_numpy(script)
