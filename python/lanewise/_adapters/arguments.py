"""The types in which a fused function takes its arguments, whatever their framework."""

import functools
from collections.abc import Sequence
from typing import Any

from numpy import ndarray

from lanewise._operands import FLOATING
from lanewise._traces import Argument, Callee, Trace
from lanewise._types import Array, Arrays, dtype_name

#: The last three members of an `Argument`.
ArgumentType = tuple[str, str, bool]
_REAL = {"complex64": "float32", "complex128": "float64"}
_BITS = {"float16": 16, "bfloat16": 16, "float32": 32, "float64": 64}


def _complex(real: str) -> str:
    return "complex128" if real == "float64" else "complex64"


@functools.cache
def argument_type(own: str, common: str) -> ArgumentType:
    """Of an array, given the type that the floating-point ones promote to."""
    if own not in FLOATING:
        return own if own in ("bool", "int32") else "int64", own, False
    real = _REAL.get(common, common)
    # Frameworks let some scalars widen nothing. Like Python's, those are never rounded to a half.
    is_weak = _BITS[_REAL.get(own, own)] > _BITS[real]
    dtype = _complex(real) if own in _REAL else "float32" if is_weak else real
    return dtype, dtype if is_weak else own, is_weak


def number_type(number: Any, common: str) -> ArgumentType:
    """Of a Python number. Arithmetic on such numbers alone is as exact as Python's."""
    if isinstance(number, complex):
        dtype = _complex(_REAL.get(common, common))
    elif isinstance(number, bool):
        dtype = "bool"
    else:
        dtype = "int64" if isinstance(number, int) and abs(number) < 2**63 else "float64"
    return dtype, dtype, True


def traced_as_given(callee: Callee, operands: Arrays, array_type: type[Any]) -> Trace | None:
    """The quick way, for arrays of exactly this class. None if any needs converting."""
    items = []
    for x, rank in zip(operands, callee.ranks):  # noqa: B905
        if type(x) is not array_type:
            return None
        items.append((x.dtype, rank, *x.shape[-rank:]) if rank else (x.dtype, 0))
    found = _arguments_as_given(*items)
    return found and callee.trace(*found)


@functools.lru_cache(maxsize=1024)
def _arguments_as_given(*items: tuple[Any, ...]) -> tuple[str, tuple[Argument, ...]] | None:
    """Each item is a type, a count of axes, and their lengths."""
    names = [dtype_name(x[0]) for x in items]
    common, *others = {*names} - {"bool", "int32", "int64"} or {""}
    if others or common not in FLOATING or any(len(shape) < n for _, n, *shape in items):
        return None
    pairs = zip(items, names, strict=True)
    arguments = (Argument((*map(int, x[2:]),), *argument_type(y, common)) for x, y in pairs)
    return _REAL.get(common, common), tuple(arguments)


def traced_for(
    callee: Callee, common: str, arrays: Sequence[Array], types: Sequence[ArgumentType]
) -> Trace:
    arguments = []
    for name, rank, x, kind in zip(callee.names, callee.ranks, arrays, types, strict=True):
        shape = x.shape
        if len(shape) < rank:
            axes = f"{rank} {'axis' if rank == 1 else 'axes'}"
            raise ValueError(
                f"{callee.name}: {name} must have at least {axes}, got shape {tuple(shape)}"
            )
        item = shape[len(shape) - rank :]
        arguments.append(Argument(item if type(x) is ndarray else (*map(int, item),), *kind))
    return callee.trace(_REAL.get(common, common), tuple(arguments))
