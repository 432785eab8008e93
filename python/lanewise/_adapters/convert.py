"""Brings a call's operands to one framework, device and type."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise._adapters.arguments import argument_type, number_type, traced_for
from lanewise._declarations import OPERATIONS
from lanewise._masks import require_unmasked
from lanewise._operands import FLOATING, SCALARS, distinct, numeric
from lanewise._traces import Callee, Trace
from lanewise._types import Array, Arrays, Flags, dtype_name


class Converter:
    """Each adapter has a subclass, which says where its framework differs from NumPy."""

    xp: Any
    array_type: type[Any]
    scalar_types: tuple[type, ...] = SCALARS

    def __init__(self) -> None:
        self._floating = {self.dtype(name) for name in FLOATING if hasattr(self.xp, name)}

    def dtype(self, name: str) -> Any:
        return getattr(self.xp, name)

    def constant(self, value: Any, like: Array, dtype: Any = None) -> Array:
        """A list, number or contiguous NumPy array, on the device of `like`."""
        raise NotImplementedError

    def promote(self, arrays: list[Array]) -> Any:
        """The common type, which is the default floating-point one if all are integers."""
        dtype = np.result_type(*(x.dtype for x in arrays))
        return np.dtype(np.float64) if dtype.kind in "biu" else dtype

    def device(self, x: Array) -> Any:
        return x.device

    def cast(self, x: Array, dtype: Any) -> Array:
        return x.astype(dtype)

    def broadcast(self, constant: Array, shape: tuple[int, ...]) -> Array:
        return self.xp.broadcast_to(constant, shape)

    def unify(self, function: str, operands: Arrays, flags: Flags) -> Arrays:
        if self._are_uniform(function, operands) and not isinstance(flags.get("alpha"), complex):
            return operands
        like = next(x for x in operands if isinstance(x, self.array_type))
        given = dict(zip(OPERATIONS[function].inputs, operands, strict=True))
        arrays = {
            key: self._array(function, key.name, value, like)
            for key, value in given.items()
            if not key.optional or value is not None
        }
        # Python's numbers widen nothing, but a complex one makes the result complex.
        typed = [
            x
            for key, x in arrays.items()
            if not (key.is_integer or type(given[key]) in self.scalar_types)
        ]
        dtype = self.promote(typed or [like])
        if any(isinstance(x, complex) for x in (*operands, flags.get("alpha"))):
            is_double = dtype_name(dtype) in ("float64", "complex128")
            dtype = self.dtype("complex128" if is_double else "complex64")

        for key, x in arrays.items():
            if key.is_integer:
                given[key] = self._pivots(function, x)
            elif isinstance(
                given[key], (list, tuple, *self.scalar_types)
            ):  # so as to round only once
                given[key] = self.constant(given[key], like, dtype)
            else:
                given[key] = x if x.dtype == dtype else self.cast(x, dtype)
        return tuple(given.values())

    def traced(
        self, callee: Callee, operands: Arrays, known: Trace | None = None
    ) -> tuple[Trace, Arrays]:
        """With the arrays that its program takes. It may be `known` from `traced_as_given`."""
        like = next(x for x in operands if isinstance(x, self.array_type))
        trace, arrays = (known, operands) if known else self._converted(callee, operands, like)
        return trace, (*arrays, *(self.hidden(x, like) for x in trace.hidden))

    def _converted(self, callee: Callee, operands: Arrays, like: Array) -> tuple[Trace, Arrays]:
        arrays = [
            None if type(x) in self.scalar_types else self._array(callee.name, name, x, like)
            for name, x in zip(callee.names, operands, strict=True)
        ]
        floating = [x for x in arrays if x is not None and x.dtype in self._floating]
        common = dtype_name(self.promote(floating or [like]))
        types = []
        for i, (x, given) in enumerate(zip(arrays, operands, strict=True)):
            name, own, is_weak = (
                number_type(self.plain_number(given), common)
                if x is None
                else argument_type(dtype_name(x.dtype), common)
            )
            dtype = self.dtype(name)
            if x is None or isinstance(given, (list, tuple)):  # so as to round only once
                arrays[i] = self.constant(given, like, dtype)
            elif x.dtype != dtype:
                arrays[i] = self.cast(x, dtype)
            types.append((dtype_name(dtype), own, is_weak))
        return traced_for(callee, common, arrays, types), tuple(arrays)

    def plain_number(self, number: Any) -> Any:
        """A Python number of the same kind."""
        return number

    def hidden(self, value: Array, like: Array) -> Array:
        """A captured NumPy array, for a program to take."""
        return self.constant(value, like, self.dtype(dtype_name(value.dtype)))

    def finished(self, trace: Trace, results: Arrays) -> Arrays:
        """In the types that the user gets."""
        pairs = zip(results, map(self.dtype, (*trace.dtypes, "int32")), strict=False)
        return tuple([x if x.dtype == dtype else self.cast(x, dtype) for x, dtype in pairs])

    def _are_uniform(self, function: str, operands: Arrays) -> bool:
        first = operands[0]
        if not isinstance(first, self.array_type) or first.dtype not in self._floating:
            return False
        for key, x in zip(OPERATIONS[function].inputs[1:], operands[1:], strict=True):
            if x is None and key.optional:
                continue
            if not isinstance(x, self.array_type) or self.device(x) != self.device(first):
                return False
            if x.dtype != (self.dtype("int32") if key.is_integer else first.dtype):
                return False
        return True

    def _array(self, function: str, key: str, value: Any, like: Array) -> Array:
        if isinstance(value, self.array_type):
            self.check_device(function, key, value, like)
            x = value
        elif isinstance(value, (list, tuple, *self.scalar_types)):
            require_unmasked(function, key, value)
            try:
                x = self.constant(value, like)
            except (TypeError, ValueError, RuntimeError):
                numeric(function, key, value)  # which names the cause, if it can
                raise
        else:
            array = np.asarray(numeric(function, key, value))
            copy = distinct(array).astype(array.dtype.newbyteorder("="), order="C")
            x = self.constant(copy, like)
            x = x if copy.shape == array.shape else self.broadcast(x, array.shape)
        if not dtype_name(x.dtype).startswith(("bool", "int", "uint", *FLOATING)):
            raise TypeError(
                f"{function}: {key} must be boolean, integer or one of {', '.join(FLOATING)}, "
                f"got {x.dtype}"
            )
        return x

    def _pivots(self, function: str, x: Array) -> Array:
        if "int" not in dtype_name(x.dtype) and 0 not in x.shape:
            raise TypeError(f"{function}: pivots must be integers, got {x.dtype}")
        narrow = self.cast(x, self.dtype("int32"))
        if not dtype_name(x.dtype).endswith("int64"):
            return narrow
        # A wild pivot must not wrap around to a valid one.
        return narrow * self.cast(self.cast(narrow, x.dtype) == x, narrow.dtype)

    def check_device(self, function: str, key: str, x: Array, like: Array) -> None:
        if self.device(x) != self.device(like):
            raise ValueError(
                f"{function}: {key} is on {self.device(x)}, but another operand is on "
                f"{self.device(like)}"
            )

    def check_out(self, function: str, out: Any, like: Array) -> None:
        if not isinstance(out, self.array_type):
            raise TypeError(
                f"{function}: out must be an array of {self.xp.__name__}, as the operands are, "
                f"got {type(out).__module__}.{type(out).__name__}"
            )
        self.check_device(function, "out", out, like)
        dtype = self.dtype(OPERATIONS[function].results[0].dtype(dtype_name(like.dtype)))
        if out.dtype != dtype:
            raise TypeError(f"{function}: out must be {dtype}, got {out.dtype}")


def described(
    operands: Arrays, extent: Callable[[Any], int] = int
) -> list[tuple[list[int], str] | None]:
    """Their shapes and types, as `_core.infer` takes them."""
    return [
        None if x is None else ([extent(size) for size in x.shape], dtype_name(x.dtype))
        for x in operands
    ]


def refuse_out(function: str) -> ValueError:
    return ValueError(f"{function}: out cannot be used where a gradient is required")


class StandIns:
    """An integer for each length that is not known, for checking shapes and inferring results'."""

    def __init__(self, operands: Arrays, is_known: Callable[[Any], bool]) -> None:
        self._is_known = is_known
        sizes = [size for x in operands if x is not None for size in x.shape]
        unused = (n for n in itertools.count(10_000) if n not in filter(is_known, sizes))
        unknown = {str(size): size for size in sizes if not is_known(size)}
        self._numbers = dict(zip(unknown, unused, strict=False))
        self._sizes = {number: unknown[key] for key, number in self._numbers.items()}

    def __call__(self, size: Any) -> int:
        return int(size) if self._is_known(size) else self._numbers[str(size)]

    def restore(self, shape: tuple[int, ...]) -> tuple[Any, ...]:
        return tuple(self._sizes.get(number, number) for number in shape)
