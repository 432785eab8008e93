"""The operations that a fused function holds as instructions, against the single calls."""

import contextlib
import io
import itertools

import numpy as np
import pytest
import torch

import lanewise as lw
from oracles import op

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]
EACH = 13  # matrices of a kind, so that kinds share a vector


def flags_of(**choices):
    return [dict(zip(choices, x, strict=True)) for x in itertools.product(*choices.values())]


BOTH = (False, True)
ASSUME = ("general", "positive_definite")
TRANS = ("N", "T", "C")
ELIMINATIONS = {
    "inv": flags_of(assume=ASSUME),
    "det": flags_of(assume=ASSUME),
    "slogdet": flags_of(assume=ASSUME),
    "cholesky": flags_of(upper=BOTH),
    "lu_factor": flags_of(pivot=BOTH),
    "solve": flags_of(assume=ASSUME, trans=TRANS, left=BOTH),
    "lu_solve": flags_of(trans=TRANS, left=BOTH),
    "cholesky_solve": flags_of(upper=BOTH, left=BOTH),
    "solve_triangular": flags_of(upper=BOTH, unit_diagonal=BOTH, trans=TRANS, left=BOTH),
}


def orders(dtype, largest=8):
    return range(1, 1 + (largest if np.dtype(dtype).kind == "f" else min(largest, 4)))


def normal(rng, dtype, *shape):
    x = rng.normal(size=shape)
    return x + 1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else x


def matrices(n, dtype, hermitian):
    """A stack of every kind, and each one's condition number once its scaling is undone."""
    rng = np.random.default_rng(n)
    limits = np.finfo(dtype)

    def with_values(values):
        u, v = np.linalg.qr(normal(rng, dtype, 2, EACH, n, n))[0]
        return u * values @ op(u if hermitian else v, "C")

    def ordinary():
        return with_values(rng.uniform(1, 4, (EACH, 1, n)))

    def scaled(spread):
        rows, cols = 2.0 ** rng.integers(-spread, spread, (2, EACH, n, 1))
        return rows * ordinary() * op(rows if hermitian else cols, "T")

    def holding(value):
        a = ordinary()
        a.reshape(EACH, -1)[np.arange(EACH), rng.integers(0, n * n, EACH)] = value
        return a

    def of_rank(rank):
        """With a sound leading block, or rounding would decide whether the matrix fails."""
        x, y = np.round(normal(rng, dtype, 2, EACH, n, rank)) + 7 * np.eye(n, rank)
        return x @ op(x if hermitian else y, "C")

    powers = np.linspace(0.1, 1, EACH)[:, None, None]
    signs = rng.choice([-1.0, 1.0, 1.0], (EACH, 1, n))
    kinds = [
        (ordinary(), 4),
        (with_values(signs), 1),
        (np.eye(n) * signs * rng.integers(1, 3, (EACH, 1, n)), 2),
        (with_values(np.geomspace(1, 1e-3, n)), 1e3),
        (with_values(np.geomspace(1, 30 * limits.eps, n)), 1 / (30 * limits.eps)),
        (ordinary() * (float(limits.max) / 8) ** powers, 4),
        (ordinary() * float(limits.tiny) ** powers, 4),
        (ordinary() * (float(limits.tiny) / 32), 4 * 32),
        (scaled(5), 100),
        (scaled(limits.maxexp // 3), 100),
        *((of_rank(rank), np.inf) for rank in (0, 1, n - 1)),
        *((holding(value), np.inf) for value in (np.nan, np.inf, -np.inf)),
    ]
    stacks, conditions = zip(*kinds, strict=True)
    return np.concatenate(stacks).astype(dtype), np.repeat(conditions, EACH)


def one_triangle(a, upper):
    lower = np.tri(a.shape[-1], dtype=bool)
    return np.where(lower.T if upper else lower, a, np.nan)


def padded(a):
    """a, by steps enough that a tile repays even the largest."""
    for _ in range(4):
        a = np.where(a == 7, 7, a)
    return a


def both_ways(name, flags, *operands):
    """The results of a step and of the single call. The step's bits must be each item's own."""
    reports = {} if name == "qr" else {"return_info": True}

    def single(*x):
        found = getattr(lw, name)(*x, **flags, **reports)
        return tuple(found) if isinstance(found, tuple) else (found,)

    fused = lw.fuse(lambda a, *x: single(padded(a), *x), ndim=tuple(x.ndim - 1 for x in operands))
    found, expected = fused(*operands), single(*operands)
    with contextlib.redirect_stdout(io.StringIO()) as text:
        fused.explain()
    assert "in tiles" in text.getvalue() or lw.get_backend() == "reference"
    some = np.random.default_rng(0).permutation(len(operands[0]))[:-9]
    for all_, part in zip(found, fused(*(x[some] for x in operands)), strict=True):
        known = ~np.isnan(part)
        np.testing.assert_array_equal(known, ~np.isnan(all_[some]))
        assert all_[some][known].tobytes() == part[known].tobytes(), (name, flags)
    return found, expected


def largest(x):
    return np.abs(x).reshape(len(x), -1).max(axis=1).astype(np.float64)


def assert_close(found, expected, tolerance, context, floor=0.0):
    """Item by item, relative to the largest entry. Integers, and what is not finite, must agree."""
    for x, y in zip(found, expected, strict=True):
        assert (x.dtype, x.shape) == (y.dtype, y.shape)
        if x.dtype.kind == "i":
            np.testing.assert_array_equal(x, y, str(context))
            continue
        finite = np.isfinite(largest(y))
        np.testing.assert_array_equal(np.isfinite(largest(x)), finite, str(context))
        size = np.maximum(largest(y), max(floor, np.finfo(x.dtype).tiny))
        wrong = finite & (largest(x - y) / size > tolerance * np.finfo(x.dtype).eps)
        assert not wrong.any(), (context, np.flatnonzero(wrong) // EACH)


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ELIMINATIONS)
def test_eliminations(name, dtype):
    rng = np.random.default_rng(0)
    for n, flags in itertools.product(orders(dtype), ELIMINATIONS[name]):
        definite = name.startswith("cholesky") or flags.get("assume") == "positive_definite"
        a, condition = matrices(n, dtype, definite)
        operands = [one_triangle(a, flags.get("upper")) if definite else a]
        if name == "cholesky_solve":
            operands = [lw.cholesky(a, upper=flags["upper"], return_info=True)[0]]
            operands[0][0, -1, -1] = 0
        if name == "lu_solve":
            operands = list(lw.lu_factor(a))
        if "left" in flags:
            cols = 1 + n % 3
            shape = (n, cols) if flags["left"] else (cols, n)
            operands.append(normal(rng, dtype, len(a), *shape).astype(dtype))
        found, expected = both_ways(name, flags, *operands)
        floor = 1.0 if name == "slogdet" else 0.0
        assert_close(found, expected, 4 * n * condition, (n, flags), floor)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("pivots", [(0, 2, 3), (1, 1, 3), (1, 2, 4), (-1, 2, 3)])
def test_pivots_out_of_range_are_refused(dtype, pivots):
    solve = lw.fuse(lambda lu, p: lw.lu_solve(lu, p, lu), ndim=(2, 1))
    with pytest.raises(ValueError, match="pivots"):
        solve(np.eye(3, dtype=dtype), np.array([(3, 3, 3), pivots], np.int32))


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_factors_of_rectangles(dtype):
    for n in orders(dtype):
        a = matrices(n, dtype, False)[0]
        for k in {1, (n + 1) // 2, n}:
            for part in (a[:, :k], a[:, :, :k]):
                assert_close(*both_ways("lu_factor", {}, part), 0, part.shape)
            for flags in flags_of(
                mode=("reduced", "complete", "r"), signs=("nonnegative", "lapack")
            ):
                found, expected = both_ways("qr", flags, a[:, :, :k])
                assert_close(
                    [x[: 3 * EACH] for x in found], [x[: 3 * EACH] for x in expected], 16 * n, flags
                )
                assert_close(found[-1:], expected[-1:], np.inf, flags)


def assert_orthonormal(v, solved):
    identity = np.broadcast_to(np.eye(v.shape[-1], dtype=v.dtype), v.shape)
    tolerance = 8 + v.shape[-1]  # the single calls come as close to this
    assert_close([(op(v, "C") @ v)[solved]], [identity[solved]], tolerance, "orthonormal")


def assert_signs(v, solved):
    """The first largest entry of each column is real and positive."""
    leads = np.take_along_axis(v, np.abs(v).argmax(axis=1)[:, None], axis=1)[solved]
    assert (leads.real > 0).all()
    assert (leads.imag == 0).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("upper", BOTH)
def test_eigenproblems(dtype, upper):
    for n in orders(dtype, 4):
        a = matrices(n, dtype, True)[0]
        read = one_triangle(a, upper)
        assert_close(*both_ways("eigvalsh", {"upper": upper}, read), 2 * n, n)
        (w, v, info), expected = both_ways("eigh", {"upper": upper}, read)
        assert_close([w, info], expected[::2], 2 * n, n)
        solved = np.isfinite(largest(a))
        assert_close([(v * w[:, None] @ op(v, "C"))[solved]], [a[solved]], 6 * n, n)
        assert_orthonormal(v, solved)
        assert_signs(v, solved)
        assert (np.diff(w[solved]) >= 0).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_singular_values_and_vectors(dtype):
    is_real = np.dtype(dtype).kind == "f"
    for n, rotation in itertools.product(orders(dtype, 4 if is_real else 2), BOTH[: 1 + is_real]):
        a = matrices(n, dtype, False)[0]
        flags = {"rotation": rotation}
        assert_close(*both_ways("svdvals", {}, a), 2 * n, n)
        (u, s, vh, info), expected = both_ways("svd", flags, a)
        assert_close([s, info], expected[1::2], 2 * n, n)
        solved = info == 0
        assert_close([(u * s[:, None] @ vh)[solved]], [a[solved]], 6 * n, n)
        assert (np.diff(np.abs(s[solved])) <= 0).all()
        assert_signs(op(vh, "C")[..., : n - rotation], solved)
        (q, p, info), expected = both_ways("polar", flags, a)
        assert_close([info], expected[2:], 0, n)
        assert_close([(q @ p)[solved], op(p, "C")[solved]], [a[solved], p[solved]], 6 * n, n)
        assert_close([q[:EACH]], [expected[0][:EACH]], 1e3, n)
        for vectors in (u, vh, q):
            assert_orthonormal(vectors, solved)
            assert not rotation or (np.linalg.det(vectors[solved]) > 0).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_smallest_values_of_a_diagonal_keep_their_digits(dtype):
    small = np.geomspace(1e-3, np.finfo(dtype).tiny, 50)
    values = np.stack([np.ones(50), 0.7 * small, np.zeros(50)], axis=1).astype(dtype)
    found = lw.fuse(lambda a: lw.svdvals(a), ndim=2)(values[:, None] * np.eye(3, dtype=dtype))
    np.testing.assert_allclose(found, values, rtol=2 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", DTYPES)
def test_cofactors(dtype):
    fused = lw.fuse(lambda a: lw.det(padded(a)), ndim=2)
    for n in orders(dtype):
        a, condition = matrices(n, dtype, False)
        x = torch.tensor(a, requires_grad=True)
        found, expected = (
            [torch.autograd.grad(det, x, torch.ones_like(det))[0].numpy()]
            for det in (fused(x), lw.det(x))
        )
        assert_close(found, expected, 4 * n * condition, n)


@pytest.mark.parametrize("name", ["cholesky", "inv", "det", "eigvalsh", "svdvals"])
def test_constant_zeros_hide_no_failure(name):
    def step(d):
        x, y, z = d[..., 0], d[..., 1], d[..., 2]
        rows = [[x, 0, 0], [0, y, 0.5], [0, 0.5, z]]
        a = np.stack([np.stack(np.broadcast_arrays(*row, x)[:3], -1) for row in rows], -2)
        return tuple(getattr(lw, name)(a, return_info=True))

    d = np.array(list(itertools.product([2, 0, -1, np.nan], repeat=3)))
    assert_close(lw.fuse(step, ndim=1)(d), step(d), 16, name)


@pytest.mark.skipif(lw.get_backend() in {"portable", "reference"}, reason="they call the kernels")
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_ordinary_matrices_are_not_done_again(scale, rank):
    """Those that are get the kernels' own bits, where these two steps round otherwise."""
    x = np.random.default_rng(0).normal(size=(300, 3, rank))
    a = (scale * x @ op(x, "T")).astype(np.float32)
    shifted = a + np.float32(scale / 100) * np.eye(3, dtype=np.float32)
    for name, flags, operand in ("svd", {}, a), ("inv", {"assume": "positive_definite"}, shifted):
        found, expected = both_ways(name, flags, operand)
        assert np.mean(largest(found[0] - expected[0]) == 0) < 0.05


def test_partial_results_may_leave_the_range():
    det = lw.fuse(lambda a: lw.det(padded(a)), ndim=2)
    found = det(np.diag(np.float32([1e-7] * 6 + [1e10] * 2)))
    np.testing.assert_allclose(found, 1e-22, rtol=1e-6)
    # Its inverse overflows, and its cofactors do not.
    a = torch.tensor([[1e-10, 1e10, 0], [0, 1e-10, 1e10], [0, 0, 1e-10]], requires_grad=True)
    np.testing.assert_allclose(torch.autograd.grad(det(a), a)[0][2, 0], 1e20, rtol=1e-6)
