"""Random programs agree with plain NumPy, item by item, and their derivatives with differences."""

import numpy as np
import pytest
import torch
from random_programs import item_by_item, random_program

import lanewise as lw

BATCHES = [(2, 3), (), (2, 1), (3,)]


def sample(seed, dtype):
    program, shapes = random_program(seed)
    rng = np.random.default_rng(seed)

    def draw(shape, is_real=False):
        re, im = rng.uniform(-1, 1, (2, *shape))
        return np.asarray(re + 1j * im if dtype is complex and not is_real else re)

    batches = [BATCHES[i] for i in rng.permutation(4)]
    arguments = [
        draw(batch + shape, i == 1)
        for i, (batch, shape) in enumerate(zip(batches, shapes, strict=True))
    ]
    return program, [*map(len, shapes)], arguments, draw


def assert_near(found, expected, tolerance):
    assert (found.shape, found.dtype.kind) == (expected.shape, expected.dtype.kind)
    assert np.abs(found - expected).max() <= tolerance * (1 + np.abs(expected).max())


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("dtype", [float, complex])
def test_results_are_numpys(dtype):
    for seed in range(120):
        program, ranks, arguments, _ = sample(seed, dtype)
        fused = lw.fuse(program, ndim=ranks)
        narrow = [x.astype(np.complex64 if x.dtype.kind == "c" else np.float32) for x in arguments]
        expected = item_by_item(program, ranks, arguments)
        for wide, single, right in zip(fused(*arguments), fused(*narrow), expected, strict=True):
            assert_near(wide, right, 1e-12)
            assert_near(single, right, 2e-4)
            assert np.finfo(single.dtype).bits == 32


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("dtype", [float, complex])
def test_derivatives_of_two_orders_are_the_differences(dtype):
    for seed in range(60):
        check_derivatives(seed, dtype)


def check_derivatives(seed, dtype):
    program, ranks, arguments, draw = sample(seed, dtype)
    fused = lw.fuse(program, ndim=ranks)
    directions = [torch.tensor(draw(x.shape, x.dtype.kind == "f")) for x in arguments]
    weights = [torch.tensor(draw(y.shape, y.dtype.kind == "f")) for y in fused(*arguments)]

    def along(xs, ys):
        return sum((x.conj() * y).real.sum() for x, y in zip(xs, ys, strict=True))

    def loss_and_slope(step):
        moved = [
            (torch.tensor(x) + step * d).requires_grad_()
            for x, d in zip(arguments, directions, strict=True)
        ]
        loss = along(weights, fused(*moved))
        return loss, along(directions, torch.autograd.grad(loss, moved, create_graph=True)), moved

    step = 1e-6
    (above, steeper, _), (below, flatter, _), (_, slope, at) = map(loss_and_slope, (step, -step, 0))
    _, tangents = torch.func.jvp(fused, tuple(map(torch.tensor, arguments)), tuple(directions))
    curvature = along(directions, torch.autograd.grad(slope, at))
    for found, expected in [
        (slope, (above - below) / (2 * step)),
        (along(weights, tangents), slope),
        (curvature, (steeper - flatter) / (2 * step)),
    ]:
        assert found.item() == pytest.approx(expected.item(), rel=1e-6, abs=1e-6), seed
