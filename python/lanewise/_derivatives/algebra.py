"""The few differentiable array functions in which a framework replays a record."""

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
