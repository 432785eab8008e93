"""Samples of the table as functions to differentiate, with finite differences as their oracle."""

from dataclasses import dataclass

import numpy as np
import pytest

from table import ROWS, Sample, widened

DIFFERENTIABLE = [row for row in ROWS if row.differentiable]
each_row = pytest.mark.parametrize("row", ROWS, ids=repr)
each_differentiable_row = pytest.mark.parametrize("row", DIFFERENTIABLE, ids=repr)


def hardest(row, dtype=np.complex128, **options):
    """One sample with every flag off its default, tall if it may be, and broadcast both ways."""
    flags = row.variants()[-1] | ({"pivot": True} if "pivot" in row.choices else {})
    flags |= {"unit_diagonal": False} if "unit_diagonal" in flags else {}
    return row.sample(dtype, **({"n": 2, "m": 3, "batches": ((2, 1), (2,))} | flags | options))


def is_floating(x):
    return "int" not in str(x.dtype)


@dataclass(frozen=True)
class Problem:
    """A function from a sample's floating-point operands to its floating-point results."""

    sample: Sample

    @property
    def names(self):
        return [name for name in self.sample.operands if name != "pivots"]

    @property
    def primals(self):
        return [self.sample.operands[name] for name in self.names]

    def __call__(self, *primals):
        sample = self.sample.with_operands(**dict(zip(self.names, primals, strict=True)))
        return tuple(filter(is_floating, sample.run()))

    def hermitian_parts(self, primals):
        """Of those that stand for Hermitian matrices, and the others as they are."""
        return [
            (x + x.conj().mT) / 2 if self.sample.is_hermitian(name) else x
            for name, x in zip(self.names, primals, strict=True)
        ]

    def symmetrized(self, *primals):
        """The function whose derivative lanewise gives, where it reads just one triangle."""
        return self(*self.hermitian_parts(primals))

    def random_like(self, arrays, seed):
        rng = np.random.default_rng(seed)
        parts = [(x, rng.uniform(-1, 1, (2, *np.shape(x)))) for x in arrays]
        return [
            np.asarray(re + 1j * im if x.dtype.kind == "c" else re, x.dtype)
            for x, (re, im) in parts
        ]

    @property
    def gradients(self):
        return self.random_like(self(*self.primals), seed=1)

    @property
    def directions(self):
        return self.random_like(self.primals, seed=2)

    def oracle(self, *primals):
        operands = dict(zip(self.names, self.hermitian_parts(primals), strict=True))
        sample = self.sample.with_operands(**operands)
        return [x for x in map(np.asarray, sample.expected()) if is_floating(x)]

    def difference(self, function):
        """The derivative of a list of arrays along `directions`, to about 1e-9."""
        pairs = list(zip(self.primals, self.directions, strict=True))
        step = 2.0**-17
        ahead, behind = (function(*(x + t * v for x, v in pairs)) for t in (step, -step))
        return [(x - y) / (2 * step) for x, y in zip(ahead, behind, strict=True)]


def inner(xs, ys):
    return sum(np.vdot(x, y).real for x, y in zip(xs, ys, strict=True))


def assert_all_close(found, expected, bound, context=""):
    for x, y in zip(found, expected, strict=True):
        assert np.shape(x) == np.shape(y), context
        np.testing.assert_allclose(
            widened(x), widened(y), bound, bound, equal_nan=False, err_msg=str(context)
        )
