"""The table of operations that drives every generic test: seeded samples, and an oracle for them.

    for sample in TABLE["solve"].samples(np.float64):
        found = lw.solve(**sample.operands, **sample.flags)
        assert_close(found, sample.expected(), sample)

There is a row for each public operation, derived from its declaration and its signature. Matrices
are well conditioned, and their pivots and eigenvalues well separated, so finite differences work.
"""

import functools
import inspect
import itertools
import typing
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

import lanewise as lw
import oracles
from lanewise import _core
from lanewise._declarations import OPERATIONS

FULL_DTYPES = [np.dtype(name) for name in ("float32", "float64", "complex64", "complex128")]
HALF_DTYPES = [np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)]
DTYPES = FULL_DTYPES + HALF_DTYPES

#: Batch shapes of the first operand and of the others.
BROADCASTS = [((2,), (2,)), ((), (2,)), ((2, 1), (3,)), ((), ()), ((2,), ())]

RTOL = 0.2
#: Where the eigenvalues of the first operand must lie.
_CENTRES = {"sqrtm": 1, "logm": 2, "solve_sylvester": 1, "solve_continuous_lyapunov": -1}
_CENTRES |= {"solve_discrete_lyapunov": 0, "solve_continuous_are": -1, "solve_discrete_are": 0}
#: Which result holds the values whose gaps bound the errors of the others, which are vectors.
SPECTRA = {"eigh": 0, "eig": 0, "svd": 1}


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
    def out_dtype(self):
        return np.dtype(self.row.declaration.results[0].dtype(self.dtype.name))

    @property
    def batch(self):
        """The shape that the operands' batch axes broadcast to."""
        letters = self.row.letters(self.flags, {k: x.ndim for k, x in self.operands.items()})
        return np.broadcast_shapes(
            *(x.shape[: max(x.ndim - len(letters[name]), 0)] for name, x in self.operands.items())
        )

    def is_hermitian(self, name):
        """Whether an operand holds Hermitian matrices, of which one triangle is read."""
        return self.row.structure(name, self.flags) == "hermitian"

    def run(self, **extra):
        """Always a tuple of results."""
        return as_tuple(self.row.function(**self.operands, **self.flags, **extra))

    def expected(self):
        """The oracle's results, in double precision."""
        wide = {name: widened(array) for name, array in self.operands.items()}
        return as_tuple(self.row.oracle(**wide, **self.flags))

    def with_operands(self, **operands):
        return replace(self, operands=self.operands | operands)

    def mapped(self, convert):
        """With `convert` applied to each operand."""
        return replace(self, operands={name: convert(x) for name, x in self.operands.items()})

    def with_nan_where_unread(self):
        """With NaN in each entry that must not be read."""
        is_unit = self.flags.get("unit_diagonal")

        def spoiled(x):
            unread = np.triu(np.ones(x.shape[-2:], bool), 0 if is_unit else 1)
            return np.where(unread.T if self.flags.get("upper") else unread, np.nan, x)

        return self.with_operands(
            **{
                name: spoiled(x)
                for name, x in self.operands.items()
                if self.row.structure(name, self.flags) != "general"
            }
        )


@dataclass(frozen=True)
class Draw:
    """Makes arrays in double precision."""

    rng: np.random.Generator
    is_complex: bool

    def uniform(self, shape):
        values = self.rng.uniform(-1, 1, shape)
        return values + 1j * self.rng.uniform(-1, 1, shape) if self.is_complex else values

    def dominant(self, shape):
        """A diagonal near 1 in modulus, with much smaller entries beside it."""
        a = self.uniform(shape) * 0.3 / np.sqrt(max(*shape[-2:], 1))
        steps = np.arange(min(shape[-2:]))
        diagonal = a[..., steps, steps]
        a[..., steps, steps] = (
            diagonal / abs(diagonal) * self.rng.uniform(0.9, 1.25, diagonal.shape)
        )
        return a

    def general(self, shape):
        order = self.rng.random((*shape[:-1], 1)).argsort(axis=-2)
        return np.take_along_axis(self.dominant(shape), order, axis=-2)

    def positive_definite(self, shape):
        """Eigenvalues apart between 1/2 and 2, and one entry that dominates each eigenvector."""
        places = np.arange(shape[-1]) + self.rng.uniform(0.4, 0.6, shape[:-1])
        w = np.exp2(2 * places / shape[-1] - 1)
        v = np.linalg.qr(self.general(shape)).Q
        return oracles.hermitian(v * w[..., None, :] @ oracles.op(v, "C"))

    def separated(self, shape):
        """Likewise for singular values, with the last one far enough down to take either sign."""
        *batch, m, n = shape
        k = min(m, n)
        s = np.exp2(1 - 2 * (np.arange(k) + self.rng.uniform(0.4, 0.6, (*batch, k))) / k)
        s[..., -1:] *= 0.5
        u, v = (np.linalg.qr(self.general((*batch, length, k))).Q for length in (m, n))
        return u * s[..., None, :] @ oracles.op(v, "C")

    def diagonalisable(self, shape):
        """Likewise for a general matrix, with eigenvalues spread over the complex plane."""
        n, steps = shape[-1], np.arange(shape[-1])
        a = self.uniform(shape) * 0.1 / max(n, 1)
        a[..., steps, steps] += 2 * (steps if self.is_complex else steps // 2 * 2) / max(n, 1) - 0.9
        first = steps[: n // 2] * 2
        turn = self.rng.uniform(0.3, 1, (*shape[:-2], n // 2))
        if self.is_complex:
            a[..., first, first] += 1j * turn
        else:
            a[..., first, first + 1] += 2 * turn
            a[..., first + 1, first] -= turn / 2
        return a

    def around(self, centre, shape):
        """With its eigenvalues near a number."""
        return centre * np.eye(shape[-1]) + self.uniform(shape) * 0.4 / max(shape[-1], 1) ** 0.5

    def nearly_scalar(self, shape):
        """So near a multiple of the identity that it keeps another matrix's eigenvalues apart."""
        a = np.tril(self.uniform(shape), -1) * 0.3 / max(shape[-1], 1) + np.eye(shape[-1])
        return oracles.hermitian(a) * self.rng.uniform(0.9, 1.25, (*shape[:-2], 1, 1))


def _with_values_to_drop(a):
    """The last third of the singular values, shrunk to well below `RTOL`."""
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    s[..., (2 * s.shape[-1] + 1) // 3 :] *= RTOL / 4
    return u * s[..., None, :] @ vh


def _values_of(annotation, default):
    """Those to try for a flag, the default first."""
    numbers = {
        float | None: (None, RTOL),
        float: (0.75, -1.5),
        complex: (1, -0.75 + 0.5j),
        bool: (False, True),
    }
    values = numbers.get(annotation) or typing.get_args(annotation)
    return tuple(sorted(values, key=lambda value: value != default))


class Row:
    def __init__(self, name):
        self.name = name
        self.declaration = OPERATIONS[name]
        self.inputs = {x.name: x for x in self.declaration.inputs}
        self.parameters = inspect.signature(self.function, eval_str=True).parameters
        self.has_out = "out" in self.parameters
        self.has_info = "return_info" in self.parameters
        self.differentiable = self.declaration.has_derivative
        self.has_own_oracle = hasattr(oracles, name)
        #: The values of each flag. For an optional operand, how much of it there is.
        self.choices = {}
        for key, parameter in self.parameters.items():
            if key in self.declaration.flags:
                self.choices[key] = _values_of(parameter.annotation, parameter.default)
            elif key in self.inputs and self.inputs[key].optional:
                self.choices[key] = (None, "whole", *["row"] * self.inputs[key].broadcasts)
        if "signs" in self.choices:  # the third may turn any sample into NaN
            self.choices["signs"] = ("nonnegative", "lapack")
        #: Each set of operands that may be 1-D, and are then taken for one vector.
        vectors = [key for key, x in self.inputs.items() if x.may_be_1d]
        self.may_be_1d = [
            names for i in range(len(vectors)) for names in itertools.combinations(vectors, i + 1)
        ]

    def __repr__(self):
        return self.name

    @property
    def function(self):
        return getattr(lw, self.name)

    def oracle(self, **arguments):
        """NumPy's or SciPy's, or else the reference back end."""
        if self.has_own_oracle:
            return getattr(oracles, self.name)(**arguments)
        before = lw.get_backend()
        lw.set_backend("reference")
        try:
            return self.function(**arguments)
        finally:
            lw.set_backend(before)

    def structure(self, name, flags):
        is_first = name == self.declaration.inputs[0].name
        is_assumed = is_first and (
            flags.get("assume") == "positive_definite" or flags.get("hermitian")
        )
        return "hermitian" if is_assumed else self.inputs[name].structure

    def letters(self, flags, ranks=None):
        """Of each operand's axes after the batch, as they lie in memory."""
        given = [
            None
            if x.optional
            else (
                (1,) * (ranks or {}).get(name, x.rank),
                "complex128" if "alpha" in flags else "float64",
            )
            for name, x in self.inputs.items()
        ]
        cores = _core.lift(self.name, given, flags)[1]
        return {name: core.replace(".", "") for name, core in zip(self.inputs, cores, strict=True)}

    def _first_operands(self, draw, shape, flags):
        """The first operand, and any that goes with it."""
        name = self.declaration.inputs[0].name
        if name == "lu":
            return dict(zip(("lu", "pivots"), oracles.lu_factor(draw.general(shape)), strict=True))
        if name == "factor":
            return {name: oracles.cholesky(draw.positive_definite(shape), flags["upper"])}
        if self.declaration.is_product:
            return {name: draw.uniform(shape)}
        structure = self.structure(name, flags)
        if structure == "hermitian":
            return {name: draw.positive_definite(shape)}
        if self.name in ("svd", "svdvals", "polar"):
            return {name: draw.separated(shape)}
        if self.name in ("eig", "eigvals", "schur"):
            return {name: draw.diagonalisable(shape)}
        if self.name in _CENTRES:
            return {name: draw.around(_CENTRES[self.name], shape)}
        is_pivoted = structure == "general" and flags.get("pivot", True)
        return {name: draw.general(shape) if is_pivoted else draw.dominant(shape)}

    def variants(self):
        """Every combination of the flags."""
        combinations = itertools.product(*self.choices.values())
        return [dict(zip(self.choices, values, strict=True)) for values in combinations]

    def sample(self, dtype=np.float64, *, n=3, m=None, k=2, batches=((2,), (2,)), seed=0, **flags):
        """One sample: m x n where it may be rectangular, and k for any other length."""
        dtype = np.dtype(dtype)
        flags = self.variants()[0] | flags
        extents = {name: flags.pop(name, "whole") for name in self.inputs}
        if "alpha" in flags and dtype.kind != "c":
            flags["alpha"] = flags["alpha"].real
        if "rotation" in flags and dtype.kind == "c":
            flags["rotation"] = False
        # Vectors that complete a basis are not unique, so no oracle could judge them.
        completes = flags.get("full_matrices") or flags.get("mode") == "complete"
        if completes or flags.get("rotation") or flags.get("hermitian"):
            m = n
        first, *rest = self.declaration.inputs
        lengths = dict(zip(first.core, (n if m is None else m, n), strict=True))
        cores = {
            name: [lengths.get(letter, k) for letter in letters]
            for name, letters in self.letters(flags).items()
        }
        draw = Draw(np.random.default_rng(seed), dtype.kind == "c")
        operands = self._first_operands(draw, (*batches[0], *cores[first.name]), flags)
        if flags.get("rtol") and flags.get("assume") != "full_rank":
            a = _with_values_to_drop(operands["a"])
            operands["a"] = oracles.hermitian(a) if flags.get("hermitian") else a
        for x in rest:
            if x.name in operands or extents[x.name] is None:
                continue
            shape = (*batches[1], *cores[x.name])
            make = draw.nearly_scalar if x.structure == "hermitian" else draw.uniform
            if (self.name, x.name) == ("solve_sylvester", "b"):
                make = functools.partial(draw.around, 1)
            operands[x.name] = make(shape[-1:] if extents[x.name] == "row" else shape)
        for name, x in operands.items():
            operands[name] = np.ascontiguousarray(
                x, np.int32 if self.inputs[name].is_integer else dtype
            )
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


ROWS = [Row(name) for name in OPERATIONS if name in lw.__all__]
TABLE = {row.name: row for row in ROWS}


def as_tuple(results):
    return tuple(results) if isinstance(results, tuple) else (results,)


def widened(array):
    """In double precision, unless it holds integers."""
    array = np.asarray(array)
    if array.dtype.kind in "iu":
        return array
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def tolerance(sample, condition=1):
    """One rounding of the result, and the arithmetic's error on these benign matrices."""
    computed = np.float32 if sample.dtype in HALF_DTYPES else sample.dtype
    order = max((*sample.operands[sample.first].shape[-2:], condition))
    return float(ml_dtypes.finfo(sample.dtype).eps) + 8 * order * float(np.finfo(computed).eps)


def _vector_condition(values):
    """The norm over the least gap, as in LAPACK's error bound."""
    return float((np.abs(values).max(initial=0) / np.abs(np.diff(values))).max(initial=1))


def _schur_invariants(t, z, *info):
    """What all the Schur decompositions of a matrix share."""
    t, z = widened(t), widened(z)
    return z @ t @ oracles.op(z, "C"), oracles.op(z, "C") @ z, np.tril(t, -2), *info


def assert_close(found, expected, sample):
    """Results match in number and shape, and in value to the sample's precision."""
    expected = as_tuple(expected)
    if sample.row.name == "schur":
        found, expected = _schur_invariants(*found), _schur_invariants(*expected)
    spectrum = SPECTRA.get(sample.row.name) if len(expected) > 1 else None
    for i, (result, wanted) in enumerate(zip(as_tuple(found), expected, strict=True)):
        assert np.shape(result) == np.shape(wanted), sample
        condition = 1 if spectrum in (None, i) else _vector_condition(widened(expected[spectrum]))
        bound = 0 if np.asarray(wanted).dtype.kind == "i" else tolerance(sample, condition)
        np.testing.assert_allclose(
            widened(result), widened(wanted), bound, bound, equal_nan=False, err_msg=repr(sample)
        )
