"""The drop-in for `scipy.linalg`, beside SciPy."""

import itertools
import warnings

import numpy as np
import pytest
import scipy.linalg
from counting import counted_calls

from lanewise.compat import scipy as linalg


def grid(**options):
    return [dict(zip(options, x, strict=True)) for x in itertools.product(*options.values())]


BOTH = (False, True)
#: A name, what makes its arguments of a square a, a tall t and a right-hand side b, and its flags.
CALLS = [
    ("solve", lambda a, t, b: (a, b), grid(assume_a=[None, "gen"])),
    ("solve", lambda a, t, b: (a.real, b.real), [{"transposed": True}]),
    ("solve", lambda a, t, b: (spoiled(a), b), grid(assume_a=["pos"], lower=BOTH)),
    ("inv", lambda a, t, b: (a,), [{}]),
    ("inv", lambda a, t, b: (spoiled(a),), grid(assume_a=["pos"], lower=BOTH)),
    (
        "solve_triangular",
        lambda a, t, b: (a, b),
        grid(trans=[0, 1, "C"], lower=BOTH, unit_diagonal=BOTH),
    ),
    ("det", lambda a, t, b: (a,), [{}]),
    ("lu_factor", lambda a, t, b: (t,), [{}]),
    ("lu_solve", lambda a, t, b: (scipy.linalg.lu_factor(a[..., ::-1]), b), grid(trans=[0, 1, 2])),
    ("lu", lambda a, t, b: (t,), grid(permute_l=BOTH, p_indices=BOTH)),
    ("cholesky", lambda a, t, b: (spoiled(a),), grid(lower=BOTH)),
    ("cho_solve", lambda a, t, b: (scipy.linalg.cho_factor(spoiled(a)), b), [{}]),
    ("cho_solve", lambda a, t, b: (scipy.linalg.cho_factor(spoiled(a), True), b), [{}]),
    ("eigh", lambda a, t, b: (a,), grid(lower=BOTH, eigvals_only=BOTH)),
    ("eigh", lambda a, t, b: (a, spoiled(a)), grid(lower=BOTH, overwrite_a=[False])),
    ("eigvalsh", lambda a, t, b: (a,), grid(lower=BOTH)),
    ("qr", lambda a, t, b: (t,), grid(mode=["economic"])),
    ("qr", lambda a, t, b: (a,), [{}]),
    ("qr", lambda a, t, b: (t.reshape(-1, 3),), [{"mode": "r"}]),
    ("svd", lambda a, t, b: (t,), grid(full_matrices=[False], compute_uv=BOTH)),
    ("svdvals", lambda a, t, b: (t,), [{}]),
    ("polar", lambda a, t, b: (t,), grid(side=["right", "left"])),
    ("lstsq", lambda a, t, b: (t, b), [{}]),
    ("pinv", lambda a, t, b: (t,), grid(rtol=[None, 0.5], return_rank=BOTH)),
    ("pinvh", lambda a, t, b: (a,), grid(lower=BOTH, return_rank=BOTH)),
    ("expm", lambda a, t, b: (a / 4,), [{}]),
]
each_call = pytest.mark.parametrize(
    ("name", "arguments", "variants"), CALLS, ids=[x[0] for x in CALLS]
)


def spoiled(a):
    """Either triangle stands for a positive definite matrix, and not for the same one."""
    return np.where(np.eye(4, dtype=bool), np.full((), 20, a.dtype), a)


def operands(dtype, batch, columns):
    rng = np.random.default_rng(0)

    def draw(*shape):
        z = rng.standard_normal(shape) + 1j * rng.standard_normal(shape)
        return (z if np.dtype(dtype).kind == "c" else z.real).astype(dtype)

    a = draw(*batch, 4, 4) + 4 * np.eye(4, dtype=dtype)
    return a, draw(*batch, 4, 3), draw(*batch, 4, columns) if columns else draw(4)


def parts(results):
    return results if isinstance(results, tuple | list) else (results,)


@each_call
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_results_are_scipys(name, arguments, variants, dtype):
    for batch, columns, flags in itertools.product([(), (2, 3)], [0, 2], variants):
        given = arguments(*operands(dtype, batch, columns))
        with counted_calls() as counts:
            found = getattr(linalg, name)(*given, **flags)
        expected = getattr(scipy.linalg, name)(*given, **flags)
        assert counts
        assert type(found) is (tuple if type(expected) is list else type(expected))
        for x, y in zip(parts(found), parts(expected), strict=True):
            assert type(x) is type(y) or name == "lstsq"  # whose types vary with SciPy's release
            if name in ("eigh", "qr", "svd") or (name == "lstsq" and np.isrealobj(x)):
                x, y = np.abs(x), np.abs(y)
            tolerance = 300 * np.finfo(dtype).eps * np.abs(y).max(initial=1)
            np.testing.assert_allclose(x, y, rtol=0, atol=tolerance, strict=True)


def outcome(function, *arguments, **flags):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = [np.shape(x) for x in parts(function(*arguments, **flags))]
        except Exception as error:
            result = type(error), str(error)
    return result, [x.category for x in caught]


@each_call
def test_errors_and_warnings_are_scipys(name, arguments, variants):
    first, *rest = arguments(*operands("float64", (), 2))
    matrix = parts(first)[0]
    graded = matrix * np.logspace(0, -30, matrix.shape[1])
    for bad in (0 * matrix, matrix + np.nan, matrix[:, :2], matrix[0], matrix[:0], graded):
        given = ((bad, first[1]) if isinstance(first, tuple) else bad, *rest)
        found, expected = (
            outcome(getattr(x, name), *given, **variants[0]) for x in (linalg, scipy.linalg)
        )
        assert found == expected


@pytest.mark.parametrize("batch", [(), (3,)])
@pytest.mark.parametrize("lower", BOTH)
def test_factors_may_come_from_either_library(batch, lower):
    x, _, b = operands("complex128", batch, 2)
    a = x @ x.conj().swapaxes(-1, -2)
    for first, second in itertools.product([linalg, scipy.linalg], repeat=2):
        np.testing.assert_allclose(x @ second.lu_solve(first.lu_factor(x), b), b)
        np.testing.assert_allclose(a @ second.cho_solve(first.cho_factor(a, lower), b), b)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("sqrtm", lambda a, q: (a,)),
        ("logm", lambda a, q: (a,)),
        ("solve_sylvester", lambda a, q: (a, a.T, q)),
        ("solve_continuous_lyapunov", lambda a, q: (a, q)),
        ("solve_discrete_lyapunov", lambda a, q: (a, q)),
        ("solve_continuous_are", lambda a, q: (a, q[:, :2], q, q[:2, :2])),
        ("solve_discrete_are", lambda a, q: (a, q[:, :2], q, q[:2, :2])),
    ],
)
def test_matrix_functions_and_equations_are_scipys(name, arguments, dtype):
    a = operands(dtype, (), 0)[0]
    q = a @ a.conj().T
    ours, theirs = getattr(linalg, name), getattr(scipy.linalg, name)
    with counted_calls() as counts:
        found = ours(*arguments(a, q))
    assert counts or dtype == "float32"
    np.testing.assert_allclose(
        found, theirs(*arguments(a, q)), 3e4 * np.finfo(dtype).eps, strict=True
    )
    for bad in ((-a, q), (0 * a, q), (a + np.nan, q), (a, a), (a[:3], q)):
        assert outcome(ours, *arguments(*bad)) == outcome(theirs, *arguments(*bad))
