"""Complex arithmetic at the edges, and the determinants of matrices that are exactly singular."""

import itertools

import numpy as np
import pytest

import lanewise as lw
from lanewise import _core

each_backend = pytest.mark.usefixtures("backend")
POSITIVE = {"assume": "positive_definite", "return_info": True}
CALLS = {
    "inv": lambda a, b: lw.inv(a, return_info=True),
    "solve": lambda a, b: lw.solve(a, b, return_info=True),
    "solve, adjoint": lambda a, b: lw.solve(a, b[:, 0], trans="C", return_info=True),
    "solve, positive definite": lambda a, b: lw.solve(a, b, **POSITIVE),
    "solve_triangular": lambda a, b: lw.solve_triangular(a, b, upper=False, return_info=True),
    "lu_factor": lambda a, b: lw.lu_factor(a, return_info=True),
    "lu_solve": lambda a, b: lw.lu_solve(*lw.lu_factor(a), b, return_info=True),
    "cholesky": lambda a, b: lw.cholesky(a, return_info=True),
    "cholesky_solve": lambda a, b: lw.cholesky_solve(a, b, return_info=True),
    "det": lambda a, b: (lw.det(a),),
    "slogdet": lambda a, b: lw.slogdet(a),
    "rcond": lambda a, b: (lw.rcond(a),),
    "qr": lambda a, b: lw.qr(a),
    "svdvals": lambda a, b: lw.svdvals(a, return_info=True),
    "eigvalsh": lambda a, b: lw.eigvalsh(a, return_info=True),
    "lstsq": lambda a, b: lw.lstsq(a, b, assume="full_rank", return_info=True),
    "expm": lambda a, b: (lw.expm(a),),
}


@each_backend
@pytest.mark.parametrize("n", [1, 2, 3, 9, 70])
@pytest.mark.parametrize("name", CALLS)
def test_a_complex_matrix_that_is_real_gives_what_the_real_one_does(name, n):
    """Wherever that is finite: a complex product turns infinity into NaN."""
    for dtype in (np.float32, np.float64):
        info = np.finfo(dtype)
        edges = [np.inf, -np.inf, info.max, -info.max / 2, info.smallest_normal, 0]
        a = np.tile(np.eye(n, dtype=dtype), (2 * len(edges), 1, 1))
        for matrix, (edge, i) in zip(a, itertools.product(edges, (0, -1)), strict=True):
            matrix[i, i] = edge
        b = np.ones((n, 2), dtype)
        real, wide = CALLS[name](a, b), CALLS[name](a + 0j, b + 0j)
        is_finite = np.all([np.isfinite(x).reshape(len(a), -1).all(1) for x in real], 0)
        assert is_finite.any()
        for x, z in zip(real, wide, strict=True):
            np.testing.assert_allclose(
                z[is_finite], x[is_finite], rtol=8 * info.eps, atol=info.smallest_normal
            )


@each_backend
def test_two_equal_complex_rows():
    with pytest.raises(lw.LinAlgError, match="singular"):
        lw.inv([[5 + 5j, 3 + 8j]] * 2)


def cofactors(a):
    vjp = _core.Program.call("det", {}).derivative("vjp", 0)
    blank = np.empty((*a.shape, 0), a.dtype)
    return _core.run_numpy(vjp, (a, None, np.ones((), a.dtype), blank), None, False)[0]


def spoiled(kind, a):
    a, n = a.copy(), len(a)
    if kind == "zero column":
        a[:, n // 3] = 0
    elif kind == "zero row":
        a[n // 2] = 0
    elif kind == "equal rows":
        a[1] = a[-2]
    elif kind == "two zero columns":
        a[:, [1, n // 2]] = 0
    else:  # every pivot is zero, and yet the rank is n - 1
        a = np.triu(a, 1)
        a[range(n - 1), range(1, n)] = 2
    return a


@each_backend
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("n", [5, 9, 33, 70])
@pytest.mark.parametrize(
    "kind", ["zero column", "zero row", "equal rows", "two zero columns", "nilpotent"]
)
@pytest.mark.parametrize("tiny", [0, 1e-200])
def test_the_cofactors_of_a_singular_matrix_are_its_minors(kind, n, dtype, tiny):
    rng = np.random.default_rng(n)
    a = rng.standard_normal((n, n, 2)).view(complex)[..., 0] / np.sqrt(n)
    a = a if dtype is complex else a.real
    a[0, -1] = tiny
    a = spoiled(kind, a)
    u, s, vh = np.linalg.svd(a)
    expected = np.linalg.det(u @ vh) * s[:-1].prod() * np.outer(u[:, -1], vh[-1]).conj()
    scale = s[:-2].prod() * s[0]
    np.testing.assert_allclose(cofactors(a).conj(), expected, rtol=0, atol=1e-14 * n * scale)
    if kind != "equal rows" or n <= 64:
        assert tuple(lw.slogdet(a)) == (0, -np.inf)


@each_backend
@pytest.mark.parametrize("n", [5, 12, 70])
def test_a_pivot_that_only_underflows_is_not_taken_for_zero(n):
    a = np.diag(np.full(n, 2.0**100))
    a[:2, :2] = [[1, 2.0**-600], [2.0**-600, 0]]
    a[5:, 5:] = np.eye(n - 5)
    assert lw.det(a) == -(2.0**-900)
    assert cofactors(a)[2, 2] == -(2.0**-1000)


@each_backend
@pytest.mark.parametrize("n", [3, 20, 70])
@pytest.mark.parametrize("unit", [1, 1j])
def test_a_last_pivot_beyond_every_floating_type_keeps_the_determinant(n, unit):
    # The 1 in the corner is divided by each large pivot on its way along the last row.
    a = np.diag([2.0**1000] * (n - 1) + [0]) + np.eye(n, k=1) + unit * np.eye(n, k=1 - n)
    expected = unit * (-1) ** (n - 1)
    assert lw.det(a) == expected
    assert tuple(lw.slogdet(a)) == (expected, 0)
