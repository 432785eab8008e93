"""What the library's functions share."""

import inspect
import math
import operator
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from lanewise import _core
from lanewise._trace import session
from lanewise._trace.array import Traced, common_type, from_item, implements, traced, varies
from lanewise._types import Array

_items = _core.items


def reuse(module: ModuleType, names: str) -> None:
    """Registers NumPy's own Python code, for functions in which it never looks at a value."""
    for name in names.split():
        if hasattr(module, name):
            implements(getattr(module, name))(inspect.unwrap(getattr(module, name)))


def as_array(value: Any) -> Array:
    """`traced`, for code that treats the result as an ndarray."""
    return traced(value)


def floating(value: Any) -> Array:
    """Integers become floats that widen nothing, and a constant stays one."""
    x = as_array(value)
    if x.is_constant and (x.is_scalar or not x.type.is_floating):
        return traced(np.multiply(x, 1.0))
    return x if x.type.is_floating else x.cast(common_type(x, floating=True))


def promoted(*values: Any) -> list[Array]:
    """In their common type."""
    arrays = [traced(x) for x in values]
    type = common_type(*arrays)
    return [x if x.type == type else x.cast(type) for x in arrays]


def like(model: Array, value: Any) -> Array:
    """The value in the model's type, as if it were assigned to it."""
    x, type = traced(value), traced(model).type
    return x if x.type == type else x.cast(type)


def fixed(value: Any, what: str) -> Any:
    """An argument that must be the same for every item, since it decides a shape."""
    if varies(value):
        session.refuse(f"take a traced value as {what}", "pass a constant, or use ndim=None")
    return value.tolist() if type(value) is Traced else value


def into(out: Array | None, value: Array) -> Array:
    if out is None:
        return value
    if out.shape != np.shape(value):
        raise ValueError(f"out must have shape {np.shape(value)}, got {out.shape}")
    np.copyto(out, value)
    return out


def axis_of(axis: Any, ndim: int) -> int:
    if not -ndim <= operator.index(axis) < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return operator.index(axis) % ndim


def axes_of(axis: Any, ndim: int) -> tuple[int, ...]:
    """From one axis, several, or None for all."""
    if axis is None:
        return tuple(range(ndim))
    axes = tuple(axis_of(i, ndim) for i in (axis if np.iterable(axis) else [axis]))
    if len(set(axes)) < len(axes):
        raise ValueError("repeated axis")
    return axes


def as_rows(a: Array, axis: Any, keepdims: bool) -> tuple[Array, tuple[int, ...]]:
    """For a reduction: a matrix with a row for each entry of the result, and the result's shape."""
    axes = axes_of(axis, a.ndim)
    kept = [i for i in range(a.ndim) if i not in axes]
    shape = tuple(1 if i in axes else n for i, n in enumerate(a.shape) if keepdims or i in kept)
    length = math.prod(a.shape[i] for i in axes)
    return np.transpose(a, [*kept, *axes]).reshape(math.prod(shape), length), shape


def horner(coefficients: Sequence[float], x: Array) -> Array:
    """A polynomial, from its constant term up."""
    total: Array = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def by_parts(function: Callable[[Array], Array], x: Array) -> Array:
    """Applies a real function to the real and imaginary parts."""
    if x.dtype.kind != "c":
        return function(x)
    real, imag = (function(part).as_item(x.type.real) for part in (x.real, x.imag))
    return from_item(_items.complex(real, imag), x.type)


def squared_modulus(x: Array) -> Array:
    """Smooth at zero, as ``abs(x) ** 2`` is not."""
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


def stop_gradient(x: Array) -> Array:
    return x if x.is_constant else from_item(_items.stop_gradient(x.as_item()), x.type)


def custom_rule(
    value: Callable[..., Array], surrogate: Callable[..., Array], *operands: Array
) -> Array:
    """What `value` gives, with the derivatives of `surrogate`, in the first operand's type."""
    types = [x.type for x in operands]

    def on_items(function: Callable[..., Array]) -> Callable[[list[_core.Item]], _core.Item]:
        return lambda items: traced(function(*map(from_item, items, types))).as_item(types[0])

    items = [x.as_item() for x in operands]
    return from_item(_items.custom_rule(on_items(value), on_items(surrogate), items), types[0])


def checked(x: Array, ok: Array, cause: str) -> Array:
    """Where NumPy would raise, the item fails. `cause` reads after "the item"."""
    if not varies(ok):
        if not np.all(ok):
            raise ValueError(f"every item {cause}")
        return x
    x = traced(x)
    return from_item(_items.require(x.as_item(), ok.as_item(), cause, session.users_line()), x.type)
