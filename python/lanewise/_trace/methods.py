"""The methods and operators of `numpy.ndarray`, each in terms of a NumPy function."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(self, *args, **kwargs)


def _one_or_all(arguments: tuple[Any, ...]) -> Any:
    """A shape or a list of axes may be one argument or several."""
    return arguments[0] if len(arguments) == 1 else arguments


class ArrayMethods(NDArrayOperatorsMixin):
    """A mixin for a class that has `shape`, indexing, and NumPy's two dispatch protocols."""

    __slots__ = ()

    all, any, max, min = map(_method, (np.all, np.any, np.max, np.min))
    sum, prod, cumsum, cumprod = map(_method, (np.sum, np.prod, np.cumsum, np.cumprod))
    mean, std, var, trace, dot = map(_method, (np.mean, np.std, np.var, np.trace, np.dot))
    argmax, argmin, argsort = map(_method, (np.argmax, np.argmin, np.argsort))
    argpartition, searchsorted = map(_method, (np.argpartition, np.searchsorted))
    diagonal, ravel, squeeze = map(_method, (np.diagonal, np.ravel, np.squeeze))
    swapaxes, repeat, take, put = map(_method, (np.swapaxes, np.repeat, np.take, np.put))
    choose, nonzero, round = map(_method, (np.choose, np.nonzero, np.round))

    @property
    def T(self: Any) -> Any:
        return np.transpose(self)

    @property
    def mT(self: Any) -> Any:
        if self.ndim < 2:
            raise ValueError(f"mT: it takes a matrix, got shape {self.shape}")
        return np.swapaxes(self, -1, -2)

    @property
    def real(self: Any) -> Any:
        return np.real(self)

    @real.setter
    def real(self: Any, value: Any) -> None:
        np.real(self)[...] = value

    @property
    def imag(self: Any) -> Any:
        return np.imag(self)

    @imag.setter
    def imag(self: Any, value: Any) -> None:
        np.imag(self)[...] = value

    @property
    def flat(self) -> "Flat":
        return Flat(self)

    @flat.setter
    def flat(self, value: Any) -> None:
        Flat(self)[:] = value

    def reshape(self: Any, *shape: Any, **options: Any) -> Any:
        return np.reshape(self, _one_or_all(shape), **options)

    def transpose(self: Any, *axes: Any) -> Any:
        return np.transpose(self, _one_or_all(axes) if axes else None)

    def copy(self: Any, order: Any = "C") -> Any:
        return self if self.is_scalar else np.copy(self, order)

    def flatten(self: Any, order: Any = "C") -> Any:
        return np.copy(np.ravel(self, order))

    def conjugate(self: Any) -> Any:
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conj = conjugate

    def clip(self: Any, min: Any = None, max: Any = None, out: Any = None, **options: Any) -> Any:
        return np.clip(self, min, max, out, **options)

    def compress(self: Any, condition: Any, axis: Any = None) -> Any:
        return np.compress(condition, self, axis)

    def fill(self: Any, value: Any) -> None:
        self[...] = np.reshape(value, ())

    def sort(self: Any, axis: int = -1, *args: Any, **options: Any) -> None:
        self[...] = np.sort(self, axis, *args, **options)

    def partition(self: Any, *args: Any, **options: Any) -> None:
        self[...] = np.partition(self, *args, **options)

    def item(self: Any, *index: Any) -> Any:
        if not index and self.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        index = _one_or_all(index or (0,))
        return (self[index] if isinstance(index, tuple) else self.flat[index]).tolist()

    def __len__(self: Any) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __iter__(self: Any) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __contains__(self: Any, value: Any) -> bool:
        return bool((self == value).any())

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        return np.round(self).astype(int) if ndigits is None else np.round(self, ndigits)

    def __array_namespace__(self, api_version: str | None = None) -> Any:
        return np

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, _memo: Any) -> Any:
        return self.copy("K")


class Flat:
    """What `ndarray.flat` gives: the entries in row-major order, to read or to write."""

    def __init__(self, base: Any) -> None:
        self.base = base

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> Iterator[Any]:
        return (self.base[index] for index in np.ndindex(self.base.shape))

    def __getitem__(self, key: Any) -> Any:
        return self.copy()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        positions = np.zeros_like(self.base, np.intp, shape=len(self)) + np.arange(len(self))
        np.put(self.base, positions[key], value)

    def copy(self) -> Any:
        return self.base.flatten()


def _operator(name: str) -> Callable[..., Any]:
    """Between Python's numbers, an operator follows Python's rules and not NumPy's."""
    method = getattr(NDArrayOperatorsMixin, name)

    def apply(self: Any, *others: Any) -> Any:
        if self.is_number and all(x.__class__ in (bool, int, float, complex) for x in others):
            return self.functions[operator](name, method, self, *others)
        return method(self, *others)

    return apply


def _in_place(name: str) -> Callable[..., Any]:
    """A scalar is immutable, so its name is bound anew."""
    method, binary = (
        getattr(NDArrayOperatorsMixin, f"__i{name}__"),
        getattr(operator, f"__{name}__"),
    )
    return lambda self, other: (binary if self.is_scalar else method)(self, other)


for _name in "add sub mul truediv floordiv mod pow lshift rshift and or xor".split():  # noqa: SIM905
    setattr(ArrayMethods, f"__{_name}__", _operator(f"__{_name}__"))
    setattr(ArrayMethods, f"__r{_name}__", _operator(f"__r{_name}__"))
    setattr(ArrayMethods, f"__i{_name}__", _in_place(_name))
for _name in ("neg", "pos", "abs", "invert", "lt", "le", "eq", "ne", "ge", "gt"):
    setattr(ArrayMethods, f"__{_name}__", _operator(f"__{_name}__"))
