"""The few differentiable array functions in which a framework replays a record."""

import math
from collections.abc import Sequence
from typing import Any

from lanewise._types import Array, Arrays, Flags, dtype_name


class Algebra:
    """Each adapter has a subclass. Arrays are stacks of matrices of one rank."""

    #: The framework's module, for the functions that all of them spell alike.
    xp: Any

    def call(self, name: str, operands: Arrays, flags: Flags) -> Arrays:
        """One of lanewise's operations, differentiable. A matrix that fails is NaN."""
        raise NotImplementedError

    def contract(self, p: Array, q: Array, axes: list[int], alpha: complex) -> Array:
        """alpha p qᵀ, summed over batch axes as one longer product, so that no stack is stored."""

        def folded(x: Array) -> Array:
            kept = [1 if axis in axes else size for axis, size in enumerate(x.shape[:-1])]
            inner = math.prod(x.shape[axis] for axis in (*axes, -1))
            return self.xp.reshape(self.to_end(x, tuple(axes)), (*kept, inner))

        flags = {"trans_a": "N", "trans_b": "T", "alpha": alpha}
        return self.call("matmul", (folded(p), folded(q), None), flags)[0]

    def cast(self, x: Array, dtype: Any) -> Array:
        return x.astype(dtype)

    def transpose(self, x: Array) -> Array:
        return self.xp.swapaxes(x, -1, -2)

    def conj(self, x: Array) -> Array:
        return self.xp.conj(x) if dtype_name(x.dtype).startswith("complex") else x

    def broadcast(self, x: Array, shape: Sequence[int]) -> Array:
        return self.xp.broadcast_to(x, shape)

    def concat(self, parts: list[Array], axis: int) -> Array:
        return self.xp.concat(parts, axis=axis)

    def to_end(self, x: Array, axes: tuple[int, ...]) -> Array:
        return self.xp.moveaxis(x, axes, tuple(range(-len(axes), 0)))

    def is_finite(self, x: Array) -> Array:
        return self.xp.isfinite(x)

    def lower(self, x: Array, *, strict: bool = False) -> Array:
        return self.xp.tril(x, -int(strict))

    def upper(self, x: Array, *, strict: bool = False) -> Array:
        return self.xp.triu(x, int(strict))
