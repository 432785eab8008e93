"""Functions of Hermitian matrices, beside SciPy's, which do not go by way of eigenvectors."""

from functools import partial

import numpy as np
import pytest
import scipy.linalg

import lanewise as lw
from table import DTYPES, FULL_DTYPES, TABLE, assert_close, widened

SCIPYS = [
    ("logmh", {}, scipy.linalg.logm),
    ("expmh", {}, scipy.linalg.expm),
    ("sqrtmh", {}, scipy.linalg.sqrtm),
    *(
        ("powmh", {"p": p}, partial(scipy.linalg.fractional_matrix_power, t=p))
        for p in (0.3, -0.5, 2.5, -2)
    ),
]


@pytest.mark.parametrize(("name", "flags", "scipys"), SCIPYS)
def test_results_match_scipys(name, flags, scipys):
    for dtype in DTYPES:
        for n in (3, 9, 66):
            sample = TABLE[name].sample(dtype, n=n, batches=((), ()), **flags)
            assert_close(sample.run(), scipys(widened(sample.operands["a"])), sample)


@pytest.mark.parametrize("function", [lw.logmh, lw.sqrtmh, partial(lw.powmh, p=-0.5)])
def test_an_eigenvalue_outside_the_domain_is_told_from_nan(function):
    a = np.array([np.eye(2), [[1, 2], [2, 1]], [[1, 0], [np.nan, 1]]])
    result, info = function(a, return_info=True)
    assert (np.isnan(result).sum(axis=(1, 2)).tolist(), info.tolist()) == ([0, 4, 4], [0, 2, 1])
    with pytest.raises(lw.LinAlgError, match=r"mh: .*index \(1,\).* outside the function's domain"):
        function(a)


@pytest.mark.parametrize("dtype", FULL_DTYPES, ids=str)
@pytest.mark.usefixtures("backend")
def test_the_root_of_an_outer_product(dtype):
    a = np.outer([1, 2, 2], [1, 2, 2]).astype(dtype)
    root = lw.sqrtmh(a)
    # An eigenvalue of zero comes out as up to n eps ‖a‖, and its root is all that can be promised.
    noise = 3 * np.finfo(dtype).eps * 9
    np.testing.assert_allclose(root, a / 3, rtol=0, atol=np.sqrt(noise))
    ratio = np.linalg.norm(root @ root - a, 1) / (
        3 * np.linalg.norm(a, 1) * np.finfo(dtype).eps / 2
    )
    assert ratio < 30


@pytest.mark.parametrize("p", [np.nan, np.inf, -np.inf])
def test_a_power_must_be_finite(p):
    with pytest.raises(ValueError, match="powmh: p must be finite"):
        lw.powmh(np.eye(2), p)


@pytest.mark.parametrize("p", [1j, 2 + 1j, np.complex64(1j), np.ones(2)], ids=repr)
def test_a_power_must_be_one_real_number(p):
    with pytest.raises(TypeError, match="powmh: p must be"):
        lw.powmh(np.eye(2, dtype=complex), p)


@pytest.mark.parametrize("p", [2, np.int64(2), np.float32(2), np.float64(2)], ids=repr)
def test_a_power_of_any_real_type_widens_nothing(p):
    a = np.diag([-3, 2]).astype(np.float16)
    np.testing.assert_array_equal(lw.powmh(a, p), a * a, strict=True)
