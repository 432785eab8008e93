"""Reading and writing by index. NumPy applies the constant part of each key to positions."""

import operator
from typing import Any

import numpy as np

from lanewise import _core
from lanewise._masks import require_unmasked
from lanewise._trace import session
from lanewise._trace.array import Traced, implements, plain, rehearse, traced, varies
from lanewise._trace.buffer import Shift, gather, positions_in
from lanewise._trace.promotion import INT64, constant
from lanewise._trace.selection import Selection, refuse_selection

_items = _core.items


def _keys(key: Any) -> tuple[Any, ...]:
    """Each is plain, or else traced and no constant."""
    keys = key if isinstance(key, tuple) else (key,)
    for each in keys:
        require_unmasked("fuse", "an index", each)
    return tuple(traced(x) if varies(x) else plain(x) for x in keys)


def _is_mask(key: Any) -> bool:
    return type(key) is Traced and key.dtype.kind == "b"


def _first_axes(keys: tuple[Any, ...], ndim: int) -> list[int]:
    """The axis at which each key starts."""
    counts = []
    for key in keys:
        array = np.asarray(plain(key))
        counts.append(0 if key is None or key is ... else array.ndim if array.dtype == bool else 1)
    counts = [ndim - sum(counts) if x is ... else n for x, n in zip(keys, counts, strict=True)]
    return [sum(counts[:i]) for i in range(len(keys))]


def _shift(x: Traced, keys: tuple[Any, ...]) -> Shift | None:
    """What the traced keys add to the positions that they would give if they were zero."""
    shift = None
    if not varies(keys):
        return shift
    zeros = plain(keys)
    x.array[zeros]  # which raises if the keys do not fit
    for i, (key, axis) in enumerate(zip(keys, _first_axes(keys, x.ndim), strict=True)):
        if type(key) is not Traced:
            continue
        index, zero, length = key.as_item(INT64), constant(0), constant(x.shape[axis])
        if key.ndim:
            # Which entry of the key each entry of the result uses: index an array that counts
            # along this axis.
            counter = np.arange(key.size).reshape(-1, *[1] * (x.ndim - axis - 1))
            counter = np.broadcast_to(counter, (*x.shape[:axis], key.size, *x.shape[axis + 1 :]))
            index = gather(index, counter[(*zeros[:i], positions_in(key.shape), *zeros[i + 1 :])])
        index = _items.where(_items.less(index, zero), _items.add(index, length), index)
        in_range = _items.minimum(_items.less_equal(zero, index), _items.less(index, length))
        offset = _items.where(in_range, index, zero)
        stride = x.array.strides[axis] // x.buffer.memory.itemsize
        offset = offset if stride == 1 else _items.multiply(offset, constant(stride))
        shift = Shift(offset, in_range, session.users_line()).then(shift)
    return shift


def _selection(x: Traced, keys: tuple[Any, ...]) -> Selection:
    """Its values are a view of `x`. The keys beside the mask must be basic ones."""
    at = next(i for i, key in enumerate(keys) if _is_mask(key))
    mask, before, after = keys[at], keys[:at], keys[at + 1 :]
    if any(_is_mask(key) or np.ndim(key) or isinstance(key, bool) for key in (*before, *after)):
        refuse_selection()
    # NumPy moves the selected axis to the front if a slice parts the mask from an integer.
    advanced = [i for i, key in enumerate(keys) if hasattr(key, "__index__")]
    if advanced[-1] - advanced[0] >= len(advanced):
        refuse_selection()
    x.array[plain(keys)]  # which raises if the keys do not fit
    rest = () if any(key is ... for key in keys) else (...,)
    values = x[(*before, *[slice(None)] * mask.ndim, *after, *rest)]
    dropped = sum(hasattr(key, "__index__") for key in after) - sum(key is None for key in after)
    trailing = x.ndim - _first_axes(keys, x.ndim)[at] - mask.ndim - dropped
    return Selection(values, mask.copy(), trailing)


@implements(operator.getitem)
def _getitem(x: Traced, key: Any) -> Any:
    keys = _keys(key)
    if any(map(_is_mask, keys)):
        selection = _selection(x, keys)
        selection.values = selection.values.copy()
        return selection
    if x.is_constant and x.buffer.owner and varies(keys):
        x = x.read_only(x.buffer.owner)  # whose memory has no gaps
    zeros = plain(keys)
    return x.rearranged(lambda array: array[zeros], _shift(x, keys))


@implements(operator.setitem)
def _setitem(x: Traced, key: Any, value: Any) -> None:
    keys = _keys(key)
    is_constant = not (varies((x, keys, value)) or isinstance(value, Selection))
    x.check_writable(is_constant)
    if is_constant:
        x.array[keys] = plain(value)
    elif any(map(_is_mask, keys)):
        selection = _selection(x, keys)
        _copyto(selection.values, selection.aligned(value), "unsafe", selection.where)
    else:
        zeros, source = plain(keys), traced(value)
        rehearse(operator.setitem, np.empty(x.shape, x.dtype), zeros, source)
        x.store(np.asarray(x.buffer.positions(x.array)[zeros]), _shift(x, keys), source)


@implements(np.copyto)
def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    target, source = traced(dst), traced(src)
    target.check_writable()
    rehearse(np.copyto, np.empty(target.shape, target.dtype), source, casting, where)
    if where is not True:
        staged = np.copy(target)
        staged[...] = source
        source = traced(np.where(where, staged, target))
    target[...] = source


@implements(np.putmask)
def _putmask(a: Any, /, mask: Any, values: Any) -> None:
    shape = np.shape(a)
    where = traced(mask).reshape(shape) != 0
    _copyto(a, np.resize(traced(values), shape), "unsafe", where)


def _indices(indices: Any, length: int, mode: str) -> Any:
    index = traced(indices)
    if index.dtype.kind == "b" or not index.size:
        index = index.astype(np.intp)
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', got {mode!r}")
    if mode == "raise" or index.dtype.kind not in "iu":
        return index
    index = index.astype(np.intp)
    return index % length if mode == "wrap" else np.clip(index, 0, length - 1)


@implements(np.take)
def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    x, axis = (traced(a).ravel(), 0) if axis is None else (traced(a), axis)
    before = (slice(None),) * range(x.ndim)[axis]
    found = traced(x)[(*before, _indices(indices, x.shape[axis], mode))].copy()
    if out is None:
        return found
    _copyto(out, found)
    return out


@implements(np.put)
def _put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    x, values = traced(a), traced(v)
    x = x if x.ndim else x[None]
    index, keys = np.ravel(_indices(ind, x.size, mode)), []
    # The first axis keeps the quotient, so an index that is out of range stays so.
    for length in reversed(x.shape[1:]):
        index, remainder = divmod(index, length)
        keys.append(remainder)
    if values.size:
        x[(index, *reversed(keys))] = np.resize(values, index.size)


def _along(x: Traced, indices: Any, axis: int) -> tuple[Any, ...]:
    keys: list[Any] = [*np.indices(x.shape, sparse=True)]
    keys[axis] = traced(indices)
    if keys[axis].ndim != x.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    if keys[axis].dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    return tuple(keys)


@implements(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    x = traced(arr if axis is not None else np.ravel(arr))
    return x[_along(x, indices, axis or 0)]


@implements(np.put_along_axis)
def _put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    x = traced(arr)
    if axis is None:
        x.flat[indices] = values
    else:
        x[_along(x, indices, axis)] = values


@implements(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    diagonal = np.zeros(np.shape(a), bool)
    np.fill_diagonal(diagonal, True, wrap)
    _put(a, np.flatnonzero(diagonal), val)
