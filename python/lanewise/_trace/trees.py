"""Takes nested tuples, lists and dicts apart into arrays, and puts them together again.

A structure is None for an array, a position for an untraced value, or (type, keys, structures).
"""

import collections
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from lanewise._types import Array

Structure: TypeAlias = Any
#: The number of axes of an item, None for an untraced value, or a tuple or dict of those.
Ndim: TypeAlias = int | Sequence["Ndim"] | Mapping[Any, "Ndim"] | None

MOST_AXES = 4


def is_named_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(type(value), "_fields")


def _is_container(value: Any) -> bool:
    return type(value) in (tuple, list, dict, collections.OrderedDict) or is_named_tuple(value)


def checked(ndim: Any) -> Ndim:
    """With Python's own integers, tuples and dicts."""
    if isinstance(ndim, Mapping):
        return {key: checked(x) for key, x in ndim.items()}
    if isinstance(ndim, Sequence) and not isinstance(ndim, str):
        return tuple(map(checked, ndim))
    if ndim is None:
        return None
    if not hasattr(ndim, "__index__"):
        raise TypeError(f"fuse: ndim must be an integer or None for each argument, got {ndim!r}")
    if not 0 <= ndim <= MOST_AXES:
        raise ValueError(f"fuse: ndim must be from 0 to {MOST_AXES} for each array, got {ndim!r}")
    return operator.index(ndim)


def _parts(value: Any) -> tuple[type, tuple[Any, ...], list[Any]]:
    """The type to rebuild a container as, its keys, and its values."""
    if isinstance(value, dict):
        kind = collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict
        return kind, tuple(value), list(value.values())
    if is_named_tuple(value):
        return type(value), type(value)._fields, list(value)
    return tuple if isinstance(value, tuple) else list, tuple(range(len(value))), list(value)


class Arguments:
    """The arrays of a call, with their names and ranks, and the values that are not traced."""

    def __init__(
        self, function: str, names: Sequence[str], ndims: Sequence[Ndim], values: Sequence[Any]
    ) -> None:
        self._function = function
        self.arrays: list[Array] = []
        self.names: list[str] = []
        self.ranks: list[int] = []
        self.untraced: list[Any] = []
        parts = [self._add(*each) for each in zip(names, ndims, values, strict=True)]
        self.structure: Structure = (tuple, (), tuple(parts))

    def _add(self, name: str, ndim: Any, value: Any) -> Structure:
        if ndim is None or value is None:
            self.untraced.append(value)
            return len(self.untraced) - 1
        if isinstance(ndim, int) and not (isinstance(value, dict) or is_named_tuple(value)):
            self.arrays.append(value)
            self.names.append(name)
            self.ranks.append(ndim)
            return None
        if not isinstance(value, (dict, tuple, list)):
            raise TypeError(
                f"{self._function}: {name} must be a tuple or dict, as its ndim {ndim} is, "
                f"got {type(value).__name__}"
            )
        kind, keys, values = _parts(value)
        if isinstance(ndim, int):
            ndims = [ndim] * len(keys)
        elif isinstance(ndim, dict) and set(ndim) == set(keys):
            ndims = [ndim[key] for key in keys]
        elif isinstance(ndim, tuple) and len(ndim) == len(keys) and not isinstance(value, dict):
            ndims = list(ndim)
        else:
            raise ValueError(
                f"{self._function}: {name} has the entries {list(keys)}, but its ndim is {ndim}"
            )
        # A named tuple's methods, and keys that are objects, can read captured values.
        if is_named_tuple(value):
            self.untraced.append(kind)
            names = [f"{name}.{key}" for key in keys]
        else:
            self.untraced += [x for x in keys if isinstance(value, dict) and type(x) is not str]
            names = [f"{name}[{key!r}]" for key in keys]
        parts = [self._add(*each) for each in zip(names, ndims, values, strict=True)]
        return kind, keys, tuple(parts)


def flatten(value: Any, leaves: list[Any]) -> Structure:
    """Appends to `leaves` whatever is not a container."""
    if not _is_container(value):
        leaves.append(value)
        return None
    kind, keys, values = _parts(value)
    return kind, keys, tuple([flatten(x, leaves) for x in values])


def unflatten(structure: Structure, leaves: Iterator[Any], untraced: Sequence[Any] = ()) -> Any:
    if structure is None:
        return next(leaves)
    if isinstance(structure, int):
        return untraced[structure]
    kind, keys, parts = structure
    values = [next(leaves) if x is None else unflatten(x, leaves, untraced) for x in parts]
    if kind is tuple or kind is list:
        return kind(values)
    return kind._make(values) if issubclass(kind, tuple) else kind(zip(keys, values, strict=True))


def taken_apart(value: Any) -> tuple[Structure, list[Any]]:
    """As `flatten`, but None is no leaf."""
    leaves: list[Any] = []
    structure = flatten(value, leaves)
    return (structure, [x is None for x in leaves]), [x for x in leaves if x is not None]


def put_together(structure: Structure, leaves: Sequence[Any]) -> Any:
    nesting, absent = structure
    given = iter(leaves)
    return unflatten(nesting, (None if is_absent else next(given) for is_absent in absent))


def matching(name: str, like: Any, value: Any) -> list[tuple[str, Any]]:
    """The leaves of a value, each with its name, if it has the nesting and shapes of another."""
    if _is_container(like) and _is_container(value):
        (_, keys, parts), (_, given_keys, given) = _parts(like), _parts(value)
        if isinstance(like, dict) and isinstance(value, dict) and set(keys) == set(given_keys):
            given = [value[key] for key in keys]
        elif isinstance(like, dict) or isinstance(value, dict):
            given = [*parts, None]  # which cannot match
        if len(given) == len(parts):
            names = [
                f"{name}.{key}" if is_named_tuple(like) else f"{name}[{key!r}]" for key in keys
            ]
            return [x for each in zip(names, parts, given, strict=True) for x in matching(*each)]
    elif _described(like) == _described(value):
        return [] if like is None else [(name, value)]
    raise ValueError(f"{name} must be {_described(like)}, got {_described(value)}")


def _described(value: Any) -> str:
    if isinstance(value, dict):
        return f"a dict of {[*value]}"
    if _is_container(value):
        return f"a {type(value).__name__} of {len(value)}"
    return "None" if value is None else f"an array of shape {tuple(getattr(value, 'shape', ()))}"


def carry_and_y(found: Any) -> tuple[Any, Any]:
    if not (isinstance(found, (tuple, list)) and len(found) == 2):
        raise TypeError(f"scan: the step must return (carry, y), got {_described(found)}")
    return found[0], found[1]


def returned(structure: Structure, results: Sequence[Array], return_info: bool) -> Any:
    """What the user gets. `info` comes last in a flat tuple, and beside any other structure."""
    if not return_info:
        return unflatten(structure, iter(results))
    if structure and issubclass(structure[0], tuple) and not any(structure[2]):
        return tuple(results)
    return unflatten(structure, iter(results)), results[-1]
