"""In a fused function each of NumPy's names works, is refused with advice, or takes no array."""

import re
import types

import numpy as np
import pytest
import test_expressions
import test_linalg
from expressions import check, check_all, function_of, listed

import lanewise as lw

MODULES = {
    "np": np,
    "la": np.linalg,
    "np.fft": np.fft,
    "np.emath": np.emath,
    "np.lib.stride_tricks": np.lib.stride_tricks,
}
UFUNCS = {name: x for name, x in vars(np).items() if isinstance(x, np.ufunc) and name != "isnat"}

#: What test_expressions.py and test_linalg.py leave out.
WORKING = listed("""
np.result_type(x, i).itemsize * 0 + s; np.can_cast(i, float) * s; np.shares_memory(x, x[1:]) * s
np.may_share_memory(x, y) * s; np.issubdtype(np.common_type(z), np.inexact) * s; np.isscalar(s) * s
np.iterable(x) * s; np.isfortran(a.T) * s; np.row_stack([x, y]); np.broadcast_shapes(a.shape)[0] * s
np.extract(mask, x).sum(); np.piecewise(x, [mask], [lambda e: e - e.sum()])
np.top_k(h, 2); np.top_k(a, 2, axis=0, mode="smallest")[0]; np.top_k(a, 3, axis=None)[0]
np.top_k(x, 0); np.minmax(x); np.minmax(a, 0, keepdims=True); np.trapz(x)
np.minmax(i, initial=(2, 3), where=mask); np.minmax(a, 1, (np.zeros(3), np.zeros(3)))
""")

SORTED_FIRSTS = "(lambda s: np.append(True, s[1:] != s[:-1]))(np.sort(i, None))"
#: A refused call; words of its advice; an expression that follows that; and what it must equal.
REFUSED = [
    *(
        (f"np.{name}(mask)", advice, text, meaning.format(f"np.ravel(np.{name}(mask))"))
        for name in ("nonzero", "flatnonzero", "argwhere")
        for advice, text, meaning in [
            ("np.argmax(mask)", "np.argmax(mask)", "np.append({}, 0)[0]"),
            (
                'np.argsort(~mask, kind="stable")',
                'np.argsort(~mask, kind="stable")',
                "np.append({}, np.flatnonzero(~mask))",
            ),
        ]
    ),
    (
        "np.place(x.copy(), mask, y)",
        "np.where(mask, values[np.cumsum(mask) - 1], a)",
        "np.where(mask, y[np.cumsum(mask) - 1], x)",
        "done(np.place(e := x.copy(), mask, y), e)",
    ),
    (
        "np.trim_zeros(i)",
        "np.argmax(a != 0)",
        "np.argmax(i != 0)",
        '5 - len(np.trim_zeros(i, "f"))',
    ),
    *(
        (
            f"np.{call}",
            "np.append(True, s[1:] != s[:-1])",
            f"np.sort(i) @ {SORTED_FIRSTS}",
            "np.unique(i).sum()",
        )
        for call in listed("""unique(i); unique_all(i); unique_counts(i); unique_inverse(i)
unique_values(i); union1d(i, i)""")
    ),
    ("np.in1d(i, j)", "np.isin(a, b)", "np.isin(i, j)", "np.in1d(i, j)"),
    ("np.intersect1d(i, j)", "np.isin(a, b)", "np.isin(i, j)", "np.isin(i, np.intersect1d(i, j))"),
    *(
        (
            f"np.{name}(i, j)",
            "invert=True",
            "np.isin(i, j, invert=True)",
            f"np.isin(i, np.{name}(i, j))",
        )
        for name in ("setdiff1d", "setxor1d")
    ),
    ("np.polymul(h, g)", "np.convolve(a, b)", "np.convolve(h, h)", "np.polymul(h, h)"),
    ("np.polydiv(g, h)", "q[k] = r[k] / b[0]", "quotient(g, h[:3])", "np.polydiv(g, h[:3])[0]"),
    (
        "np.packbits(mask)",
        "np.sum(bits << (7 - np.arange(len(bits))))",
        "np.sum(mask << (7 - np.arange(len(mask))))",
        "int(np.packbits(mask)[0])",
    ),
    (
        "np.unpackbits(i.astype(np.uint8))",
        "(a[:, None] >> (7 - np.arange(8))) & 1",
        "(i[:, None] >> (7 - np.arange(8))) & 1",
        "np.unpackbits(i.astype(np.uint8)).reshape(5, 8).astype(int)",
    ),
    (
        "np.min_scalar_type(i)",
        "np.result_type(a)",
        "np.result_type(i).itemsize",
        "np.min_scalar_type(i).itemsize",
    ),
    ("np.real_if_close(z)", "np.real(a)", "np.real(g + 0j)", "np.real_if_close(g + 0j)"),
    *(
        (
            f"np.emath.{name}(g)",
            f"np.{name}(x + 0j)",
            f"np.{name}(g + 0.25 + 0j)",
            f"np.emath.{name}(g + 0.25) + 0j",
        )
        for name in ("sqrt", "log", "log2", "log10", "arccos", "arcsin", "arctanh")
    ),
    (
        "np.emath.power(g, q)",
        "np.power(x + 0j, p)",
        "np.power(-h + 0j, q)",
        "np.emath.power(-h, q)",
    ),
    (
        "np.emath.logn(q, g)",
        "np.log(x + 0j) / np.log(n + 0j)",
        "np.log(-h + 0j) / np.log(q + 0j)",
        "np.emath.logn(q, -h)",
    ),
    (
        "np.lib.stride_tricks.as_strided(x, (3, 3), x.strides * 2)",
        "sliding_window_view",
        "np.lib.stride_tricks.sliding_window_view(x, 3)",
        "np.lib.stride_tricks.as_strided(x, (3, 3), x.strides * 2)",
    ),
    ("np.bincount(i)", "minlength", "np.bincount(i, minlength=5)[0]", "np.bincount(i)[0]"),
    ('np.histogram(h, "sqrt")', "as a number", "np.histogram(h, 3)", 'np.histogram(h, "sqrt")'),
    ('la.qr(m, "raw")', '"complete"', 'la.qr(p, "complete").R', 'np.triu(la.qr(p, "raw")[0].T)'),
    (
        'np.quantile(g, q, weights=h, method="inverted_cdf")',
        "a[i][np.searchsorted(c, q * c[-1])]",
        "g[np.searchsorted(e := np.cumsum(h), q * e[-1])]",
        'np.quantile(g, q, weights=h, method="inverted_cdf")',
    ),
]

#: These make text, files or dates, which no fused function can return.
OUTSIDE = listed("""
np.array2string(x); np.array_repr(x); np.array_str(x); np.save(None, x); np.savetxt(None, x)
np.savez(None, x); np.savez_compressed(None, x); np.busday_count(i, j); np.busday_offset(i, j)
np.datetime_as_string(i); np.is_busday(i); np.isnat(x)
""")

#: These ask for an array's memory or a number's value. The second expression does without.
NEED_VALUES = [
    ("np.asarray_chkfinite(h)", "np.asarray(h)"),
    ("np.asmatrix(m) * m", "m @ m"),
    ("np.matrix(m) * m", "m @ m"),
    ("np.bmat([[m, n]])", "np.block([[m, n]])"),
    ("np.fromiter((2 * e for e in x), float)", "np.array([2 * e for e in x])"),
    ("np.tril(m, k)", "np.where(np.arange(3) <= np.arange(3)[:, None] + k, m, 0)"),
    ("np.broadcast(a, s).size", "np.prod(np.broadcast_shapes(a.shape, s.shape))"),
    ("[e for _, e in np.ndenumerate(a)]", "[a[index] for index in np.ndindex(a.shape)]"),
    ("np.frombuffer(x)", "np.asarray(x)"),
    ("np.from_dlpack(x)", "np.asarray(x)"),
    ("np.vectorize(lambda e: e * e)(x)", "x * x"),
    ("np.frompyfunc(lambda e: e * e, 1, 1)(x).astype(float)", "x * x"),
    ("[2 * e for e in np.nditer(a)]", "[2 * e for e in a.flat]"),
    ("[2 * e for e in np.nested_iters(x[None], [[1], [0]])[0]]", "[2 * e for e in x]"),
]

TAKE_NO_ARRAY = """
arange bartlett base_repr binary_repr blackman busdaycalendar datetime_data diag_indices dtype empty
errstate finfo flatiter format_float_positional format_float_scientific fromfile fromregex
fromstring genfromtxt get_include get_printoptions getbufsize geterr geterrcall hamming hanning
iinfo indices info isdtype kaiser load loadtxt mask_indices memmap mintypecode ndarray ndindex
printoptions promote_types recarray set_printoptions setbufsize seterr seterrcall show_config
show_runtime test tri tril_indices typename ufunc LinAlgError
"""


def quotient(a, b):
    q, r = np.zeros(len(a) - len(b) + 1), np.array(a)
    for k in range(len(q)):
        q[k] = r[k] / b[0]
        r[k : k + len(b)] -= q[k] * b
    return q


def exists(text):
    """Whether this NumPy has what the text names."""
    names = re.findall(r"\bnp\.(\w+)", text)
    return all(hasattr(np, x) for x in names) and not (
        test_linalg.IS_OLD and "weights=h, m" in text
    )


def attempt(text):
    function, arguments, ranks = function_of(text)
    lw.fuse(function, ndim=ranks)(*arguments)


@pytest.mark.skipif(test_linalg.IS_OLD, reason="NumPy 1 has a hundred names that are gone since")
def test_every_name_is_accounted_for():
    tested = [
        *test_expressions.EXPRESSIONS.values(),
        *test_linalg.RUNNABLE,
        *test_linalg.SPECTRA,
        *WORKING,
        *OUTSIDE,
        *(case[0] for case in REFUSED + NEED_VALUES),
    ]
    called = set(re.findall(r"\b((?:np|la)\.[\w.]+)\(", " ".join(tested)))
    missing = []
    for prefix, module in MODULES.items():
        for name in getattr(module, "__all__", dir(module)):
            value = getattr(module, name)
            is_scalar_type = isinstance(value, type) and issubclass(value, np.generic)
            if name.startswith("_") or not callable(value) or is_scalar_type:
                continue
            is_known = name in TAKE_NO_ARRAY.split() or (module is np and name in UFUNCS)
            if not (
                is_known or f"{prefix}.{name}" in called or isinstance(value, types.ModuleType)
            ):
                missing.append(f"{prefix}.{name}")
    assert not missing


def test_every_ufunc():
    def call(name, ufunc):
        if ufunc.signature:
            return f"np.{name}(m, v)" if name.startswith("mat") else f"np.{name}(v, m)"
        takes_floats = any(loop.startswith("d" * ufunc.nin) for loop in ufunc.types)
        operands = "xy" if takes_floats else "xj" if name == "ldexp" else "ij"
        return f"np.{name}({', '.join(operands[: ufunc.nin])})"

    check_all(call(*each) for each in UFUNCS.items())


def test_the_remaining_names_work():
    check_all(filter(exists, WORKING))


@pytest.mark.parametrize(
    ("refused", "advice", "text", "meaning"),
    [x for x in REFUSED if exists(x[0])],
    ids=lambda x: x[:24],
)
def test_a_refusal_gives_a_replacement_that_works(refused, advice, text, meaning):
    with pytest.raises((TypeError, AttributeError), match=re.escape(advice)):
        attempt(refused)
    check(text, meaning, quotient=quotient)


@pytest.mark.parametrize("text", OUTSIDE)
def test_text_files_and_dates_belong_outside(text):
    with pytest.raises(TypeError, match=r"to the result|outside the fused|only defined for"):
        attempt(text)


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize(("refused", "text"), NEED_VALUES)
def test_what_needs_values_raises_and_can_be_done_without(refused, text):
    with pytest.raises((TypeError, ValueError, AttributeError)):
        attempt(refused)
    check(text, refused, finite=True)
