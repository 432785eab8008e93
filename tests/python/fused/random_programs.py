"""Seeded random functions of items, which run on plain NumPy arrays as they do on traced ones."""

import numpy as np

import lanewise as lw
from lanewise import _core
from lanewise._adapters import numpy

#: A letter for each axis.
SHAPES = ["", "", "1", "n", "n", "m", "nn", "nn", "mn", "nm", "1n", "m1", "mm"]


def definite(a):
    return a @ a.conj().T + np.eye(len(a))


def tame(x):
    """Smooth, and below 1, so that no chain of steps grows."""
    return x / np.sqrt(1 + (x * x.conj()).real)


def dominant(a):
    return tame(a) + 2 * len(a) * np.eye(len(a))[::-1]


def spaced(a):
    """Hermitian, with eigenvalues far apart."""
    return tame(a + a.conj().T) + 9 * np.diag(np.arange(1.0, len(a) + 1))


def signed_svd(a):
    u, s, vh = lw.svd(tame(a) + 9 * np.eye(*a.shape) * np.arange(1, a.shape[1] + 1))
    return (u * np.log(s)) @ vh


def lu_parts(a, b):
    lu, pivots = lw.lu_factor(dominant(a))
    p, l, u = lw.lu_unpack(lu, pivots)
    return (p @ l + u) @ lw.lu_solve(lu, pivots, b)


ANY, VECTOR, MATRIX, SQUARE = (
    (lambda s: True),
    (lambda s: len(s) == 1),
    (lambda s: len(s) == 2),
    (lambda s: len(s) == 2 and s[0] == s[1]),
)


def broadcast(s, t):
    return all(m == n or 1 in (m, n) for m, n in zip(s[::-1], t[::-1], strict=False))


def chain(s, t):
    return bool(s and t and s[-1] == t[0])


def system(s, t):
    return SQUARE(s) and chain(s, t)


#: Which shapes each takes, and the function.
UNARY = [
    (ANY, lambda x: -x),
    (ANY, lambda x: 2.5 - x * 0.3),
    (ANY, lambda x: x**2 + x**3),
    (ANY, lambda x: np.exp(tame(x))),
    (ANY, lambda x: np.log(2 + tame(x))),
    (ANY, lambda x: np.sqrt(2 + tame(x))),
    (ANY, lambda x: np.sin(tame(x)) * np.cos(tame(x))),
    (ANY, lambda x: np.tanh(tame(x))),
    (ANY, lambda x: abs(x + 0.123)),
    (ANY, lambda x: x.conj()),
    (ANY, lambda x: x.real - 2 * x.imag),
    (ANY, lambda x: x.imag + x.real.sum()),
    (ANY, lambda x: x / 2),
    (ANY, lambda x: x.T),
    (ANY, lambda x: x.sum()),
    (ANY, lambda x: tame(x).prod()),
    (ANY, lambda x: x.real.max() - 2 * x.real.min()),
    (ANY, lambda x: np.linalg.norm(x + 0.1)),
    (ANY, lambda x: x.reshape(-1)[:4]),
    (ANY, lambda x: np.clip(x.real, -0.31, 0.43)),
    (VECTOR, lambda x: x[::-1]),
    (VECTOR, lambda x: x[-1]),
    (VECTOR, lambda x: np.diag(x)),
    (VECTOR, lambda x: x[:, None]),
    (MATRIX, lambda a: a.sum(0)),
    (MATRIX, lambda a: a.sum(1, keepdims=True)),
    (MATRIX, lambda a: tame(a).prod(1)),
    (MATRIX, lambda a: a[::-2, ::-1]),
    (MATRIX, lambda a: a[:, 0]),
    (MATRIX, lambda a: a[0] / 2),
    (MATRIX, lambda a: a.T.reshape(a.shape)),
    (MATRIX, lambda a: a.diagonal()),
    (MATRIX, lambda a: np.tril(a) - np.triu(a, 1) + np.tril(a, 1)),
    (MATRIX, lambda a: lw.cholesky(definite(a))),
    (MATRIX, lambda a: lw.sqrtmh(definite(a)) - lw.logmh(definite(a))),
    (MATRIX, signed_svd),
    (SQUARE, lambda a: a.trace()),
    (SQUARE, lambda a: lw.inv(dominant(a))),
    (SQUARE, lambda a: lw.det(a / np.sqrt(len(a)))),
    (SQUARE, lambda a: lw.slogdet(dominant(a))[1]),
    (SQUARE, lambda a: lw.expm(tame(a))),
    (SQUARE, lambda a: lw.eigh(spaced(a))[1]),
    (SQUARE, lambda a: lw.eigvalsh(spaced(a)) / 9),
    (SQUARE, lambda a: lw.qr(dominant(a))[0]),
    (SQUARE, lambda a: lw.polar(dominant(a))[0]),
    (SQUARE, lambda a: lw.pinv(dominant(a)[:, :2])),
]
BINARY = [
    (broadcast, lambda x, y: x + y),
    (broadcast, lambda x, y: x - y),
    (broadcast, lambda x, y: x * y),
    (broadcast, lambda x, y: (x * y).sum()),
    (broadcast, lambda x, y: x / (2 + tame(y))),
    (broadcast, lambda x, y: np.maximum(x.real, y.real + 0.017)),
    (broadcast, lambda x, y: np.where(x.real > y.real + 0.013, x, 2 * y)),
    (broadcast, lambda x, y: np.arctan2(x.real, 2 + tame(y).real)),
    (broadcast, lambda x, y: (2 + tame(x)) ** tame(y)),
    (chain, lambda x, y: x @ y),
    (chain, lambda x, y: 1 - x @ y),
    (lambda s, t: SQUARE(s) and s == t, lambda x, y: x.T - (x @ y).T),
    (lambda s, t: SQUARE(s) and s == t, lambda x, y: x @ y + y.conj().T @ x),
    (lambda s, t: len(s) < 2 and s == t, lambda x, y: np.stack([x, y, x], -1)),
    (lambda s, t: len(s) == 2 and s == t, lambda x, y: np.concatenate([x, y], 1)[:, 1::2]),
    (lambda s, t: VECTOR(s) and VECTOR(t), np.outer),
    (lambda s, t: s == t == (3,), np.cross),
    (system, lambda a, b: lw.solve(dominant(a), b)),
    (system, lambda a, b: lw.solve(definite(a), b, assume="positive_definite")),
    (system, lambda a, b: lw.solve_triangular(definite(a), b, upper=True, trans="C")),
    (system, lambda a, b: lw.lstsq(dominant(a)[:, :2], b)[0]),
    (system, lu_parts),
    (
        lambda s, t: SQUARE(s) and s == t,
        lambda a, b: lw.eigvalsh(spaced(a), b=definite(tame(b) / 9)),
    ),
]


def random_program(seed, length=14, n=3, m=4):
    """The function, and the shapes of its items. A third of the steps' operands are conjugated."""
    rng = np.random.default_rng(seed)
    letters = [SHAPES[i] for i in rng.integers(len(SHAPES), size=3)] + ["nn"]
    shapes = [tuple({"1": 1, "n": n, "m": m}[axis] for axis in axes) for axes in letters]
    values = [rng.normal(size=shape) for shape in shapes]
    steps = []
    while len(steps) < length:
        table = BINARY if rng.random() < 0.5 else UNARY
        fits, function = table[rng.integers(len(table))]
        picks = [max(rng.integers(len(values), size=2)) for _ in range(2 if table is BINARY else 1)]
        if fits(*(values[i].shape for i in picks)):
            conjugates = rng.random(len(picks)) < 1 / 3
            steps.append((function, [*zip(picks, conjugates, strict=True)], rng.random() < 0.4))
            values.append(function(*(values[i] for i in picks)))

    def program(*arguments):
        known = list(arguments)
        for function, picks, is_tamed in steps:
            found = function(*(known[i].conj() if conj else known[i] for i, conj in picks))
            known.append(tame(found) if is_tamed else found)
        read = {i for _, picks, _ in steps for i, _ in picks}
        return tuple(x for i, x in enumerate(known) if i >= len(shapes) and i not in read)

    return program, shapes


def item_by_item(function, ranks, arguments):
    """The loop that a fused function stands for."""
    batches = [x.shape[: x.ndim - rank] for x, rank in zip(arguments, ranks, strict=True)]
    batch = np.broadcast_shapes(*batches)
    whole = [
        np.broadcast_to(x, batch + x.shape[len(own) :])
        for x, own in zip(arguments, batches, strict=True)
    ]
    found = [function(*(x[index] for x in whole)) for index in np.ndindex(batch)]
    found = [each if isinstance(each, tuple) else (each,) for each in found]
    return tuple(
        np.reshape(parts, batch + np.shape(parts[0])) for parts in zip(*found, strict=True)
    )


def reloaded_results(fused, arguments):
    """Of the program that is parsed from the text of the function's own."""
    call, arrays = fused._bind(tuple(arguments), {})
    program = numpy.trace_for(call, arrays).program
    loaded = _core.Program.load(program.text)
    assert (loaded.text, loaded.hash) == (program.text, program.hash)
    return numpy.run(loaded, arrays, False)
