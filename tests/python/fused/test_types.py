"""The types of the values in a fused function, and lanewise's own functions on them."""

import itertools

import numpy as np
import pytest
import torch
from item_scripts import ARGUMENTS, assert_as_numpy, fused, lines

import lanewise as lw

SINGLE = ARGUMENTS | {
    key: ARGUMENTS[key].astype(np.complex64 if key == "z" else np.float32) for key in "axsz"
}
DTYPES = ["bool", "int8", "uint8", "int32", "uint32", "int64", "uint64", "float32", "complex128"]

EXACT = """
(x > 0) @ (x > 0), (a > 0) @ (a > 0).T, k @ k, k[:, None] @ k[None], (k > 0) @ k
~(x > 0) & (s > 0), (x > 0) ^ (s > 0), (x > 0) | True
(x > 0).sum(), (x > 0) + (x > 1), k.astype(np.uint8).sum(), k.astype(np.int8).sum(dtype=np.int8)
k.astype(np.uint8) + 200, k.astype(np.int8) * k.astype(np.uint8), k.astype(np.uint8) < -1, k / 2
np.array([i, 1]), np.array([i > 0, True]), np.where(x > 0, 1, 0), np.array([s, 2.5], int)
k.astype(np.uint64).max(), k.astype(np.uint64) > k, k.astype(np.uint64).clip(0, 5)
k**3, 2 ** abs(k)
x.astype(np.float32), x.astype(np.float16), np.sum(x, dtype=np.float32), np.exp(x, dtype="f")
y = np.zeros(4, np.float32); y += x; y, y == x, y == x.astype(np.float32), np.zeros(2, np.float32)
"""

CALLS = """
lw.solve(a[:, :3] * [[[1]], [[2]]], x[:3]), lw.det(np.stack([a[:, :3], a[:, 1:]])[None])
lw.solve(a[:, :3], a.T, vector=True), lw.matvec(a, a), lw.matmul(a[None], x, add=a[:2, :3])
lw.det(k[:4].reshape(2, 2)), lw.matrix_rank(a), lw.matmul(a, x, alpha=1j)
lw.inv(a[None, :, 1:][:0])
lu, pivots = lw.lu_factor(a[:, 1:]); pivots, lw.lu_solve(lu, pivots, x[1:])
inverse, info = lw.inv(a[:, 1:] * (s > 0), return_info=True); np.where(info, 0, inverse), info
a[None] @ a.T, x @ a.T[None], a[None, None] @ x, a[:, :0] @ x[:0]
"""


def test_scripts_have_numpys_types():
    for script in lines(EXACT) + lines(CALLS):
        assert_as_numpy(script)


def test_integers_and_constants_widen_no_float32():
    script = "j = np.zeros(4); j[0] = s; x * i, x * TABLE, j, np.array([s, 0.1]), i / 2, z * 1j"
    *reals, complex_ = fused(script, SINGLE)(*SINGLE.values())
    assert [x.dtype for x in reals] == [np.float32] * 5
    assert complex_.dtype == np.complex64


def test_single_precision_code_has_no_step_in_another_type(capsys):
    def function(a, x):
        j = np.zeros((3, 4))
        j[0] = 2 * x * (x > 0)
        return np.array([x[0], 1]).sum() * (j + a / 3).T @ np.arange(3) + np.eye(4) @ x**2

    lw.fuse(function, ndim=(2, 1)).explain(SINGLE["a"], SINGLE["x"])
    text = capsys.readouterr().out
    assert "float32" in text or "f32" in text
    assert not any(word in text for word in ("float64", "f64", "int64", "i64"))


def test_an_explicit_type_is_kept():
    for script in (
        "x.astype(float) + 1e-9, np.array([s, 0.1], float), x.sum(dtype=float)",
        "total = np.zeros(4, np.float64); total += x; total += 1e-9; total",
        "y = np.zeros(4); y[0] = s; y[1] = s.astype(float) / 3; y",
    ):
        assert_as_numpy(script, SINGLE)


def test_integers_are_exact_beside_float32():
    elapsed = lw.fuse(lambda start, end, speed: (end - start) * speed, ndim=0)
    assert elapsed(np.int64(20260103), np.int64(20260104), np.float32(2)) == 2
    same = lw.fuse(lambda i, j, x: (i == j, i == x), ndim=0)
    assert same(np.int64(20000001), np.int64(20000000), np.float32(2e7)) == (False, False)


@pytest.mark.parametrize("source", DTYPES)
def test_astype_and_promotion_are_numpys(source):
    x = np.array([0, 1, 100, -1, -129, 2**31, 2**53 + 1, -(2**63)]).astype(source)
    # NumPy leaves the conversion of a float that is out of range undefined.
    value = "x.real.clip(0, 99)" if x.dtype.kind in "fc" else "x"
    assert_as_numpy(", ".join(f"{value}.astype('{name}')" for name in DTYPES), {"x": x})
    if x.dtype.kind in "biu":
        sums = (f"x + x[...].astype('{name}')" for name in DTYPES[:-2])
        assert_as_numpy(", ".join(itertools.chain(sums, ["x * 1.5"])), {"x": x})


def test_a_python_number_is_never_rounded_to_a_half_type():
    x = torch.ones(2, dtype=torch.bfloat16)
    for found in (
        lw.fuse(lambda x, b: x * (1 - b), ndim=0)(x, 0.999),
        lw.fuse(lambda x: x - x * 0.999, ndim=0)(x),
    ):
        assert found.dtype == torch.bfloat16
        assert found[0].item() == pytest.approx(0.001, rel=0.01)


def test_a_python_number_takes_the_type_that_it_meets():
    tenth = lw.fuse(lambda x, wide, b: (x == 0.1, x == b, wide == b), ndim=0)
    assert tenth(np.float32(0.1), np.float64(0.1), 0.1) == (True, True, True)
    add = lw.fuse(lambda u, n: u + (n + 1), ndim=0)
    assert add(np.uint8(200), 99) == 44
    assert add(np.uint8(200), 999, return_info=True)[1] != 0


def test_a_cut_off_follows_the_operands_own_type():
    v = SINGLE["x"][0]
    a = np.outer(v, v)
    found = lw.fuse(lambda a, s: lw.pinv(a) * s, ndim=(2, 0))(a, np.float64(2))
    np.testing.assert_allclose(found, 2 * lw.pinv(a), 1e-4, 1e-6)
