"""What passes between a fused function and the adapters."""

from typing import Any, NamedTuple, Protocol

import numpy.typing as npt

from lanewise import _core


class Argument(NamedTuple):
    """One item of an array that a fused function is called with."""

    shape: tuple[int, ...]
    #: Of the array that the program gets: bool, int32, int64, or a floating-point type.
    dtype: str
    #: Of the array that the user gave. It differs if the adapter widened that.
    own_dtype: str
    #: It was a Python number, which is passed in the widest type of its kind and widens nothing.
    is_weak: bool = False


class Trace(NamedTuple):
    """A fused function for one list of arguments, and for the present captured values."""

    program: _core.Program
    #: Captured values that the program takes after the user's arguments.
    hidden: tuple[npt.NDArray[Any], ...]
    #: The type in which the user gets each result. The adapter casts those that differ.
    dtypes: tuple[str, ...]
    #: How the results nest.
    structure: Any


class Callee(Protocol):
    """A fused function whose nested arguments are flattened, and whose untraced ones are bound."""

    name: str
    #: For each array, its name in messages and the number of its item's axes.
    names: tuple[str, ...]
    ranks: tuple[int, ...]

    def trace(self, precision: str, arguments: tuple[Argument, ...]) -> Trace:
        """`precision` is the real type of the call: float32, float64 or a half type."""
