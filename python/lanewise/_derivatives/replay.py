"""Runs a record from C++ through a framework's differentiable calls. See src/program/algebra.h."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise._declarations import OPERATIONS
from lanewise._derivatives.algebra import Algebra
from lanewise._types import Array, Arrays, Flags

#: A node's number, whether it is transposed and whether it is conjugated; or None for zero.
Value = tuple[int, bool, bool] | None


class Node(NamedTuple):
    dtype: str
    rows: int
    cols: int
    #: The batch axes along which it is not shared. Bit 0 is the last.
    varies: int
    slot: int


class Record(NamedTuple):
    nodes: list[Node]
    steps: list[tuple[str, list[Value], Flags, list[Value]]]
    outputs: list[Value]


def as_stack(x: Array, core: str) -> Array:
    """With a length of 1 for each matrix axis that the operand lacks."""
    return x if core[1] != "." else x[..., None] if core[0] != "." else x[..., None, None]


def from_stack(x: Array, core: str) -> Array:
    return x if core[1] != "." else x[..., 0] if core[0] != "." else x[..., 0, 0]


def replay(m: Algebra, record: Record, arguments: dict[int, Array]) -> Arrays:
    """The outputs, from stacks of matrices by slot."""
    state = _Replay(m, {i: arguments[x.slot] for i, x in enumerate(record.nodes) if x.slot >= 0})
    for name, inputs, flags, results in record.steps:
        numbers = [x[0] for x in results if x]
        node = record.nodes[numbers[0]]
        if name in OPERATIONS:
            found = state.call(name, inputs, flags)
        elif name == "product":
            found = (state.product(node, inputs[0], inputs[1], flags["alpha"]),)
        else:
            found = getattr(state, name)(node, *map(state.read, inputs), **flags)
        state.arrays.update(zip(numbers, found, strict=True))
    return tuple(map(state.read, record.outputs))


class _Replay:
    """A method for each step. Most take their first result's node, and then their inputs."""

    def __init__(self, m: Algebra, arrays: dict[int, Array]) -> None:
        self.m, self.xp, self.arrays = m, m.xp, arrays
        self.dead: Array = None

    def read(self, value: Value) -> Array:
        if value is None:
            return None
        number, transposed, conjugated = value
        x = self.m.transpose(self.arrays[number]) if transposed else self.arrays[number]
        return self.m.conj(x) if conjugated else x

    def call(self, name: str, inputs: list[Value], flags: Flags) -> Arrays:
        operation = OPERATIONS[name]
        operands = tuple(
            value and from_stack(self.read(value), x.core)
            for value, x in zip(inputs, operation.inputs, strict=False)
        )
        results = zip(self.m.call(name, operands, flags), operation.results, strict=True)
        return tuple(as_stack(result, x.core) for result, x in results)

    def product(self, node: Node, a: Any, b: Any, alpha: complex) -> Array:
        axes = sorted({axis for x in (a, b) for axis in _summed(node, self.arrays[x[0]])})
        if axes:
            p, q = self.read(a), self.m.transpose(self.read(b))
            p, q = self._summed_like(p, q, axes), self._summed_like(q, p, axes)
            return self.m.contract(p, q, axes, alpha)
        p, q = (self.arrays[x[0]] if x[1] else self.read(x) for x in (a, b))
        words = ("N" if not x[1] else "C" if x[2] else "T" for x in (a, b))
        flags = dict(zip(("trans_a", "trans_b"), words, strict=True))
        return self.m.call("matmul", (p, q, None), flags | {"alpha": alpha})[0]

    def _summed_like(self, x: Array, other: Array, axes: list[int]) -> Array:
        """Along those of the axes on which the other factor is shared."""
        return self._total(x, [i for i in axes if other.shape[i] == 1 and x.shape[i] != 1])

    def _total(self, x: Array, axes: list[int]) -> Array:
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return self.xp.reshape(self.xp.sum(x, tuple(axes)), shape) if axes else x

    def combine(self, _: Node, *inputs: Array, weights: Sequence[Sequence[float]]) -> Arrays:
        *terms, scale, gate = inputs
        pairs = zip(terms, weights, strict=True)
        parts = [part for x, w in pairs if x is not None for part in self._weighted(x, *w)]
        total = functools.reduce(operator.add, parts) if parts else self.xp.zeros_like(terms[0])
        total = total if gate is None else self._muted(total, gate)
        return (total if scale is None else scale * total,)

    def _weighted(self, x: Array, below: float, diagonal: float, above: float) -> list[Array]:
        m = self.m
        if below == diagonal == above:
            parts = [(below, x)]
        else:  # the diagonal goes with a triangle of its weight, if there is one
            parts = [(below, m.lower(x, strict=diagonal != below))] if below else []
            parts += [(above, m.upper(x, strict=diagonal != above))] if above else []
            if diagonal not in (0, below, above):
                parts.append((diagonal, m.upper(m.lower(x))))
        return [part if weight == 1 else part * weight for weight, part in parts if weight]

    def _muted(self, x: Array, gate: Array) -> Array:
        """Healthy matrices pass, so that derivatives with respect to a gradient of zero are right.

        One that has met NaN stays muted, lest a later step's own derivative meet the cause.
        """
        xp = self.xp
        dead = xp.any(~self.m.is_finite(x), (-2, -1)) & ~xp.any(gate != 0, (-2, -1))
        self.dead = dead if self.dead is None else self.dead | dead
        return xp.where(self.dead[..., None, None], xp.zeros_like(x), x)

    def multiply(self, _: Node, x: Array, y: Array, *_none: None) -> Arrays:
        return (x * y,)

    def sum(self, node: Node, x: Array, *_none: None) -> Arrays:
        axes = _summed(node, x)
        axes += [x.ndim + i for i, size in ((-2, node.rows), (-1, node.cols)) if size != x.shape[i]]
        return (self._total(x, axes),)

    def spread(self, node: Node, x: Array, *_none: None) -> Arrays:
        return (self.m.broadcast(x, (*x.shape[:-2], node.rows, node.cols)),)

    def split(self, node: Node, x: Array, *_none: None) -> Arrays:
        return x[..., : node.rows, :], x[..., node.rows :, :]

    def join(self, node: Node, top: Array, bottom: Array, *_none: None) -> Arrays:
        cut = node.rows - bottom.shape[-2] if top is None else top.shape[-2]
        zero = self.xp.zeros_like(self.xp.sum(bottom if top is None else top, (-2, -1)))
        top, bottom = (zero[..., None, None] if x is None else x for x in (top, bottom))
        batch = [q if p == 1 else p for p, q in zip(top.shape[:-2], bottom.shape, strict=False)]
        parts = ((top, cut), (bottom, node.rows - cut))
        whole = [self.m.broadcast(x, (*batch, rows, node.cols)) for x, rows in parts]
        return (self.m.concat(whole, -2),)

    def real(self, _: Node, z: Array, *_none: None) -> Arrays:
        return (self.xp.real(z),)

    def as_complex(self, node: Node, x: Array, *_none: None) -> Arrays:
        return (self.m.cast(x, getattr(self.xp, node.dtype)),)


def _summed(node: Node, x: Array) -> list[int]:
    """The batch axes of x along which the node is shared."""
    last = x.ndim - 3
    return [i for i in range(last + 1) if not node.varies >> (last - i) & 1 and x.shape[i] != 1]
