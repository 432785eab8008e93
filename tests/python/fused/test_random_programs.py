"""Random programs agree with plain NumPy, item by item, and their derivatives with differences."""

import numpy as np
import pytest
import torch
from random_programs import item_by_item, random_program

import lanewise as lw

BATCHES = [(2, 3), (), (2, 1), (3,)]


def sample(seed, dtype, **sizes):
    program, shapes = random_program(seed, **sizes)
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


#: Views of a tensor's values, which a tile reads as they lie or through a temporary.
VIEWS = [
    lambda x: x,
    lambda x: x.conj_physical().conj(),
    lambda x: torch._neg_view(-x),
    lambda x: torch._neg_view(-x.conj_physical()).conj(),
    lambda x: x.conj_physical().mT.contiguous().mH if x.ndim > 1 else x,
    lambda x: torch.stack([x, x], -1)[..., 0],
]
#: The real and the complex type of a precision, and the error allowed in it.
PRECISIONS = [
    (torch.float64, torch.complex128, 1e-10),
    (torch.float32, torch.complex64, 1e-3),
    (torch.bfloat16, None, 2e-2),
]
#: The orders on each side of 63 real entries, above which a few steps run call by call, and of a
#: side of 24, above which products do; with a path that some program of that order must take.
ORDERS = [
    (dtype, n, path)
    for dtype, orders in [(float, [7, 8, 24, 26]), (complex, [5, 6, 17, 26])]
    for n, path in zip(
        orders, ["in tiles", "so few steps", "in tiles", "large matrices"], strict=True
    )
]


@pytest.mark.parametrize(("dtype", "n", "path"), ORDERS)
def test_every_path_gives_the_unfused_results_and_derivatives(dtype, n, path, capsys):
    for seed in range(64):
        check_against_unfused(seed, dtype, n).explain()
    assert path in capsys.readouterr().out


@pytest.mark.usefixtures("backend")
def test_every_back_end_gives_the_unfused_results_and_derivatives():
    """The reference has no tiles at any size."""
    for seed in range(32):
        check_against_unfused(seed, complex, 3)


def check_against_unfused(seed, dtype, n):
    """Derivatives are held to central differences of the unfused function. Returns the fused."""
    rng = np.random.default_rng([seed, n])
    length = [1, 2, 3, 8][seed % 4]
    program, ranks, arguments, draw = sample(seed + 1000 * n, dtype, length=length, n=n, m=n - 1)
    real, complex_, tolerance = PRECISIONS[rng.choice([0, 0, 1, 2 * (dtype is float)])]
    # A new first axis repeats the batch: within a tile, past one, or past a slab of 4 MiB.
    repeats = [1, 11, 2**16 // max(n, 8) ** 2][rng.choice(3, p=[0.45, 0.45, 0.1])]

    def narrow(x):
        return torch.tensor(x).to(complex_ if x.dtype.kind == "c" else real)

    def wide(x):
        return x.to(torch.complex128 if x.is_complex() else torch.float64).numpy(force=True)

    def like(arrays):
        return [wide(narrow(draw(x.shape, x.dtype.kind == "f"))) for x in arrays]

    def repeated(x, rank, count=repeats):
        return narrow(x).expand(count, *[1] * (2 + rank - x.ndim), *x.shape).contiguous()

    def viewed(tensors):
        return tuple(VIEWS[rng.integers(len(VIEWS))](x) for x in tensors)

    def unfused(step):
        moved = [x + step * d for x, d in zip(arguments, directions, strict=True)]
        return item_by_item(program, ranks, moved)

    arguments, directions = like(arguments), like(arguments)
    expected, step = unfused(0), 1e-6
    slopes = [(p - q) / (2 * step) for p, q in zip(unfused(step), unfused(-step), strict=True)]
    weights = like(expected)

    fused = lw.fuse(program, ndim=ranks)
    counts = rng.permutation([repeats, *rng.choice([1, repeats], 3)]).tolist()
    leaves = [x.requires_grad_() for x in map(repeated, arguments, ranks, counts)]
    moves = viewed(map(repeated, directions, ranks, counts))
    _, tangents = torch.func.jvp(lambda *xs: fused(*viewed(xs)), tuple(leaves), moves)
    results = fused(*viewed(leaves))
    gradients = torch.autograd.grad(
        results, leaves, viewed(repeated(w, w.ndim - 2) for w in weights)
    )

    for found, right in zip(results, expected, strict=True):
        assert (found == found[:1]).all()
        assert_near(wide(found[0]), right, tolerance)
    tolerance = max(tolerance, 1e-6)
    for found, right in zip(tangents, slopes, strict=True):
        assert_near(wide(found[-1]), right, tolerance)
    means = [wide(g).sum(0) / repeats for g in gradients]
    error = sum(map(np.vdot, means, directions)) - sum(map(np.vdot, weights, slopes))
    assert abs(error.real) <= tolerance * (1 + sum(map(np.linalg.norm, means)))
    return fused


def test_a_conjugate_survives_views_and_division_call_by_call():
    z = torch.full((17, 17), 1j, requires_grad=True)
    assert (lw.fuse(lambda a: a.conj()[0].imag, ndim=2)(1j * np.ones((6, 6))) == -1).all()
    halved = lw.fuse(lambda a: a / 2, ndim=2)
    assert (halved(z.conj()) == -0.5j).all()
    for total in (halved(z).conj().sum(), lw.fuse(lambda z: (z / 2).conj().sum(), ndim=2)(z)):
        assert (torch.autograd.grad(total, z, torch.tensor(1j))[0] == -0.5j).all()
