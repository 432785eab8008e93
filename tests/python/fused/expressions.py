"""Compares an expression in a fused function with NumPy's value of it, item by item."""

import math
import warnings

import numpy as np
import scipy.linalg
import scipy.special

import lanewise as lw

#: Three items are random, the fourth has ties, and the others have ties and are not finite.
BATCH, FINITE = 8, 4
_RNG = np.random.default_rng(0)


def _floats(*shape):
    items = _RNG.normal(size=(BATCH, *shape))
    items[FINITE - 1 :] = np.round(2 * items[FINITE - 1 :]) / 2
    special = [[np.nan], [np.inf], [np.nan, -np.inf, np.inf, np.nan], [-np.inf, -np.inf]]
    for item, values in zip(items.reshape(BATCH, -1)[FINITE:], special, strict=True):
        places = _RNG.permutation(item.size)[: len(values)]
        item[places] = values[: len(places)]
    return items


def _complex(*shape):
    return np.stack([_floats(*shape), _floats(*shape)], -1).view(complex)[..., 0]


_ROOTS = _RNG.normal(size=(BATCH, 3, 5))
VARIABLES = {
    **{name: _floats() for name in "su"},
    **{name: _floats(3) for name in "vw"},
    **{name: _floats(5) for name in "xy"},
    **{name: _floats(3, 4) for name in "ab"},
    **{name: _floats(3, 3) + 4 * np.eye(3) for name in "mn"},
    "t": _floats(2, 3, 4),
    "z": _complex(5),
    "c": _complex(3, 3),
    **{name: _RNG.integers(0, 5, (BATCH, 5)) for name in "ij"},
    "k": _RNG.integers(0, 3, BATCH),
    "mask": _RNG.random((BATCH, 5)) < 0.5,
    "p": _ROOTS @ _ROOTS.swapaxes(1, 2),  # positive definite
    "g": np.cumsum(_RNG.integers(1, 4, (BATCH, 5)) / 2, 1) - 2,  # increasing
    "h": _RNG.uniform(0.5, 2, (BATCH, 5)),  # positive
    "q": _RNG.random(BATCH),
}
NAMES = {
    "np": np,
    "la": np.linalg,
    "lw": lw,
    "math": math,
    "scipy": scipy,
    "special": scipy.special,
}


def listed(text):
    return text.strip().replace("\n", "; ").split("; ")


def done(_statement, value):
    """For a call that works in place."""
    return value


def function_of(text, **names):
    """The function of the variables that the expression names, their items, and their ranks."""

    def used(code):
        inner = (used(x) for x in code.co_consts if hasattr(x, "co_names"))
        return set(code.co_names).union(*inner)

    variables = sorted(used(compile(text, "", "eval")) & set(VARIABLES)) or ["s"]
    function = eval(f"lambda {', '.join(variables)}: ({text})", {**NAMES, "done": done, **names})
    arguments = [VARIABLES[name] for name in variables]
    return function, arguments, [x.ndim - 1 for x in arguments]


def _flat(value):
    if type(value) is not tuple and not isinstance(value, (tuple, list)):
        return (value,)
    return tuple(leaf for each in value for leaf in _flat(each))


def _narrowed(dtype):
    return {"d": np.dtype("f"), "D": np.dtype("F")}.get(dtype.char, dtype)


def check(text, meaning=None, *, single=False, finite=False, **names):
    """Against `meaning`, or else the same text. Where NumPy raises, no result may be finite."""
    function, arguments, ranks = function_of(text if meaning is None else f"{text}, {meaning}")
    variables = function.__code__.co_varnames[: len(arguments)]
    ours, theirs = (
        eval(f"lambda {', '.join(variables)}: ({each})", {**function.__globals__, **names})
        for each in (text, meaning or text)
    )
    arguments = [x[: FINITE if finite else BATCH] for x in arguments]
    if single:
        arguments = [x.astype(_narrowed(x.dtype)) for x in arguments]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fused = lw.fuse(lambda *xs: _flat(ours(*xs)), ndim=ranks)
        *found, info = _flat(fused(*arguments, return_info=True))
        for number, item in enumerate(zip(*arguments, strict=True)):
            place = f"{text}, item {number}"
            try:
                expected = [np.asarray(x) for x in _flat(theirs(*item))]
            except (ValueError, ArithmeticError):
                assert number >= FINITE - 1, place
                assert info[number] or not any(np.isfinite(x[number]).all() for x in found), place
                continue
            assert not info[number], place
            for x, y in zip(found, expected, strict=True):
                _compare(x[number], y, single, place)


def _compare(found, expected, single, place):
    assert found.shape == expected.shape, place
    same = _narrowed if single else np.dtype
    assert same(found.dtype) == same(expected.dtype), place
    if expected.dtype.kind == "c":  # whose infinities depend on the order of the arithmetic
        found, expected = (np.where(np.isfinite(x), x, np.nan) for x in (found, expected))
    if expected.dtype.kind in "fc":
        tolerance = 2e-4 if single or expected.dtype.char in "fF" else 1e-11
        np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=place)
    else:
        np.testing.assert_array_equal(found, expected, err_msg=place)


def check_all(texts, **options):
    """Reports every expression that fails, and not only the first."""
    failures = []
    for text in texts:
        try:
            check(*text.split(" means "), **options)
        except Exception as error:
            failures.append(f"{text}: {type(error).__name__}: {error}")
    assert not failures, "\n".join(failures)
