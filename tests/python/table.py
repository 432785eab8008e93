"""The table of operations that drives every generic test: seeded samples, and an oracle for them.

    for sample in TABLE["solve"].samples(np.float64):
        found = lw.solve(**sample.operands, **sample.flags)
        assert_close(found, sample.expected(), sample)

Matrices are well conditioned and their pivots well separated, so finite differences work on them.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import ml_dtypes
import numpy as np

import lanewise as lw
import oracles

FULL_DTYPES = [np.dtype(name) for name in ("float32", "float64", "complex64", "complex128")]
HALF_DTYPES = [np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)]
DTYPES = FULL_DTYPES + HALF_DTYPES

#: Batch shapes of the first operand and of the others.
BROADCASTS = [((2,), (2,)), ((), (2,)), ((2, 1), (3,)), ((), ()), ((2,), ())]


@dataclass(frozen=True)
class Sample:
    """The arguments of one call. All of them can be passed by name."""

    row: "Row"
    operands: dict
    flags: dict

    def __repr__(self):
        shapes = [f"{name}={array.shape}" for name, array in self.operands.items()]
        flags = [f"{name}={value!r}" for name, value in self.flags.items()]
        return f"{self.row.name}({', '.join(shapes + flags)}) in {self.dtype}"

    @property
    def first(self):
        """The name of the first operand."""
        return next(iter(self.operands))

    @property
    def dtype(self):
        return self.operands[self.first].dtype

    @property
    def hermitian(self):
        """Whether the first operand is a Hermitian matrix of which one triangle is read."""
        return self.row.name == "cholesky" or self.flags.get("assume") == "positive_definite"

    def run(self, **extra):
        """Always a tuple of results."""
        return as_tuple(self.row.function(**self.operands, **self.flags, **extra))

    def expected(self):
        """The oracle's results, in double precision."""
        wide = {name: widened(array) for name, array in self.operands.items()}
        return as_tuple(getattr(oracles, self.row.name)(**wide, **self.flags))

    def with_operands(self, **operands):
        return replace(self, operands=self.operands | operands)

    def mapped(self, convert):
        """With `convert` applied to each operand."""
        return replace(self, operands={name: convert(x) for name, x in self.operands.items()})

    def unread(self):
        """A mask of the entries of the first operand's matrices that must not be read."""
        shape = self.operands[self.first].shape[-2:]
        if not self.hermitian and "upper" not in self.flags:
            return np.zeros(shape, bool)
        mask = np.triu(np.ones(shape, bool), 0 if self.flags.get("unit_diagonal") else 1)
        return mask.T if self.flags.get("upper") else mask


@dataclass(frozen=True)
class Draw:
    """Makes operands in double precision. `a` is m x n where it may be rectangular."""

    rng: np.random.Generator
    is_complex: bool
    m: int
    n: int
    k: int
    first: tuple
    rest: tuple

    def uniform(self, *shape):
        values = self.rng.uniform(-1, 1, shape)
        return values + 1j * self.rng.uniform(-1, 1, shape) if self.is_complex else values

    def dominant(self, rows, cols, *, positive=False):
        """A diagonal near 1 in modulus, with much smaller entries beside it."""
        a = self.uniform(*self.first, rows, cols) * 0.3 / np.sqrt(max(rows, cols, 1))
        steps = np.arange(min(rows, cols))
        diagonal = a[..., steps, steps]
        direction = 1 if positive else diagonal / abs(diagonal)
        a[..., steps, steps] = direction * self.rng.uniform(0.9, 1.25, diagonal.shape)
        return a

    def general(self, rows, cols):
        order = self.rng.random((*self.first, rows, 1)).argsort(axis=-2)
        return np.take_along_axis(self.dominant(rows, cols), order, axis=-2)

    def square(self, assume="general"):
        if assume == "general":
            return self.general(self.n, self.n)
        return oracles.hermitian(self.dominant(self.n, self.n, positive=True))

    def b(self, left, vector):
        core = (self.n,) if vector else (self.n, self.k) if left else (self.k, self.n)
        return self.uniform(*self.rest, *core)


@dataclass(frozen=True)
class Row:
    name: str
    #: From a `Draw` and the flags, the operands by name.
    build: Callable
    #: The values of each flag, the default first. "add" says how much of the result it spans.
    choices: dict = field(default_factory=dict)
    #: Operands that may be 1-D, and are then taken for one vector.
    may_be_1d: tuple = ()
    has_out: bool = True
    has_info: bool = True
    differentiable: bool = True

    def __repr__(self):
        return self.name

    @property
    def function(self):
        return getattr(lw, self.name)

    def variants(self):
        """Every combination of the flags."""
        combinations = itertools.product(*self.choices.values())
        return [dict(zip(self.choices, values, strict=True)) for values in combinations]

    def sample(self, dtype=np.float64, *, n=3, m=None, k=2, batches=((2,), (2,)), seed=0, **flags):
        """One sample, with k right-hand sides or columns of a product."""
        dtype = np.dtype(dtype)
        flags = self.variants()[0] | flags
        rng = np.random.default_rng(seed)
        draw = Draw(rng, dtype.kind == "c", n if m is None else m, n, k, *batches)
        operands = {
            name: np.ascontiguousarray(array, np.int32 if name == "pivots" else dtype)
            for name, array in self.build(draw, **flags).items()
        }
        flags.pop("add", None)
        if "alpha" in flags and dtype.kind != "c":
            flags["alpha"] = flags["alpha"].real
        return Sample(self, operands, flags)

    def samples(self, dtype=np.float64, *, n=3):
        """Every combination of the flags, every broadcast and proportion, and 1-D operands."""
        variants = self.variants()
        for turn in range(max(len(variants), 2 * len(BROADCASTS))):
            yield self.sample(
                dtype,
                n=n,
                m=(n, n + 1, max(n - 1, 1))[turn % 3],
                batches=BROADCASTS[turn % len(BROADCASTS)],
                seed=turn,
                **variants[turn % len(variants)],
            )
        for names in self.may_be_1d:
            for flags in (variants[0], variants[-1]):
                fixed = {"add": None, "vector": False}
                plain = {flag: fixed.get(flag, value) for flag, value in flags.items()}
                sample = self.sample(dtype, n=n, k=n, **plain)
                yield sample.with_operands(**{name: sample.operands[name][0, 0] for name in names})


def _stored(matrix, trans):
    return matrix if trans == "N" else np.swapaxes(matrix, -1, -2)


def _addend(draw, add, *core):
    if add is None:
        return {}
    return {"add": draw.uniform(*draw.rest, *core) if add == "whole" else draw.uniform(core[-1])}


def _matmul(draw, trans_a, trans_b, add, **_):
    a = _stored(draw.uniform(*draw.first, draw.m, draw.n), trans_a)
    b = _stored(draw.uniform(*draw.rest, draw.n, draw.k), trans_b)
    return {"a": a, "b": b, **_addend(draw, add, draw.m, draw.k)}


def _matvec(draw, trans, add, **_):
    a = _stored(draw.uniform(*draw.first, draw.m, draw.n), trans)
    return {"a": a, "x": draw.uniform(*draw.rest, draw.n), **_addend(draw, add, draw.m)}


def _square(draw, assume="general"):
    return {"a": draw.square(assume)}


def _solve(draw, assume, left, vector, **_):
    return {"a": draw.square(assume), "b": draw.b(left, vector)}


def _solve_triangular(draw, left, vector, **_):
    return {"a": draw.dominant(draw.n, draw.n), "b": draw.b(left, vector)}


def _lu_factor(draw, pivot):
    return {"a": (draw.general if pivot else draw.dominant)(draw.m, draw.n)}


def _factored(a):
    return dict(zip(("lu", "pivots"), oracles.lu_factor(a), strict=True))


def _lu_unpack(draw):
    return _factored(draw.general(draw.m, draw.n))


def _lu_solve(draw, left, vector, **_):
    return {**_factored(draw.square()), "b": draw.b(left, vector)}


def _cholesky(draw, **_):
    return {"a": draw.square("positive_definite")}


def _cholesky_solve(draw, upper, left, vector):
    factor = oracles.cholesky(draw.square("positive_definite"), upper)
    return {"factor": factor, "b": draw.b(left, vector)}


_TRANS = ("N", "T", "C")
_ASSUME = {"assume": ("general", "positive_definite")}
_UPPER = {"upper": (False, True)}
_SIDE = {"left": (True, False), "vector": (False, True)}
_SCALING = {"alpha": (1, -0.75 + 0.5j), "add": (None, "whole", "row")}
_VECTOR_B = (("b",),)

ROWS = [
    Row(
        "matmul",
        _matmul,
        {"trans_a": _TRANS, "trans_b": _TRANS, **_SCALING},
        may_be_1d=(("a",), ("b",), ("a", "b")),
        has_info=False,
    ),
    Row("matvec", _matvec, {"trans": _TRANS, **_SCALING}, has_info=False),
    Row("inv", _square, _ASSUME),
    Row("solve", _solve, {**_ASSUME, "trans": _TRANS, **_SIDE}, _VECTOR_B),
    Row(
        "solve_triangular",
        _solve_triangular,
        {**_UPPER, "unit_diagonal": (False, True), "trans": _TRANS, **_SIDE},
        _VECTOR_B,
    ),
    Row("lu_factor", _lu_factor, {"pivot": (True, False)}),
    Row("lu_unpack", _lu_unpack, has_out=False, has_info=False),
    Row("lu_solve", _lu_solve, {"trans": _TRANS, **_SIDE}, _VECTOR_B),
    Row("cholesky", _cholesky, _UPPER),
    Row("cholesky_solve", _cholesky_solve, {**_UPPER, **_SIDE}, _VECTOR_B),
    Row("det", _square, _ASSUME, has_out=False, has_info=False),
    Row("slogdet", _square, _ASSUME, has_out=False, has_info=False),
    Row("rcond", _square, has_out=False, has_info=False, differentiable=False),
]
TABLE = {row.name: row for row in ROWS}


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def widened(array):
    """In double precision, unless it holds integers."""
    array = np.asarray(array)
    if array.dtype.kind in "iu":
        return array
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def tolerance(sample):
    """One rounding of the result, and the arithmetic's error on these benign matrices."""
    computed = np.float32 if sample.dtype in HALF_DTYPES else sample.dtype
    order = max((*sample.operands[sample.first].shape[-2:], 1))
    return float(ml_dtypes.finfo(sample.dtype).eps) + 8 * order * float(np.finfo(computed).eps)


def assert_close(found, expected, sample):
    """Results match in number and shape, and in value to the sample's precision."""
    for result, wanted in zip(as_tuple(found), as_tuple(expected), strict=True):
        assert np.shape(result) == np.shape(wanted), sample
        bound = 0 if np.asarray(wanted).dtype.kind == "i" else tolerance(sample)
        np.testing.assert_allclose(
            widened(result), widened(wanted), bound, bound, equal_nan=False, err_msg=repr(sample)
        )
