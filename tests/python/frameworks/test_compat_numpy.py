"""NumPy's own tests, from the installed NumPy, with lanewise's functions swapped in."""

import inspect

import numpy as np
import pytest
from counting import counted_calls
from numpy.linalg.tests import test_linalg as numpys

import lanewise as lw
from lanewise.compat import numpy as linalg
from table import TABLE, as_tuple

SWAPPED = [
    *("solve", "inv", "cholesky", "det", "slogdet", "eigh", "eigvalsh", "qr", "svd", "svdvals"),
    *("pinv", "lstsq", "matrix_rank", "matrix_power", "cond", "norm", "matrix_norm"),
    *("eig", "eigvals"),
]

RAISING = ("test_invalid", "test_incompatible_dims", "test_nonfinite")


class Swapped:
    #: Whether lanewise takes every call of `function`, and not only some that its own test lists.
    takes_all = True

    @pytest.fixture(autouse=True)
    def swap(self, monkeypatch, request):
        """Any call of `function` that returns must have run on lanewise."""

        def checked(*args, **kwargs):
            before = counts.total()
            result = getattr(linalg, self.function)(*args, **kwargs)
            assert counts.total() > before
            return result

        with counted_calls() as counts:
            for name in SWAPPED:
                ours = (
                    checked if name == self.function and self.takes_all else getattr(linalg, name)
                )
                monkeypatch.setattr(np.linalg, name, ours)
                monkeypatch.setattr(numpys, name, ours, raising=False)
            yield
        only_raises = request.node.originalname in RAISING
        assert counts.total() > 0 or only_raises or not self.takes_all


class TestSolve(Swapped, numpys.TestSolve):
    function = "solve"


class TestInv(Swapped, numpys.TestInv):
    function = "inv"


class TestCholesky(Swapped, numpys.TestCholesky):
    function = "cholesky"


class TestDet(Swapped, numpys.TestDet):
    function = "det"


class TestEighCases(Swapped, numpys.TestEighCases):
    function = "eigh"


class TestEigh(Swapped, numpys.TestEigh):
    function = "eigh"


class TestEigvalshCases(Swapped, numpys.TestEigvalshCases):
    function = "eigvalsh"


class TestEigvalsh(Swapped, numpys.TestEigvalsh):
    function = "eigvalsh"


class TestEig(Swapped, numpys.TestEig):
    function = "eig"


class TestEigvals(Swapped, numpys.TestEigvals):
    function = "eigvals"


class TestSVD(Swapped, numpys.TestSVD):
    function = "svd"


class TestSVDHermitian(Swapped, numpys.TestSVDHermitian):
    function = "svd"


class TestPinv(Swapped, numpys.TestPinv):
    function = "pinv"


class TestPinvHermitian(Swapped, numpys.TestPinvHermitian):
    function = "pinv"


class TestLstsq(Swapped, numpys.TestLstsq):
    function = "lstsq"


class TestCond(Swapped, numpys.TestCond):
    function = "cond"
    takes_all = False


class TestQR(Swapped, numpys.TestQR):
    function = "qr"
    takes_all = False


class TestMatrixRank(Swapped, numpys.TestMatrixRank):
    function = "matrix_rank"
    takes_all = False


class TestMatrixPower(Swapped, numpys.TestMatrixPower):
    function = "matrix_power"
    takes_all = False


class TestNormDouble(Swapped, numpys.TestNormDouble):
    function = "norm"
    takes_all = False


class TestNormSingle(Swapped, numpys.TestNormSingle):
    function = "norm"
    takes_all = False


class TestNormInt64(Swapped, numpys.TestNormInt64):
    function = "norm"
    takes_all = False


class TestRoundedRanks(Swapped):
    function = "matrix_rank"
    test_reduced_rank = staticmethod(numpys.test_reduced_rank)


CALLS = [
    *(("qr", {"mode": mode}) for mode in ("reduced", "complete", "r")),
    *(("svd", options) for options in ({}, {"full_matrices": False}, {"compute_uv": False})),
    ("svdvals", {}),
    *(("pinv", options) for options in ({}, {"rcond": 0.3}, {"rtol": 0.3}, {"rtol": None})),
    *(("matrix_rank", options) for options in ({}, {"tol": [0.7, 1.5]}, {"rtol": 0.3})),
    *((name, {"hermitian": True}) for name in ("svd", "pinv", "matrix_rank")),
    *(("matrix_power", {"n": n}) for n in (-5, -1, 2, 6)),
    *(("cond", {"p": p}) for p in (None, -2, 1, "fro", "nuc")),
    *(("matrix_norm", {"ord": order}) for order in (2, -2, "nuc")),
    ("norm", {"ord": 2, "axis": (-1, 0), "keepdims": True}),
]


@pytest.mark.parametrize(("name", "options"), CALLS, ids=str)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_it_runs_on_lanewise_and_agrees_with_numpy_but_for_signs(name, options, dtype):
    a = TABLE["svd"].sample(dtype).operands["a"]
    with counted_calls() as counts:
        found = getattr(linalg, name)(a, **options)
    expected = getattr(np.linalg, name)(a, **options)
    assert counts
    assert type(found) is type(expected)
    size = abs if name in ("qr", "svd") else np.asarray
    for x, y in zip(as_tuple(found), as_tuple(expected), strict=True):
        bound = 64 * np.finfo(dtype).eps * abs(y).max()
        np.testing.assert_allclose(size(x), size(y), rtol=0, atol=bound, strict=True)


@pytest.mark.parametrize("shape", [(5, 3), (3, 3), (3, 5)])
@pytest.mark.parametrize("columns", [(), (2,)])
@pytest.mark.parametrize("rcond", [None, 0.3])
def test_lstsq_has_numpys_four_results(shape, columns, rcond):
    a = TABLE["svd"].sample("f4", m=shape[0], n=shape[1], batches=((), ())).operands["a"]
    b = np.ones((len(a), *columns), "f4")
    for x, y in zip(linalg.lstsq(a, b, rcond), np.linalg.lstsq(a, b, rcond), strict=True):
        assert type(x) is type(y)
        np.testing.assert_allclose(x, y, rtol=1e-6, strict=True)


@pytest.mark.parametrize("name", [*SWAPPED, "matmul"])
def test_signatures_are_numpys(name):
    ours, theirs = (inspect.signature(getattr(x, name)).parameters for x in (linalg, np.linalg))
    assert [(p.name, p.kind, p.default) for p in ours.values()] == [
        (p.name, p.kind, p.default) for p in theirs.values()
    ]


def test_single_precision_is_solved_in_double():
    hilbert = (1 / (np.arange(6)[:, None] + np.arange(1, 7))).astype(np.float32)
    expected = lw.inv(hilbert.astype(np.float64)).astype(np.float32)
    np.testing.assert_array_equal(linalg.inv(hilbert), expected, strict=True)


def test_products_and_scalars_have_numpys_types():
    a = np.arange(4, dtype=np.float32).reshape(2, 2)
    with counted_calls() as counts:
        pairs = [
            (linalg.matmul(x, y), x @ y) for x, y in [(a, a), (a[0], a[1]), (a.astype(int),) * 2]
        ]
        pairs.append((linalg.det(a), np.linalg.det(a)))
    for found, expected in pairs:
        assert type(found) is type(expected)
        np.testing.assert_array_equal(found, expected, strict=True)
    assert counts == {"matmul": 2, "det": 1}  # integers stay integers, in NumPy


def test_the_rest_is_numpys_own():
    assert (linalg.multi_dot, linalg.LinAlgError) == (np.linalg.multi_dot, np.linalg.LinAlgError)
    with pytest.raises(TypeError, match="float16 is unsupported in linalg"):
        linalg.inv(np.eye(2, dtype=np.float16))
    with pytest.raises(np.linalg.LinAlgError, match="inv: the matrix is singular"):
        linalg.inv(np.zeros((2, 2)))
