"""The types of traced values: how they promote, and how an item converts between them."""

import enum
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np
import numpy.typing as npt

from lanewise import _core
from lanewise._trace import session


class Primitives(Protocol):
    """Those of `_core.items` that give one item."""

    def __getattr__(self, name: str) -> Callable[..., _core.Item]: ...


_items: Primitives = _core.items


class Strength(enum.IntEnum):
    """Where a type comes from, which decides what it does to the types that it meets."""

    #: A Python number. It takes the type of what it meets.
    PYTHON = 0
    #: Made of integers, numbers and constants alone. It is double, but widens nothing.
    WEAK = 1
    #: It depends on a floating-point argument, and has at least the call's precision.
    STRONG = 2
    #: The user named it, and gets exactly that.
    EXPLICIT = 3


class Type(NamedTuple):
    #: The type that NumPy would have, but never wider than the storage.
    name: str
    #: The type of the item: bool, int64, or a floating-point type of 32 or 64 bits.
    storage: str
    strength: Strength = Strength.WEAK

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("float32" if self.name == "bfloat16" else self.name)

    @property
    def kind(self) -> str:
        return self.dtype.kind

    @property
    def is_floating(self) -> bool:
        return self.storage[0] in "fc"

    @property
    def is_double(self) -> bool:
        return self.storage in ("float64", "complex128")

    @property
    def real(self) -> "Type":
        name, storage = (_REAL.get(each, each) for each in (self.name, self.storage))
        return Type(name, storage, self.strength)

    @property
    def complex(self) -> "Type":
        return Type(_complex(self.name), _complex(self.storage), self.strength)

    @property
    def of_array(self) -> "Type":
        """A Python number that is put in an array is no longer one."""
        return self._replace(strength=max(self.strength, Strength.WEAK))

    @property
    def precision(self) -> str:
        """The real type whose eps bounds the accuracy of the values."""
        return self.real.name


BOOL, INT32, INT64 = Type("bool", "bool"), Type("int32", "int64"), Type("int64", "int64")
_REAL = {"complex64": "float32", "complex128": "float64"}
_WIDEST = {"b": "bool", "i": "int64", "u": "int64", "f": "float64", "c": "complex128"}
# `dtype.name` takes microseconds.
_NAMES = {np.dtype(code): np.dtype(code).name for code in "?bhilqBHILQefdFD"}


def _complex(name: str) -> str:
    return "complex128" if name in ("float64", "complex128") else "complex64"


def is_supported(dtype: np.dtype[Any]) -> bool:
    return dtype in _NAMES


def weak(dtype: np.dtype[Any]) -> Type:
    """The type of a constant."""
    if not is_supported(dtype):
        loop = ", and np.array([f(e) for e in x]) for np.vectorize(f)(x)" * dtype.hasobject
        session.refuse(
            f"compute in {dtype}", f"use a boolean, integer or floating-point type{loop}"
        )
    return Type(_NAMES[dtype], _WIDEST[dtype.kind])


def explicit(dtype: npt.DTypeLike) -> Type:
    """The type that `astype` or ``dtype=`` asks for."""
    type = weak(np.dtype(dtype))
    if not type.is_floating:
        return type
    return Type(type.name, "float32" if type.name == "float16" else type.name, Strength.EXPLICIT)


def _floating(dtype: np.dtype[Any], is_double: bool, strength: Strength) -> Type:
    if dtype.kind == "c":
        storage = "complex128" if is_double else "complex64"
    else:
        storage = "float64" if is_double else "float32"
    name = _NAMES[dtype] if dtype.itemsize < np.dtype(storage).itemsize else storage
    return Type(name, storage, strength)


def promoted(types: Iterable[Type], dtype: np.dtype[Any]) -> Type:
    """The type of a result, given its operands' types and the dtype that NumPy gives it."""
    if dtype.kind not in "fc":
        return weak(dtype)
    strong = [x for x in types if x.is_floating and x.strength >= Strength.STRONG]
    if not strong:
        return _floating(np.dtype(_WIDEST[dtype.kind]), True, Strength.WEAK)
    type = _floating(dtype, any(x.is_double for x in strong), max(x.strength for x in strong))
    if type.name == "float32" and all(x.name == "bfloat16" for x in strong):
        return type._replace(name="bfloat16")
    return type


def after_write(array: Type, dtype: np.dtype[Any], value: Type) -> Type:
    """The type of an array made as `dtype`, once `value` is written into it.

    ``np.zeros(3)`` thus takes the call's precision, or more to hold an explicit double.
    """
    is_fixed = array.strength == Strength.EXPLICIT or not array.is_floating
    if is_fixed or not value.is_floating or value.strength < Strength.STRONG:
        return array
    if value.is_double and value.strength == Strength.EXPLICIT and dtype.char in "dD":
        return explicit(dtype)
    if array.strength == Strength.STRONG:
        return array
    return _floating(dtype, active_session().real == "float64", Strength.STRONG)


def active_session() -> session.Session:
    found = session.current()
    if found is None:
        raise ValueError(
            "a traced value cannot be used outside the call of the fused function that made it; "
            "return it"
        )
    return found


def constant(value: npt.ArrayLike, storage: str = "int64") -> _core.Item:
    array = np.asarray(value)
    widest = "bool" if storage == "bool" else _WIDEST[storage[0]]
    if array.dtype.kind == "c" and storage[0] in "if":
        array = array.real
    item = active_session().constant(array.astype(widest))
    return item if storage == widest else _items.astype(item, storage)


def convert_constant(array: npt.NDArray[Any], source: Type, target: Type) -> _core.Item:
    if target.kind in "iu" and source.name != target.name:
        array = array.real.astype(target.dtype)
    item = constant(array, target.storage)
    return _rounded_number(item, source, target)


def convert(item: _core.Item, source: Type, target: Type) -> _core.Item:
    """As NumPy casts, except that nothing is rounded to a half type."""
    if source == target:
        return item
    if target.kind in "iu":
        return _to_integer(item, source, target)
    if source.name == "uint64" and target.is_floating:
        # Halve, and keep the lowest bit so that the rounding is that of the whole number.
        one = constant(1)
        half = _items.bitwise_and(_items.right_shift(item, one), constant(2**63 - 1))
        half = _items.bitwise_or(half, _items.bitwise_and(item, one))
        small, large = (_items.astype(x, target.real.storage) for x in (item, half))
        item = _items.where(_items.less(item, constant(0)), _items.add(large, large), small)
    if item.dtype != target.storage:
        item = _items.astype(item, target.storage)
    return _rounded_number(item, source, target)


def _rounded_number(item: _core.Item, source: Type, target: Type) -> _core.Item:
    """``x == 0.1`` must hold for a float32 tenth, even if the call has widened it."""
    if source.strength == Strength.PYTHON and target.is_double and target.precision == "float32":
        return _items.astype(_items.astype(item, target.name), target.storage)
    return item


def _to_integer(item: _core.Item, source: Type, target: Type) -> _core.Item:
    if source.is_floating and target.name == "uint64":
        real = _items.astype(item, source.real.storage)
        is_small = _items.less(real, constant(2.0**63, real.dtype))
        item = _items.where(is_small, real, _items.subtract(real, constant(2.0**64, real.dtype)))
    if item.dtype != "int64":
        item = _items.astype(item, "int64")
    if np.can_cast(source.dtype, target.dtype):
        return item
    found = wrapped(item, target)
    if source.strength != Strength.PYTHON:
        return found
    fits = _items.equal(found, item) if target.name != "uint64" else _is_natural(item)
    cause = f"has a Python integer that does not fit {target.name}"
    return _items.require(found, fits, cause, session.users_line())


def _is_natural(item: _core.Item) -> _core.Item:
    return _items.less_equal(constant(0), item)


def wrapped(item: _core.Item, type: Type) -> _core.Item:
    """An int64 item modulo the range of a narrower integer type. Others pass through."""
    if type.storage != "int64" or type.dtype.itemsize == 8:
        return item
    bits = 8 * type.dtype.itemsize
    if type.kind == "u":
        return _items.bitwise_and(item, constant(2**bits - 1))
    spare = constant(64 - bits)
    return _items.right_shift(_items.left_shift(item, spare), spare)
