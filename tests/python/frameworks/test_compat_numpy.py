"""NumPy's own tests, from the installed NumPy, with lanewise's functions swapped in."""

import inspect

import numpy as np
import pytest
from counting import counted_calls
from numpy.linalg.tests import test_linalg as numpys

import lanewise as lw
from lanewise.compat import numpy as linalg

SWAPPED = ["solve", "inv", "cholesky", "det", "slogdet", "eigh", "eigvalsh"]


class Swapped:
    @pytest.fixture(autouse=True)
    def swap(self, monkeypatch, request):
        """Any call that returns must have run on lanewise."""

        def checked(name):
            def function(*args, **kwargs):
                before = counts[name]
                result = getattr(linalg, name)(*args, **kwargs)
                assert counts[name] == before + 1
                return result

            return function

        with counted_calls() as counts:
            for name in SWAPPED:
                monkeypatch.setattr(np.linalg, name, checked(name))
            yield
        only_raises = request.node.name == "test_invalid"
        assert counts[self.function] > 0 or only_raises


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
    assert (linalg.svd, linalg.LinAlgError) == (np.linalg.svd, np.linalg.LinAlgError)
    with pytest.raises(TypeError, match="float16 is unsupported in linalg"):
        linalg.inv(np.eye(2, dtype=np.float16))
    with pytest.raises(np.linalg.LinAlgError, match="inv: the matrix is singular"):
        linalg.inv(np.zeros((2, 2)))
