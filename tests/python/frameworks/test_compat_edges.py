"""The drop-ins and the patch beside each framework, on odd cut-offs, subclasses, masked arrays and
floating-point errors."""

import itertools
import warnings
from unittest import mock

import numpy as np
import pytest
from test_signs import WAYS, draw

import lanewise as lw
from table import TABLE

GENERAL = draw("float64", 3, 3)
POSITIVE = GENERAL @ GENERAL.T + np.eye(3)
CUT_OFFS = [None, -1, 0, 1e-300, 0.3, 1, 2.0, np.inf]


def outcome(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            results = function(*arguments, **options)
        except Exception as error:
            results = type(error)
    return results, {str(x.message) for x in caught}


def assert_alike(found, expected, context, has_signs=False):
    (found, warned), (expected, their_warnings) = found, expected
    assert warned == their_warnings, context
    if isinstance(expected, type):
        assert found is expected, context
        return
    assert type(found) is type(expected), context
    pairs = zip(found, expected, strict=True) if isinstance(found, tuple) else [(found, expected)]
    for x, y in pairs:
        assert type(x) is type(y), context
        if hasattr(y, "_is_initialized") and not y._is_initialized():
            continue
        np.testing.assert_equal(np.ma.getmask(x), np.ma.getmask(y), err_msg=str(context))
        x, y = (abs(np.asarray(z)) if has_signs else np.asarray(z) for z in (x, y))
        bound = 1e-5 * abs(y[np.isfinite(y)]).max(initial=0)
        np.testing.assert_allclose(x, y, rtol=0, atol=bound, strict=True, err_msg=str(context))


def compare(way, name, *operands, **options):
    ours, theirs, convert, patched = WAYS[way]
    operands = [convert(x) if type(x) is np.ndarray else x for x in operands]
    expected = outcome(getattr(theirs, name), *operands, **options)
    if patched:
        with lw.patch(patched):
            found = outcome(getattr(ours, name), *operands, **options)
    else:
        found = outcome(getattr(ours, name), *operands, **options)
    assert_alike(found, expected, (name, operands, options), name in ("eigh", "svd"))


def cut_matrices():
    """Exactly singular, or with a value between one framework's default cut-off and another's."""
    yield from (np.diag([2.0, 1, 0.25]), np.ones((3, 3)), GENERAL * [[1], [0], [1]])
    for dtype, count in itertools.product(("f4", "f8"), (0.4, 2, 6, 20)):
        yield np.eye(12, 3, dtype=dtype) * np.array([1, 0.4, count * np.finfo(dtype).eps], dtype)


@pytest.mark.parametrize(
    ("way", "name", "keyword", "options"),
    [
        *(("numpy", "pinv", key, {}) for key in ("rcond", "rtol")),
        *(("numpy", "matrix_rank", key, {}) for key in ("tol", "rtol")),
        ("numpy", "lstsq", "rcond", {}),
        ("scipy", "pinv", "rtol", {"return_rank": True}),
        ("scipy", "lstsq", "cond", {}),
        *((way, "matrix_rank", "rtol", {}) for way in ("torch", "paddle")),
        ("torch", "pinv", "rtol", {}),
        ("paddle", "pinv", "rcond", {}),
        *(
            (way, "lstsq", "rcond", {"driver": driver})
            for way in ("torch", "paddle")
            for driver in ("gelsd", "gelss")
        ),
    ],
)
def test_cut_offs_are_the_frameworks(way, name, keyword, options):
    for a, cut_off in itertools.product(cut_matrices(), CUT_OFFS):
        b = [np.cos(np.arange(len(a), dtype=a.dtype))[:, None]] * (name == "lstsq")
        given = {} if cut_off is None else {keyword: cut_off}
        compare(way, name, a, *b, **given, **options)


def test_lstsq_reads_a_cut_off_of_one_as_lapack_does():
    np.testing.assert_allclose(WAYS["numpy"][0].lstsq(np.diag([2, 1]), [1, 1], 1)[0], [0.5, 1])


def test_pytorchs_errors_and_infinities_for_a_singular_matrix():
    singular = GENERAL * [[1], [0], [1]]
    compare("torch", "lstsq", singular, GENERAL, driver="gels")
    compare("torch", "cond", np.ones((3, 3)), "nuc")


class Subclass(np.ndarray):
    pass


UNARY = ("inv", "det", "cholesky", "eigh", "eigvalsh", "qr", "svd", "svdvals", "pinv")


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize("way", ["numpy", "patched numpy", "scipy"])
def test_subclasses_and_masks_are_treated_as_the_framework_does(way):
    def without_masks(function):
        def checked(*operands, **flags):
            assert not any(isinstance(x, np.ma.MaskedArray) for x in operands)
            return function(*operands, **flags)

        return checked

    masked = np.ma.array(POSITIVE, mask=np.eye(3)[::-1])
    more = ("expm", "polar", "lu") if way == "scipy" else ("slogdet", "cond", "matrix_rank")
    with mock.patch.multiple(lw, **{name: without_masks(getattr(lw, name)) for name in TABLE}):
        for x in (np.matrix(POSITIVE), POSITIVE.view(Subclass), masked, list(masked)):
            for name in (*UNARY, *more):
                compare(way, name, x)
            for name, operands in itertools.product(
                ("solve", "lstsq"), [(x, GENERAL), (GENERAL, x)]
            ):
                compare(way, name, *operands)
            if way == "scipy":
                compare(way, "lu_solve", (GENERAL, np.ma.array([0, 1, 2], mask=[0, 1, 0])), GENERAL)
            else:
                compare(way, "matrix_power", x, -2)
                compare(way, "matmul", x, x)
                compare(way, "matrix_norm", x, ord=2)


@pytest.mark.parametrize("way", ["numpy", "patched numpy"])
@pytest.mark.parametrize(
    "state", [{}, {"all": "raise"}, {"all": "warn"}, {"all": "ignore"}], ids=str
)
def test_floating_point_errors_are_numpys(way, state):
    stack = np.tile(POSITIVE, (128, 1, 1))
    scales = [("f8", 1), ("f8", 1e200), ("f8", 1e-200), ("f4", 1e30), ("f4", 1e-30)]
    for a in [(stack * scale).astype(dtype) for dtype, scale in scales]:
        with np.errstate(**state):
            for name in (*UNARY, "slogdet", "cond", "matrix_rank"):
                compare(way, name, a)
            compare(way, "matmul", a, a)
            for n in (3, -3):
                compare(way, "matrix_power", a, n)
    subnormal, invalid = np.tile(np.eye(3) * 1e-310, (128, 1, 1)), stack.copy()
    invalid[5, 1, 1] = np.nan
    with np.errstate(**state):
        compare(way, "pinv", subnormal)
        compare(way, "det", invalid)
        compare(way, "slogdet", invalid)
