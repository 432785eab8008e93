"""Generated code loops over long axes, and unrolls short ones. Both mean what NumPy does."""

import numpy as np
import pytest
import torch

import lanewise as lw


def filled_by_rows(xp, x, y):
    out = x[:, None] * xp.stack([y[0], y[1], y[2]])
    before = out[1] * 2
    for i in (1, 5, len(x) - 1):
        out[i] = (out[i - 1] + 1) * y[i]
    return xp.concatenate([xp.tanh(out).sum(0), before, out[-1]])


def fit(xp, x, y):
    e = xp.exp(-x * x)
    jacobian = xp.stack([e, x * e, xp.ones_like(x)], 1)
    return xp.linalg.solve(jacobian.T @ jacobian, jacobian.T @ (e * y - x))


def outer(xp, x, y):
    grid = xp.sin(x[:, None] - y[None, :13])
    return xp.concatenate([grid.sum(0), grid.sum(1), (grid.T @ grid).reshape(-1), grid.T[3]])


def windows(xp, x, y):
    z = xp.cos(x) * y
    blocks = z[: len(z) // 6 * 6].reshape(-1, 2, 3)
    turned = xp.swapaxes(blocks, 0, 2).reshape(-1) * xp.tanh(y[: len(z) // 6 * 6])
    return xp.concatenate([z[2:] - z[:-2], turned[::3], blocks.sum((0, 2)), xp.flip(z, (0,))[::7]])


def sliding(xp, x, y):
    z = xp.tanh(x * y)
    return sum((z[i : i + 3] * x[i + 1]).sum() * y[i] for i in range(0, len(x) - 3, len(x) // 20))


def choices(xp, x, y):
    z = xp.where(x > y, xp.exp(x), xp.sin(y) * y)
    return z / xp.abs(z).sum() + (z * z).sum() * xp.cos(z)


def grams(xp, x, y):
    """Of rows that share steps, of a row that is also a result, and of parts joined end to end."""
    e, kept = xp.exp(-x * x), xp.cos(y)
    chain = e
    for _ in range(140):  # longer than a sweep takes in
        chain = chain * 0.99 + e
    a = xp.stack([e * e + e, xp.where(x > y, e, kept), chain, xp.ones_like(x) * y[0]])
    b = xp.sin(xp.concatenate([xp.stack([x, y], 1), xp.stack([y * y, x], 1)]))
    return xp.concatenate([(a @ a.T).reshape(-1) / 1e3, (b.T @ b).reshape(-1), kept[:9]])


PROGRAMS = [filled_by_rows, fit, grams, outer, windows, sliding, choices]


def in_tiles(fused, capsys):
    fused.explain()
    return " runs in tiles" in capsys.readouterr().out


# On each side of what is always unrolled, of what may be, and of a run of runs in a sum.
@pytest.mark.parametrize("n", [64, 65, 257, 576, 577, 4100])
@pytest.mark.parametrize("program", PROGRAMS)
def test_values_gradients_and_bits_do_not_depend_on_how_an_axis_is_lowered(program, n, capsys):
    x, y = torch.tensor(np.random.default_rng(n).normal(size=(2, 11, n)), requires_grad=True)
    fused = lw.fuse(lambda x, y: program(np, x, y), ndim=1)
    for given in (y, y[3]):  # the second is shared, and its gradient is a sum
        found = fused(x, given)
        assert in_tiles(fused, capsys)
        expected = torch.stack(
            [program(torch, u, v) for u, v in zip(x, given.expand(11, n), strict=True)]
        )
        torch.testing.assert_close(found, expected, rtol=1e-10, atol=1e-10)
        seed = torch.cos(expected.detach())
        torch.testing.assert_close(
            *(torch.autograd.grad(z, (x, given), seed) for z in (found, expected)),
            rtol=1e-9,
            atol=1e-9,
        )
        assert torch.equal(found[3], fused(x[3], y[3]))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("shape", [(1, 40, 30), (13, 17, 11), (9, 300, 2), (50, 3, 50), (3, 20, 9)])
def test_products_in_blocks_cover_every_edge(shape, dtype, capsys):
    m, k, n = shape
    rng = np.random.default_rng(k)
    a, b = (rng.integers(-2, 3, (9, *s)).astype(dtype) for s in [(m, k), (n, k)])
    if dtype == np.complex128:
        a, b = a + 1j * a[::-1], b - 2j * b[::-1]

    def program(a, b):
        for _ in range(6):
            a, b = np.where(a.real > 1, -a, a), np.where(b.real < -1, -b, b)
        return a @ b.conj().mT

    fused = lw.fuse(program, ndim=2)
    np.testing.assert_array_equal(fused(a, b), program(a, b))
    assert in_tiles(fused, capsys)


def test_a_long_sum_keeps_its_digits(capsys):
    x = np.full((3, 50_000), 0.1, np.float32)
    fused = lw.fuse(lambda x: np.abs(x).sum(), ndim=1)
    np.testing.assert_allclose(fused(x), x.sum(1, dtype=float), rtol=8 * np.finfo(x.dtype).eps)
    assert in_tiles(fused, capsys)


def test_an_update_in_place_leaves_what_was_read_before():
    def program(x):
        y = np.exp(x)
        later = np.sin(y[::-1])  # which is computed only where it is read
        y[5] = 7
        first = y.copy()
        y[6:9] = y[4:7] + 1
        return later * y, first

    x = np.random.default_rng(0).normal(size=(20, 700))
    for found, expected in zip(
        lw.fuse(program, ndim=1)(x), zip(*map(program, x), strict=True), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14)
