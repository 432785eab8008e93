"""What a fused function's arguments are while it is traced: items that act as NumPy's arrays do."""

import math
import operator
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from lanewise import _core
from lanewise._adapters.convert import plain_flags, unwrapped
from lanewise._adapters.numpy import numeric
from lanewise._dispatch import framework_of
from lanewise._masks import require_unmasked
from lanewise._types import Array, Arrays, Flags

_LIBRARIES = ("lanewise", "numpy", "torch", "jax", "paddle", "cupy", "functools")
_IN_PLACE = (
    "build a new value, with np.where, np.stack or np.concatenate, and write x = x + y for x += y"
)


def is_users(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES


def _users_line() -> str:
    frame: FrameType | None = sys._getframe()
    while frame is not None and not is_users(frame):
        frame = frame.f_back
    return "" if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _refuse(what: str, instead: str) -> NoReturn:
    raise TypeError(f"a fused function cannot {what}; {instead}")


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(self, *args, **kwargs)


class Traced(NDArrayOperatorsMixin):
    """One item of a batch. It has a shape and a type, and no value."""

    __slots__ = ("is_truth", "item")
    #: What stands in for each of NumPy's ufuncs, by name, and for each of its functions.
    ufuncs: ClassVar[dict[str, Callable[..., Any]]] = {}
    functions: ClassVar[dict[Any, Callable[..., Any]]] = {}

    def __init__(self, item: _core.Item, is_truth: bool = False) -> None:
        self.item, self.is_truth = item, is_truth

    def like(self, item: _core.Item) -> "Traced":
        """Other entries of the same kind."""
        return Traced(item, self.is_truth)

    def __repr__(self) -> str:
        return f"Traced({self.dtype}{list(self.shape)})"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.item.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(bool if self.is_truth else self.item.dtype)

    @property
    def T(self) -> "Traced":
        return self.like(_core.items.transpose(self.item))

    @property
    def mT(self) -> "Traced":
        if self.ndim < 2:
            raise ValueError(f"mT: it takes a matrix, got shape {self.shape}")
        return self.T

    @property
    def real(self) -> "Traced":
        return self.like(_core.items.real(self.item))

    @property
    def imag(self) -> "Traced":
        return Traced(_core.items.imag(self.item))

    def reshape(self, *shape: Any) -> "Traced":
        lengths = shape[0] if len(shape) == 1 and not hasattr(shape[0], "__index__") else shape
        return self.like(self.item.reshaped([*map(operator.index, lengths)]))

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, (axes[0] if len(axes) == 1 else axes) or None)

    def astype(self, dtype: Any) -> "Traced":
        """It can change the kind, but the precision is the call's."""
        kind = np.dtype(dtype).kind
        if kind not in "bfc":
            _refuse(f"convert to {np.dtype(dtype)}", "use np.trunc or np.rint")
        return traced(self != 0 if kind == "b" else self + 0j if kind == "c" else self.real + 0)

    conj = conjugate = _method(np.conjugate)
    sum, prod, mean = _method(np.sum), _method(np.prod), _method(np.mean)
    max, min, any, all = _method(np.max), _method(np.min), _method(np.any), _method(np.all)
    diagonal, trace, dot, clip = (
        _method(np.diagonal),
        _method(np.trace),
        _method(np.dot),
        _method(np.clip),
    )
    squeeze, swapaxes, copy = _method(np.squeeze), _method(np.swapaxes), _method(np.copy)
    ravel = flatten = _method(np.ravel)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an item with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Traced"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> "Traced":
        keys = _one_key_each(index, self.shape)
        item, axis, shape = self.item, 0, []
        for key in keys:
            if key is None:
                shape.append(1)
                continue
            positions = range(item.shape[axis])
            if isinstance(key, slice):
                kept = positions[key]
                item = item.sliced(axis, kept.start if kept else 0, len(kept), kept.step)
            elif isinstance(key, list):
                parts = [item.sliced(axis, _position(i, positions), 1, 1) for i in key]
                item = _core.items.concatenate(parts, axis) if parts else item.sliced(axis, 0, 0, 1)
            else:
                item = item.at(axis, _position(key, positions))
                continue
            shape.append(item.shape[axis])
            axis += 1
        return self.like(item.reshaped(shape) if len(shape) > axis else item)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if "out" in options:
            _refuse("write into an array", _IN_PLACE)
        if method != "__call__" or options or ufunc.__name__ not in self.ufuncs:
            spelled = f"{ufunc.__name__}.{method}".removesuffix(".__call__") + "".join(
                f" with {key}=" for key in options
            )
            _refuse(
                f"use the ufunc {spelled}", f"write it with these: {', '.join(sorted(self.ufuncs))}"
            )
        return self.ufuncs[ufunc.__name__](*operands)

    def __array_function__(self, function: Any, _types: Any, args: Any, kwargs: Any) -> Any:
        name = function.__name__
        if function not in self.functions and hasattr(sys.modules["lanewise"], name):
            _refuse(f"use NumPy's {name}", f"write lanewise.{name}")
        if function not in self.functions:
            known = ", ".join(sorted({each.__name__ for each in self.functions}))
            _refuse(
                f"use NumPy's {name}",
                f"write it with arithmetic, lanewise's functions and these: {known}",
            )
        try:
            return self.functions[function](*args, **kwargs)
        except TypeError as error:
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
        _refuse(f"give NumPy's {name} these arguments", "leave out those that are optional")

    # A name is bound anew, as for a number. No other view of the item changes.
    __iadd__, __isub__ = _method(operator.add), _method(operator.sub)
    __imul__, __itruediv__ = _method(operator.mul), _method(operator.truediv)
    __ipow__, __imatmul__, __imod__ = (
        _method(operator.pow),
        _method(operator.matmul),
        _method(operator.mod),
    )
    __iand__, __ior__, __ixor__ = (
        _method(operator.and_),
        _method(operator.or_),
        _method(operator.xor),
    )

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        _refuse("assign into an item", _IN_PLACE)

    def __bool__(self) -> NoReturn:  # noqa: PLE0304
        _refuse(
            "branch on a traced value, which differs from item to item",
            "write np.where(condition, a, b), np.maximum or np.minimum, and & or | for and or or",
        )

    def __float__(self) -> NoReturn:
        _refuse(
            "turn a traced value into a Python number, or store one in an array",
            "use NumPy's functions and not math's, and np.stack to build an array",
        )

    __int__ = __complex__ = __float__

    def __index__(self) -> NoReturn:  # noqa: PLE0305
        _refuse("index or count by a traced value", "use a constant, or choose with np.where")

    def __array__(self, *_args: Any, **_kwargs: Any) -> NoReturn:
        _refuse(
            "put a traced value in a NumPy array",
            "write np.stack for np.array or np.asarray, and fill a masked array first",
        )

    def __jax_array__(self) -> NoReturn:
        _refuse(
            "use JAX's functions or arrays",
            "use NumPy's functions, and pass an array as an argument",
        )

    @classmethod
    def __torch_function__(cls, *_args: Any, **_kwargs: Any) -> NoReturn:
        raise ValueError(  # since PyTorch's operators would swallow a TypeError
            "a fused function cannot use PyTorch's functions or tensors; use NumPy's functions, "
            "and pass a tensor as an argument"
        )


def _position(index: Any, positions: range) -> int:
    position = operator.index(index)
    if not -len(positions) <= position < len(positions):
        raise IndexError(
            f"index {position} is out of bounds for an axis of length {len(positions)}"
        )
    return positions[position]


def _one_key_each(index: Any, shape: tuple[int, ...]) -> list[Any]:
    """An integer, slice or list for each axis, among None for the new ones."""
    keys = []
    for key in index if isinstance(index, tuple) else (index,):
        if isinstance(key, Traced):
            key.__index__()
        if isinstance(key, (list, tuple, range, np.ndarray, bool, np.bool_)):
            require_unmasked("fuse", "an index", key)
            array = np.asarray(key)
            if array.ndim > 1 or (array.size and array.dtype.kind not in "iu"):
                _refuse(
                    "index by a mask or by a matrix", "use integers, slices or one list of integers"
                )
            key = array.tolist()
        keys.append(key)
    lists = sum(isinstance(key, list) for key in keys)
    if lists > 1 or (lists and None in keys):
        _refuse("index by two lists at once, or by a list and None", "take one axis at a time")
    free = len(shape) - sum(key is not None and key is not ... for key in keys)
    if free < 0 or keys.count(...) > 1:
        raise IndexError(f"too many indices for an item of shape {shape}")
    at = keys.index(...) if ... in keys else len(keys)
    return [*keys[:at], *[slice(None)] * free, *keys[at + 1 :]]


def _holds_traced(value: Any) -> bool:
    return isinstance(value, Traced) or (
        isinstance(value, (list, tuple)) and any(map(_holds_traced, value))
    )


def traced(value: Any) -> Traced:
    """Anything but a traced value, or a list of them, is a constant, and is read now."""
    if isinstance(value, Traced):
        return value
    if type(value) in (int, float):
        return Traced(_core.constant(float(value)))
    if _holds_traced(value):
        parts = [traced(x) for x in value]
        return Traced(_core.items.stack([x.item for x in parts], 0), all(x.is_truth for x in parts))
    if framework := framework_of(value):
        _refuse(
            f"close over an array of {framework}",
            "pass it as an argument, or make it a NumPy array",
        )
    array = np.asarray(numeric("fuse", "a constant", value))
    wide = np.array(array, np.complex128 if array.dtype.kind == "c" else np.float64)
    return Traced(_core.constant(wide), array.dtype.kind == "b")


def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    """The adapter for lanewise's own functions."""
    if out is not None:
        _refuse(f"give {name} an out", "use its result")
    if return_info:
        _refuse(f"ask {name} for info", "pass return_info to the fused function itself")
    items = [None if x is None else traced(x).item for x in operands]
    found = _core.call_on_items(name, items, plain_flags(name, flags), _users_line())
    return unwrapped(tuple(map(Traced, found)))
