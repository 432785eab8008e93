"""The operands of a single call's VJP program, on which every framework's adapter rests."""

import numpy as np
import pytest

from lanewise import _core
from lanewise._declarations import OPERATIONS
from table import ROWS, TABLE, assert_close, widened

DIFFERENTIABLE = [row for row in ROWS if row.differentiable]

each_row = pytest.mark.parametrize("row", DIFFERENTIABLE, ids=repr)


def run(name, operands, flags, *, info=False):
    return _core.run_numpy(_core.Program.call(name, flags), tuple(operands), None, info)


def blank_for(x):
    return np.empty((*x.shape, 0), x.dtype)


class Pullback:
    """A sample's forward call, with a random cotangent for each floating-point result."""

    def __init__(self, sample):
        self.name = sample.row.name
        self.flags = sample.flags
        self.inputs = [sample.operands.get(x.name) for x in OPERATIONS[self.name].inputs]
        self.program = _core.Program.call(self.name, self.flags | {"save": True})
        self.outputs = _core.run_numpy(self.program, tuple(self.inputs), None, False)
        rng = np.random.default_rng(0)
        shown = self.outputs[: len(OPERATIONS[self.name].results)]
        self.cotangents = [random_like(rng, x) if x.dtype != "int32" else None for x in shown]
        self.cotangents += [None] * (len(self.outputs) - len(shown))
        self.places = [i for i, x in enumerate(self.inputs) if x is not None and x.dtype != "int32"]

    @property
    def operands(self):
        return [*self.inputs, *self.outputs, *self.cotangents]

    def gradients(self, operands, places, blanks=()):
        vjp = self.program.derivative("vjp", mask(blanks))
        wanted = [blank_for(x) if i in places else None for i, x in enumerate(self.inputs)]
        found = _core.run_numpy(vjp, (*operands, *wanted), None, False)
        return tuple(x for x in found if x is not None)

    def loss(self, place, value):
        inputs = [value if i == place else x for i, x in enumerate(self.inputs)]
        results = run(self.name, inputs, self.flags)
        pairs = zip(self.cotangents, results, strict=False)
        return sum(np.vdot(g, x).real for g, x in pairs if g is not None)


def mask(places):
    return sum(1 << i for i in places)


def random_like(rng, x):
    real, imaginary = rng.uniform(-1, 1, (2, *x.shape))
    return np.asarray(real + 1j * imaginary if x.dtype.kind == "c" else real, x.dtype)


@each_row
def test_gradients_agree_with_differences(row):
    rng = np.random.default_rng(1)
    for sample in row.samples(np.complex128):
        call = Pullback(sample)
        gradients = call.gradients(call.operands, call.places)
        for place, gradient in zip(call.places, gradients, strict=True):
            x = call.inputs[place]
            v = random_like(rng, x)
            if sample.is_hermitian(row.declaration.inputs[place].name):
                v = v + np.swapaxes(v, -1, -2).conj()
            slope = (call.loss(place, x + 1e-6 * v) - call.loss(place, x - 1e-6 * v)) / 2e-6
            assert gradient.shape == x.shape, sample
            assert np.vdot(gradient, v).real == pytest.approx(slope, abs=1e-6), sample


@each_row
@pytest.mark.parametrize("dtype", ["complex64", "float16"])
def test_what_is_not_read_may_be_absent_or_a_blank(row, dtype):
    for sample in row.samples(dtype):
        call = Pullback(sample)
        for place in call.places:
            reads = call.program.reads(mask([place]), dtype)
            kept = call.operands
            kept[: len(reads)] = [x if read else None for x, read in zip(kept, reads, strict=False)]
            blanks = [i for i in range(len(call.inputs)) if not reads[i]]
            for i in blanks:
                kept[i] = None if call.inputs[i] is None else blank_for(call.inputs[i])
            np.testing.assert_array_equal(
                call.gradients(kept, [place], blanks)[0], call.gradients(call.operands, [place])[0]
            )


@each_row
def test_an_absent_cotangent_is_zero(row):
    call = Pullback(row.sample(np.complex128))
    for i in range(-len(call.cotangents), 0):
        if call.cotangents[i] is None:
            continue
        absent, zero = call.operands, call.operands
        absent[i], zero[i] = None, np.zeros_like(zero[i])
        np.testing.assert_equal(
            call.gradients(absent, call.places), call.gradients(zero, call.places)
        )


@pytest.mark.parametrize("dtype", ["complex64", "float16"])
@pytest.mark.parametrize(("assume", "n"), [("general", 11), ("positive_definite", 65)])
def test_saved_factors_stand_in_for_the_matrix(assume, n, dtype):
    for sample in TABLE["solve"].samples(dtype, n=n):
        if sample.flags["assume"] != assume:
            continue
        call = Pullback(sample)
        assert_close(call.outputs[0], sample.expected(), sample)
        a, b, x, factors, pivots, *seeds = call.operands
        expected = call.gradients([a, b, x, None, None, *seeds], call.places)
        spoilt = np.full_like(a, np.nan)
        found = call.gradients([spoilt, b, x, factors, pivots, *seeds], call.places)
        assert_close(found, tuple(map(widened, expected)), sample)


@pytest.mark.parametrize("assume", ["general", "positive_definite"])
def test_saving_leaves_info_as_it_was(assume):
    a = np.stack([np.eye(65)] * 3)
    a[1, 40, 40] = 0
    flags = {"assume": assume, "save": True}
    x, factors, _, info = run("solve", [a, np.ones((2, 1, 65, 1))], flags, info=True)
    assert factors.shape == a.shape
    assert info.tolist() == [[0, 41, 0]] * 2
    np.testing.assert_array_equal(x[:, :, 0, 0], [[1, np.nan, 1]] * 2)


def test_pivots_have_no_gradient():
    call = Pullback(TABLE["lu_solve"].sample())
    with pytest.raises((TypeError, ValueError), match="lu_solve_vjp"):
        call.gradients(call.operands, [1])
