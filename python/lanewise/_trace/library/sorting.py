"""Sorting, by a network: its comparisons do not depend on the data."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from lanewise._trace.array import implements, plain, varies
from lanewise._trace.library.support import as_array, axis_of, fixed
from lanewise._types import Array


def _stages(n: int) -> Iterator[list[int]]:
    """Batcher's merge exchange. A stage gives each place its partner, which may be itself."""
    powers = [1 << k for k in reversed(range(max(n - 1, 0).bit_length()))]
    for p in powers:
        for distance, bit in [(p, 0), *((q - p, p) for q in powers if q > p)]:
            partners = list(range(n))
            for i in range(n - distance):
                if i & p == bit:
                    partners[i], partners[i + distance] = i + distance, i
            yield partners


def precedes(x: Array, y: Array) -> Array:
    """The strict order of NumPy's sorts, in which NaN comes last."""
    if "c" in (x.dtype.kind, y.dtype.kind):
        return _precedes_by_keys(_keys(x + 0j), _keys(y + 0j))
    return np.where(y <= x, False, x == x) if "f" in (x.dtype.kind, y.dtype.kind) else x < y


def _keys(x: Array) -> list[Array]:
    return [np.isnan(x.real), np.isnan(x.imag), x.real, x.imag]


def _precedes_by_keys(xs: Sequence[Array], ys: Sequence[Array]) -> Array:
    """Lexicographically, from the first key."""
    found = precedes(xs[-1], ys[-1])
    for x, y in zip(xs[-2::-1], ys[-2::-1], strict=True):
        found = precedes(x, y) | (found & ~precedes(y, x))
    return found


def _sorted(keys: Sequence[Array], axis: int) -> list[Array]:
    """Every key, in the order that they give together."""
    n = keys[0].shape[axis_of(axis, keys[0].ndim)]
    keys = [x.copy() for x in keys]
    for partners in _stages(n):
        first, second = ([*map(end, range(n), partners)] for end in (min, max))
        lefts, rights = ([np.take(x, places, axis) for x in keys] for places in (first, second))
        swaps = _precedes_by_keys(rights, lefts)
        keys = [np.where(swaps, np.take(x, partners, axis), x) for x in keys]
    return list(keys)


def _reflected(a: Array, descending: Any) -> Array:
    """If descending, reverses how values compare, with NaN still last. It is its own inverse."""
    return a if not descending else -a if a.dtype.kind in "fc" else ~a


@implements(np.sort)
def sort(
    a: Array,
    axis: int | None = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: Any = None,
) -> Array:
    np.sort(plain(a), axis, kind, order)  # which checks the arguments
    (found,) = _sorted([_reflected(a.reshape(-1) if axis is None else a, descending)], axis or 0)
    return _reflected(found, descending)


@implements(np.lexsort)
def lexsort(keys: Any, axis: int = -1) -> Array:
    """The place is the last key, which makes the sort stable."""
    keys = [as_array(x) for x in keys]
    shape = np.lexsort(plain(keys), axis).shape
    places = np.indices(shape)[axis]
    return _sorted([*reversed(keys), as_array(places)], axis)[-1]


@implements(np.argsort)
def argsort(
    a: Array,
    axis: int | None = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: Any = None,
) -> Array:
    np.argsort(plain(a), axis, kind, order)
    key = a.reshape(-1) if axis is None or not a.ndim else a
    return lexsort([_reflected(key, descending)], axis or 0)


def _partition(by_sorting: Callable[..., Array]) -> Callable[..., Array]:
    """A sorted array is partitioned at every place."""

    def partition(
        a: Array,
        kth: Any,
        axis: int | None = -1,
        kind: Any = "introselect",
        order: Any = None,
        descending: Any = None,
    ) -> Array:
        np.partition(plain(a), 0 if varies(kth) else plain(kth), axis, kind, order)
        return by_sorting(as_array(a), axis, descending=descending)

    return partition


implements(np.partition)(_partition(sort))
implements(np.argpartition)(_partition(argsort))


@implements(getattr(np, "top_k", None))
def top_k(
    a: Array, k: int, /, *, axis: int | None = -1, mode: str = "largest", sorted: bool = True
) -> tuple[Array, Array]:
    k = fixed(k, "the count of top_k")
    vars(np)["top_k"](plain(a), k, axis=axis, mode=mode)
    places = np.take(argsort(a, axis, descending=mode == "largest"), np.arange(k), axis)
    return np.take_along_axis(a, places, axis), places


@implements(np.sort_complex)
def sort_complex(a: Array) -> Array:
    return sort(a) + 0j
