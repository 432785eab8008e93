"""The entries that an array shares with its views.

A buffer has real memory, in the layout that NumPy would choose, and each view is a real view of
that. So NumPy itself decides what is a view and what is a copy. A *position* counts entries from
the start of the memory, and the buffer's item holds its entries in that order.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from lanewise import _core
from lanewise._trace import session
from lanewise._trace.promotion import Primitives, Type, constant, convert, convert_constant, weak

Positions: TypeAlias = npt.NDArray[np.intp]
_items: Primitives = _core.items
MOST_AXES = 4


class Shift(NamedTuple):
    """What traced indices add to positions. Both items broadcast to those."""

    offset: _core.Item
    in_range: _core.Item
    place: str

    def then(self, other: "Shift | None") -> "Shift":
        if other is None:
            return self
        in_range = _items.minimum(self.in_range, other.in_range)
        return Shift(_items.add(self.offset, other.offset), in_range, self.place)

    def checked(self, item: _core.Item, in_range: _core.Item) -> _core.Item:
        """Fails the item where an index is out of range, and makes its derivative NaN there."""
        found = _items.require(item, in_range, "has an index out of range", self.place)
        if item.dtype[0] not in "fc":
            return found
        nan = _items.multiply(item, constant(math.nan, item.dtype))
        return _items.where(in_range, found, _items.add(found, nan))


class Buffer:
    """While `item` is None the buffer is a constant, and its memory holds the true values."""

    __slots__ = ("_positions", "item", "memory", "owner", "serial", "session", "type")

    def __init__(
        self, memory: npt.NDArray[Any], type: Type, item: _core.Item | None = None, owner: str = ""
    ) -> None:
        """`item` has the memory's shape. A buffer with an `owner` is read-only."""
        self.memory, self.type, self.owner = memory, type, owner
        self.session, self.serial = session.current(), next(session.SERIALS)
        self._positions: Positions | None = None
        if item is not None and not memory.flags.c_contiguous:
            item = gather(item, positions_in(memory.shape).transpose(self._axes_by_stride()))
        self.item = item

    @property
    def is_frozen(self) -> bool:
        current = session.current()
        return current is not None and self.serial < current.first_writable

    def _axes_by_stride(self) -> list[int]:
        return sorted(range(self.memory.ndim), key=lambda axis: -self.memory.strides[axis])

    @property
    def value_type(self) -> Type:
        """A constant widens nothing, whatever type it will have once it is written."""
        if self.item is None and self.type.is_floating and self.type.strength:
            return weak(self.memory.dtype)
        return self.type

    def entries(self, type: Type) -> _core.Item:
        if self.item is not None:
            return convert(self.item, self.type, type)
        values = self.memory.transpose(self._axes_by_stride())
        values = values if values.ndim <= MOST_AXES else values.ravel()
        return convert_constant(values, self.value_type, type)

    def positions(self, view: npt.NDArray[Any]) -> Positions:
        """Of each entry of a view, in the view's own layout."""
        if self._positions is None:
            self._positions = np.arange(self.memory.size)
        if not view.size:
            return np.empty(view.shape, np.intp)
        entry, step = self.memory.itemsize, self._positions.itemsize
        strides = [stride // entry * step for stride in view.strides]
        start = self._bytes_before(view) // entry * step
        return np.ndarray(view.shape, self._positions.dtype, self._positions, start, strides)

    def _bytes_before(self, view: npt.NDArray[Any]) -> int:
        if view is self.memory:
            return 0
        return int(view.__array_interface__["data"][0] - self.memory.__array_interface__["data"][0])

    def part(self, view: npt.NDArray[Any]) -> int | None:
        """0 for a view of real parts, 1 for one of imaginary parts, and None for any other."""
        if view.itemsize == self.memory.itemsize:
            return None
        return int(self._bytes_before(view) % self.memory.itemsize != 0)

    def read(self, positions: Positions, shift: Shift | None, part: int | None) -> _core.Item:
        item = self.entries(self.value_type)
        if part is not None:
            item = (_items.real, _items.imag)[part](item)
        if shift is None:
            return gather(item, positions)
        found = _items.take(item, _items.add(constant(positions), shift.offset))
        return shift.checked(found, shift.in_range)

    def write(
        self,
        positions: Positions,
        shift: Shift | None,
        part: int | None,
        values: _core.Item,
        type: Type,
    ) -> None:
        """`values` has the shape of `positions`, and `type` is the buffer's from now on."""
        item = self.entries(type)
        parts = [item] if part is None else [_items.real(item), _items.imag(item)]
        old = parts[part or 0]
        if shift is None:
            parts[part or 0] = _scatter(old, positions, values)
        else:
            parts[part or 0] = _scatter_shifted(old, positions, shift, values)
        if self.item is None and type.is_floating:
            self.memory.fill(math.nan)  # for a library that kept a view of the constant
        self.item = parts[0] if part is None else _items.complex(*parts)
        self.type = type


def check_axes(shape: tuple[int, ...]) -> None:
    if len(shape) > MOST_AXES:
        raise ValueError(
            f"a value in a fused function may have at most {MOST_AXES} axes, got shape {shape}; "
            "merge some with reshape, and pass a batch as an argument"
        )


def positions_in(shape: tuple[int, ...]) -> Positions:
    """Row-major."""
    return np.arange(math.prod(shape)).reshape(shape)


def reshaped(item: _core.Item, shape: tuple[int, ...]) -> _core.Item:
    return item if item.shape == shape else _items.reshape(item, shape)


def broadcast(item: _core.Item, shape: tuple[int, ...]) -> _core.Item:
    return item if item.shape == shape else _items.broadcast_to(item, shape)


def _as_window(positions: Positions) -> tuple[int, list[int]] | None:
    """The start and the strides, if the positions are evenly spaced along every axis."""
    if not positions.size:
        return 0, [0] * positions.ndim
    start, strides = positions.item(0), []
    for axis, length in enumerate(positions.shape):
        lines = positions.swapaxes(0, axis)
        strides.append(lines.item(lines.size // length) - start if length > 1 else 0)
        if (lines[1:] - lines[:-1] != strides[-1]).any():
            return None
    return start, strides


def gather(item: _core.Item, positions: Positions) -> _core.Item:
    check_axes(positions.shape)
    window = _as_window(positions)
    if window is None:
        return _items.take(item, constant(positions))
    return _items.window(item, window[0], positions.shape, window[1])


def _scatter(item: _core.Item, positions: Positions, values: _core.Item) -> _core.Item:
    """The item with `values` at `positions`. Of two for one position, the last wins."""
    size = math.prod(item.shape)
    sources = np.arange(size)
    sources[positions.ravel()] = size + np.arange(positions.size)
    written = np.count_nonzero(sources >= size)
    if not written:
        return item
    if written == size:
        return gather(values, sources.reshape(item.shape) - size)
    window = _as_window(positions)
    if window is not None and written == positions.size:
        return _items.update(item, values, *window)
    return gather(_joined(item, values), sources.reshape(item.shape))


def _scatter_shifted(
    item: _core.Item, positions: Positions, shift: Shift, values: _core.Item
) -> _core.Item:
    if not positions.size:
        return item
    size, count = math.prod(item.shape), positions.size
    targets = reshaped(_items.add(constant(positions), shift.offset), (count, 1))
    kept = constant(np.arange(size))
    # Each entry comes from the last value that is aimed at it, or else from the old item.
    candidates = _items.where(
        _items.equal(targets, kept), constant(size + np.arange(count)[:, None]), kept
    )
    found = _items.take(_joined(item, values), reshaped(_items.max(candidates, 0), item.shape))
    return shift.checked(found, _items.min(shift.in_range, None))


def _joined(*items: _core.Item) -> _core.Item:
    return _items.concatenate([reshaped(x, (math.prod(x.shape),)) for x in items], 0)
