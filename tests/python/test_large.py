"""One matrix that is large enough for BLAS and LAPACK, which have their own order and habits."""

from functools import partial

import numpy as np
import pytest

import lanewise as lw
from table import ROWS, TABLE, assert_close

N = 780
#: Smaller, where the oracle takes a minute at N.
ORDERS = {
    **dict.fromkeys(["sqrtm", "logm", "solve_sylvester"], 260),
    **dict.fromkeys(["solve_continuous_lyapunov", "solve_discrete_lyapunov"], 260),
    **dict.fromkeys(["solve_continuous_are", "solve_discrete_are"], 70),
}
UNBATCHED = ((), ())
#: Their `info` is the step that failed.
ELIMINATIONS = [
    "inv",
    "solve",
    "solve_triangular",
    "lu_factor",
    "lu_solve",
    "cholesky",
    "cholesky_solve",
]


@pytest.mark.parametrize("row", [row for row in ROWS if row.name != "rcond"], ids=repr)
def test_every_orientation_in_both_orders(row):
    n = N if row.has_own_oracle else 130  # the reference back end has plain loops
    n = ORDERS.get(row.name, n)
    variants = [flags for flags in row.variants() if not flags.get("vector")]
    if "add" in row.choices:
        variants = variants[::5]
    for turn in range(max(len(variants), 4)):
        flags = variants[turn % len(variants)]
        dtype = "complex64" if "C" in flags.values() or turn % 3 == 1 else "float64"
        k = n if row.name == "matmul" or turn == 0 else 3
        sample = row.sample(dtype, n=n, m=n + turn % 3, k=k, batches=UNBATCHED, **flags)
        a = sample.with_nan_where_unread().operands[sample.first]
        a = np.asarray(a, order="CF"[(turn + turn // 2) % 2])
        assert_close(sample.with_operands(**{sample.first: a}).run(), sample.expected(), sample)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("upper", [False, True])
def test_threads_share_the_substitution_of_one_long_vector(upper, order, dtype, request):
    request.addfinalizer(partial(lw.set_num_threads, lw.get_num_threads()))
    lw.set_num_threads(3)
    n = 1030
    random = np.random.default_rng(0)
    a = np.asarray(random.uniform(-1, 1, (n, n)) + 40 * np.eye(n), dtype, order)
    read = np.triu(np.ones((n, n), bool)) if upper else np.tri(n, dtype=bool)
    x = random.uniform(-1, 1, n)
    b = (np.where(read, a, 0) @ x).astype(dtype)
    a[~read] = np.nan
    found = lw.solve_triangular(a, b, upper=upper)
    np.testing.assert_allclose(found, x, rtol=0, atol=30 * np.finfo(dtype).eps)


def test_rcond_is_exact_or_a_fair_estimate():
    sample = TABLE["rcond"].sample(n=N, batches=UNBATCHED)
    assert 1 - 1e-9 < sample.run()[0] / sample.expected()[0] < 3


@pytest.mark.parametrize("name", ELIMINATIONS)
@pytest.mark.parametrize("column", [0, 400, N - 1])
def test_info_is_exact(name, column):
    sample = TABLE[name].sample("float32", n=N, batches=UNBATCHED)
    sample.operands[sample.first][:, column] = 0
    result, *_, info = sample.run(return_info=True)
    assert info == column + 1
    assert (np.isfinite if name == "lu_factor" else np.isnan)(result).all()


@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_nan_shows_and_is_no_zero_pivot(row):
    sample = row.sample("float32", n=N, batches=UNBATCHED)
    sample.operands[sample.first][500, 400] = np.nan
    eliminates = row.name in (*ELIMINATIONS, "det", "slogdet")
    if sample.is_hermitian(sample.first) or (row.has_info and not eliminates):
        with pytest.raises(lw.LinAlgError, match=r"\(500, 400\) is NaN" if eliminates else "NaN"):
            sample.run()
    else:
        assert any(np.isnan(result).any() for result in sample.run())
