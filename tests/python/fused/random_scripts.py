"""Seeded random functions as source text, with updates, aliases, integers and up to four axes.

The text is what a failing test prints. A portable script also runs on PyTorch's own functions.
"""

import string
import types
import warnings

import numpy as np
import torch
from random_programs import definite, dominant, spaced, tame

#: x, y and z are floating-point arrays and s a scalar; k and l are integer arrays and i a scalar;
#: m is a boolean array. Odd offsets keep comparisons away from ties that rounding would decide.
PORTABLE = """
{new} = {x}
{new} = {x}[1:]
{new} = {x}[..., ::2]
{new} = {x}[None]
{new} = {x}[:, None]
{new} = {x}[-1, :]
{new} = {x}.swapaxes(0, -1)
{new} = np.moveaxis({x}, 0, -1)
{new} = {x}.real
{new} = np.copy({x})
{new} = np.copy({x}.reshape(-1)[:6].reshape(2, 3))
{new} = {x}[[1, 0, 1]]
{new} = {x}[..., [0, 1], [1, 1]]
{new} = np.zeros({x}.shape)
{new} = np.zeros((3, 3), dtype={x}.dtype)
{new} = np.ones_like({x})
{new} = np.array([[{s}, -{s}], [1.5, {x}.sum()]])
{new} = np.array([{x}, 2 * {x}])
{new} = np.stack([{x}, {y}], -1)
{new} = np.concatenate([{x}, {y}])
{x}[0] = tame({y}[-1])
{x}[..., 1:] = tame({y}[..., :-1])
{x}[..., -1] = {s} * {x}.mean()
{x}[1] = 0.25
{x}[[1, 0]] = tame({y}[:2] + {x}[0])
{x} += tame({y})
{x} *= tame({y})
{x} /= 2 + tame({s})
{x}[..., 0] -= tame({s})
for row in range(len({x})): {x}[row] += tame({x}[row - 1])
{x}[{i} % len({x})] = tame({y}[0] + {x}[0])
{x}[..., {i} % {x}.shape[-1] - 1] += tame({s})
{x}[{m}] = 0.5
{new} = np.copy({x}[{i} % len({x})])
{new} = {x}[..., {k} % {x}.shape[-1]]
{new} = {x} * {y} - {z}
{new} = {x} / (2 + tame({y}))
{new} = {x} * {s}
{new} = tame({x} @ {y})
{new} = np.conj({x}) * (0.6 + 0.8j)
{new} = np.exp(tame({x})) + np.sin(tame({y}))
{new} = np.tanh(tame({x})) ** 3
{new} = np.power(2 + tame({x}), tame({y}))
{new} = abs({x} + 0.123)
{new} = np.arctan2({x}.real, 2 + tame({y}).real)
{new} = np.maximum({x}.real, {y}.real + 0.017)
{new} = np.clip({x}.real, -0.31, 0.43)
{new} = {x}.sum()
{new} = {x}.sum(0)
{new} = {x}.mean(-1)
{new} = tame({x}).prod(-1)
{new} = np.amax({x}.real + ramp({x}), 0)
{new} = np.cumsum({x}, -1)
{new} = np.einsum("...i,...i->...", {x}, {y})
{new} = np.linalg.norm({x} + 0.1)
{new} = np.linalg.solve(dominant({x}), {y})
{new} = np.linalg.inv(dominant({x}))
{new} = np.linalg.det(dominant({x}) / 5)
{new} = np.linalg.cholesky(definite({x}.reshape(len({x}), -1)))
{new} = np.linalg.eigvalsh(spaced({x})) / 9
{new} = np.where({m}, {x}, {y})
{new} = where_positive(np.log, {x}.real, {y})
{new} = where_positive(np.sqrt, {x}.real, {s})
{new} = {x}.real > {y}.real + 0.013
{new} = ~{m} | ({x}.real < 0.21)
{new} = {k} % 3 == 1
{m}[0] = {s}.real > 0.11
{m} ^= {k} > 1
{new} = {m}.sum()
{new} = {m} * {k}
{new} = {x} * {m}
{new} = {x} * ({k} % 5)
{new} = np.argmax({x}.real + ramp({x}))
{new} = np.argsort({x}.real + ramp({x}), -1)
{new} = {k} * {l} - {i}
{new} = {k} // 3 + ({l} & 6)
{new} = {k}.sum()
{k}[-1] += {i}
{k} -= 2 * {l}
"""
#: What PyTorch lacks or does otherwise: negative strides, overlap, `out`, layouts, narrow integers.
NUMPYS_OWN = """
{new} = {x}[::-1]
{new} = {x}[..., ::-2]
{new} = {x}.T
{new} = {x}.reshape(-1)
{new} = {x}.ravel()
{new} = {x}.reshape(-1, 3)
{new} = np.asarray({x})
{new} = np.broadcast_to({x}, (2, *{x}.shape))
{new} = {x}.diagonal()
{new} = {x}[0]
{new} = {k}[::-1]
{new} = np.sort({x}.real)
{new} = np.roll({x}, 1, -1)
{new} = np.pad({x}, 1)
{new} = np.floor(3.7 * {x}.real + 0.123).astype(int)
{new} = {k}.astype(np.uint8) * np.uint8(77)
{new} = {k} * 2**53 + 1
{new} = ({k} % 7) / 4
{x} += {x}[::-1]
{x} -= {x}.T
{x}[1:] = {x}[:-1]
{x}[...] = {y}
{x}[{k}.ravel() % len({x})] = 0.75
{x}.imag = {y}.real
{s} += 0.5
for row in {x}: row /= 1 + abs(row).sum()
np.multiply({x}, tame({y}), out={z})
np.add({x}, 1, out={x}, where={m})
{x} += 0; np.add.at({x}, {k}.ravel() % len({x}), tame({s}))
np.fill_diagonal({x}, {s})
"""
#: For each letter, the kinds of type that it takes, and whether it takes arrays or scalars.
OPERANDS = (
    dict.fromkeys("xyz", ("fc", True))
    | dict.fromkeys("kl", ("i", True))
    | {"s": ("fc", False), "i": ("i", False), "m": ("b", True)}
)
SHAPES = [(3,), (3,), (3, 3), (3, 3), (2, 3), (3, 1), (2, 3, 3), (3, 3, 3), (2, 1, 3, 3)]


def ramp(x):
    """Breaks ties."""
    return 0.0137 * np.arange(np.prod(x.shape)).reshape(x.shape)


NUMPY = {
    "np": np,
    "where_positive": lambda f, x, other: np.where(x > 0.05, f(x), other),
    **{f.__name__: f for f in (tame, dominant, definite, spaced, ramp)},
}


def tensor_of(rows):
    if not isinstance(rows, list):
        return rows if torch.is_tensor(rows) else torch.tensor(rows, dtype=torch.float64)
    return torch.stack(promoted([*map(tensor_of, rows)]))


def torch_tame(x):
    return x / torch.sqrt(1 + (x * x.conj()).real)


def promoted(tensors):
    """Some of PyTorch's derivatives fail, or are wrong, for a real operand beside a complex one."""
    is_complex = any(x.is_complex() for x in tensors)
    return [x + 0j if is_complex else x for x in tensors]


def torch_where(condition, x, y):
    return torch.where(condition, *promoted([x, y]))


def torch_solve(a, b):
    """PyTorch would take a matrix for a batch of vectors."""
    return torch.linalg.solve(a, b[(None,) * (a.ndim - b.ndim) * (b.ndim > 1)])


def adjoint(a):
    return a.conj().permute(*reversed(range(a.ndim)))


def eye(a):
    return torch.eye(len(a), dtype=torch.float64)


TORCH = {
    "np": types.SimpleNamespace(
        **vars(torch)
        | {
            "array": tensor_of,
            "power": lambda *xs: torch.pow(*promoted(xs)),
            "where": torch_where,
            "stack": lambda xs, axis: torch.stack(promoted(xs), axis),
            "concatenate": lambda xs: torch.cat(promoted(xs)),
            "linalg": types.SimpleNamespace(**vars(torch.linalg) | {"solve": torch_solve}),
            "copy": torch.clone,
            "conj": lambda x: x.conj().clone(),
            "zeros": lambda shape, dtype=torch.float64: torch.zeros(shape, dtype=dtype),
        }
    ),
    # PyTorch needs the operand masked as well, or what `where` drops makes the gradient NaN.
    "where_positive": lambda f, x, other: torch_where(x > 0.05, f(x.where(x > 0.05, 1)), other),
    "tame": torch_tame,
    "dominant": lambda a: torch_tame(a) + 2 * len(a) * eye(a).flip(0),
    "definite": lambda a: a @ adjoint(a) + eye(a),
    "spaced": lambda a: torch_tame(a + adjoint(a)) + 9 * eye(a) * torch.arange(1, len(a) + 1),
    "ramp": lambda x: torch.tensor(ramp(x)),
}


class Script:
    """Grows by trial: a statement stays if it runs, and leaves every value small."""

    def __init__(self, seed, dtype=float, is_portable=False, length=16):
        self.rng, self.is_portable = np.random.default_rng(seed), is_portable
        shapes = [SHAPES[i] for i in self.rng.integers(len(SHAPES), size=2)]
        self.items = [(shapes[0], dtype), (shapes[1], float), ((3, 3), dtype), ((), float)]
        self.items += [((3,), int), ((), int), ((3,), bool)]
        self.ranks = [len(shape) for shape, _ in self.items]
        self.lines, sample = [], self.arguments([()] * len(self.items))
        templates = (PORTABLE + ("" if is_portable else NUMPYS_OWN)).replace("\n\n", "\n")
        templates = templates.strip().splitlines()
        values = {f"v{i}": x for i, x in enumerate(sample)}
        while len(self.lines) < length:
            template = templates[self.rng.integers(len(templates))]
            for _ in range(4):
                line = self.filled(template, values)
                if line and (found := self.trial([*self.lines, line], sample)):
                    self.lines, values = [*self.lines, line], found
                    break
        self.results = [*values][len(sample) :]

    def __str__(self):
        names = ", ".join(f"v{i}" for i in range(len(self.items)))
        body = [*self.lines, f"return {', '.join(self.results)},"]
        return "\n    ".join([f"def script({names}):  # {self.items}", *body])

    def function(self, namespace):
        scope = dict(namespace)
        exec(str(self), scope)
        return scope["script"]

    def arguments(self, batches):
        def draw(shape, dtype):
            re, im = self.rng.uniform(-1, 1, (2, *shape))
            kinds = {float: re, complex: re + 1j * im, int: 9 * re, bool: re > 0}
            return np.array(kinds[dtype], dtype)

        return [
            draw(batch + shape, dtype)
            for batch, (shape, dtype) in zip(batches, self.items, strict=True)
        ]

    def filled(self, template, values):
        names = {"new": f"v{len(values)}"}
        for letter in sorted({x[1] for x in string.Formatter().parse(template)} & {*OPERANDS}):
            kinds, has_axes = OPERANDS[letter]
            fits = [
                k for k, x in values.items() if x.dtype.kind in kinds and has_axes == (x.ndim > 0)
            ]
            names[letter] = fits[max(self.rng.integers(len(fits), size=2))]
        return template.format(**names)

    def trial(self, lines, sample):
        """The variables after these lines, or None."""
        code = compile("\n".join(lines), "<script>", "exec")
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("error")
                values = run(code, NUMPY, map(read_only, sample))
                if self.is_portable:
                    run(code, TORCH, map(torch.tensor, sample))
        except (ValueError, TypeError, IndexError, RuntimeError, Warning):
            return None
        is_small = all(
            x.ndim <= 4 and 0 < x.size <= 100 and (x.dtype.kind in "biu" or abs(x).max() < 30)
            for x in values.values()
        )
        return values if is_small else None


def read_only(x):
    """As a fused function's argument is. An item with no axes is a scalar."""
    return np.broadcast_to(np.array(x, order="C"), np.shape(x))[()]


def run(code, namespace, arguments):
    scope = namespace | {f"v{i}": x for i, x in enumerate(arguments)}
    exec(code, scope)
    return {name: x for name, x in scope.items() if name[0] == "v"}
