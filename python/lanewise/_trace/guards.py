"""Guards: a straight-line program that reads captured values again, and compares them."""

import enum
import struct
from collections.abc import Callable
from fractions import Fraction
from types import CodeType, MethodType, ModuleType, NoneType
from typing import Any, NamedTuple

import numpy as np

from lanewise import _core
from lanewise._trace.purity import is_pure

Read = Callable[[Any], Any]

_EXACT = frozenset((NoneType, bool, int, str, bytes, Fraction, type(...), type(NotImplemented)))
_NOT_KEPT = object()


class Missing:
    """What a read gives for a name that is not bound."""


def is_atom(value: Any) -> bool:
    """Whether it is immutable, and refers to nothing else."""
    kind = type(value)
    return (
        kind in _EXACT
        or kind in (float, complex, range)
        or (issubclass(kind, (np.number, np.bool_, np.str_)) and kind.__module__ == "numpy")
    )


def fingerprint(value: Any) -> Any:
    """Type and bits of what is immutable, so 1 is not 1.0 nor 0.0 -0.0. Else just the type."""
    kind = type(value)
    if kind in _EXACT:
        return kind, value
    if kind is float or kind is complex:
        return kind, struct.pack("dd", value.real, value.imag)
    if kind is range:
        return kind, value.start, value.stop, value.step
    if issubclass(kind, tuple):
        return kind, *map(fingerprint, tuple.__iter__(value))
    return (kind, value.tobytes()) if is_atom(value) else kind


def contents(array: Any) -> tuple[Any, ...]:
    return type(array), array.shape, array.strides, array.dtype, array.tobytes()


class _Step(NamedTuple):
    """Appends ``read(values[source])``, which must be `kept`, or have the expected mark."""

    source: int
    read: Read
    kept: Any
    mark: Read
    expected: Any
    #: For a mutable value, the first position that has the same object.
    alias: int | None = None


class Guards:
    """Compares by structure, and refers to no instance or container, so it keeps none alive."""

    def __init__(self) -> None:
        self._steps: list[_Step] = []
        #: By identity, the first position of each value.
        self._first: dict[int, int] = {}

    def add(self, values: list[Any], source: int, read: Read) -> int:
        """Appends to `values`, and returns the first position that is sure to hold that value."""
        value, position = read(values[source]), len(values)
        values.append(value)
        kind = type(value)
        if is_atom(value):
            self._steps.append(_Step(source, read, value, fingerprint, fingerprint(value)))
        elif issubclass(kind, (type, ModuleType, CodeType, enum.Enum)) or is_pure(value):
            self._steps.append(_Step(source, read, value, id, id(value)))
            return self._first.setdefault(id(value), position)
        elif kind is tuple or kind is MethodType:  # which are made anew at each read
            self._steps.append(_Step(source, read, _NOT_KEPT, type, kind))
        else:
            first = self._first.setdefault(id(value), position)
            self._steps.append(_Step(source, read, _NOT_KEPT, type, kind, first))
            return first
        return position

    def tighten(self, values: list[Any], position: int, mark: Read) -> Any:
        """Compares a value by `mark`, which must cover its type. Returns the present mark."""
        expected = mark(values[position])
        step = self._steps[position - 1]
        self._steps[position - 1] = step._replace(mark=mark, expected=expected)
        return expected

    def hold(self, roots: Any) -> bool:
        try:
            return _core.guards_hold(self._steps, roots)
        except (AttributeError, LookupError, TypeError, RuntimeError):  # it has another structure
            return False
