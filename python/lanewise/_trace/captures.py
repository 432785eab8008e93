"""Finds everything that a function can read besides its traced arguments, and guards it.

A path such as ``self.model.dt`` is followed attribute by attribute. The value at its end *escapes*:
the code may do anything with it. So of an escaped value the guards cover the entries, the special
methods, and every attribute that any of the code names. What cannot be covered is *opaque*.
"""

import abc
import collections
import enum
import functools
import itertools
import pickle
import random
import types
import typing
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

import numpy as np
import numpy.typing as npt

from lanewise._trace import purity
from lanewise._trace.array import Traced
from lanewise._trace.bytecode import reads
from lanewise._trace.guards import Guards, Missing, Read, contents, is_atom

#: Beyond these, checking the guards would cost more than tracing again.
_MOST_VALUES, _MOST_BYTES = 10_000, 2**24

_MAPPINGS = (collections.OrderedDict, dict)
_COLLECTIONS = (tuple, list, set, frozenset, collections.deque)
#: Base classes whose state is their entries and attributes.
_TRANSPARENT = frozenset(
    (*_MAPPINGS, *_COLLECTIONS, collections.defaultdict, object, abc.ABC, typing.Generic)
) | {typing.Protocol, types.FunctionType, types.ModuleType, types.SimpleNamespace}
_METACLASSES = (type, abc.ABCMeta, enum.EnumMeta, type(typing.Protocol))
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
#: Descriptors that only fetch a stored value: those of slots and of a named tuple's fields.
_FIELDS = (types.MemberDescriptorType, type(collections.namedtuple("_", "x").x))  # type: ignore[attr-defined]
#: Objects that are made of these attributes, and of nothing else.
_PARTS = {
    functools.partial: ("func", "args", "keywords"),
    slice: ("start", "stop", "step"),
    Traced: ("is_constant", "array"),  # a table that an earlier run made and kept
}
#: Special methods that no operator calls on an object that exists.
_LIFE_CYCLE = frozenset(
    ("__init__", "__new__", "__post_init__", "__init_subclass__", "__del__", "__repr__")
) | {"__replace__", "__annotate_func__", "__subclasshook__", "__getstate__", "__setstate__"}


class Wrapper:
    """A callable that reads only what its function does."""

    __wrapped__: Any


class Captures:
    """The present state of what `roots`, a function and its untraced arguments, can read."""

    def __init__(self, roots: tuple[Any, ...]) -> None:
        self.guards, self.is_opaque = Guards(), False
        #: The methods below name each value by its position here.
        self.values: list[Any] = [roots]
        #: The attributes and variables that the code reads.
        self.names = {"keys"}  # which ** calls
        self._arrays: list[tuple[npt.NDArray[Any], tuple[Any, ...]]] = []
        self._generators: list[tuple[Any, bytes]] = []
        self._attributes = set(self.names)
        self._positions: dict[tuple[int, str, str], int] = {}
        self._looked_up: dict[tuple[int, str], int | None] = {}
        self._entered: set[tuple[int, int | None]] = set()
        self._owners: list[int] = []  # the escaped values that have attributes
        self._escaped: set[int] = set()
        self._pending: list[int] = []  # those of them that are not guarded yet
        self._escape(*(self._read(0, itemgetter(i)) for i in range(len(roots))))
        self._search()

    def written_arrays(self) -> list[tuple[npt.NDArray[Any], npt.NDArray[Any]]]:
        """Those whose entries have changed since, each with its entries then."""
        return [
            (array, np.frombuffer(then[-1], array.dtype).reshape(array.shape))
            for array, then in self._arrays
            if (now := contents(array)) != then and now[:-1] == then[:-1]
        ]

    def has_drawn(self) -> bool:
        """Whether a generator of random numbers has advanced since."""
        return any(_state(generator) != then for generator, then in self._generators)

    def _search(self) -> None:
        """To a fixed point, since attributes lead to code, and code names attributes."""
        size = -1
        while self._pending or size != len(self._attributes):
            size = len(self._attributes)
            while self._pending:
                if len(self.values) > _MOST_VALUES:
                    self.is_opaque = True
                    return
                self._expand(self._pending.pop())
            for at, name in itertools.product(self._owners, sorted(self._attributes)):
                self._escape(self._attribute(at, name))
        self.names |= self._attributes

    def _read(self, source: int, read: Read) -> int:
        return self.guards.add(self.values, source, read)

    def _field(self, source: int, name: str) -> int:
        return self._read_once((source, ".", name), attrgetter(name))

    def _entry(self, source: int, name: str) -> int:
        return self._read_once((source, "[]", name), methodcaller("get", name, Missing))

    def _read_once(self, key: tuple[int, str, str], read: Read) -> int:
        if key not in self._positions:
            self._positions[key] = self._read(key[0], read)
        return self._positions[key]

    def _escape(self, *positions: int | None) -> None:
        for at in positions:
            if at is not None and at not in self._escaped:
                self._escaped.add(at)
                self._pending.append(at)

    def _items(self, at: int) -> list[int]:
        """Of a tuple."""
        self.guards.tighten(self.values, at, _type_and_length)
        self.is_opaque |= len(self.values[at]) > _MOST_VALUES
        return [self._read(at, itemgetter(i)) for i in range(len(self.values[at]))[:_MOST_VALUES]]

    def _expand(self, at: int) -> None:
        """Guards a value that has escaped."""
        value = self.values[at]
        kind = type(value)
        if is_atom(value) or value is Missing:
            pass
        elif purity.is_pure(value):
            self._attributes.update(purity.implied_attributes(value))
        elif kind is tuple:
            self._escape(*self._items(at))
        elif kind is np.ndarray and value.nbytes <= _MOST_BYTES and not value.dtype.hasobject:
            self._arrays.append((value, self.guards.tighten(self.values, at, contents)))
        elif issubclass(kind, _GENERATORS):
            self._generators.append((value, _state(value)))
            self.is_opaque = True
        elif kind in _PARTS:
            self._escape(*(self._field(at, name) for name in _PARTS[kind]))
        elif kind is types.MethodType:
            self._call(self._field(at, "__func__"), self._field(at, "__self__"))
        elif kind is types.BuiltinMethodType and not isinstance(
            value.__self__, (types.ModuleType, types.NoneType)
        ):
            self.guards.tighten(self.values, at, attrgetter("__class__", "__name__"))
            self._escape(self._field(at, "__self__"))
        elif issubclass(kind, Wrapper):
            self._escape(self._field(at, "__wrapped__"))
        else:
            self._expand_object(at)

    def _expand_object(self, at: int) -> None:
        value = self.values[at]
        kind = type(value)
        is_class = issubclass(kind, type)
        bases = (value if is_class else kind).__mro__
        own = list(filter(purity.is_users_class, bases))
        if enum.Enum in bases:
            self._escape(self._field(at, "_member_map_" if is_class else "_value_"))
        elif not _TRANSPARENT.issuperset(set(bases) - set(own)) and Exception not in bases:
            self.is_opaque = True
            return
        if kind is types.FunctionType:
            self._call(at, None)
        if issubclass(kind, (*_MAPPINGS, *_COLLECTIONS)):
            container = next(x for x in (*_MAPPINGS, *_COLLECTIONS) if issubclass(kind, x))
            self._escape(self._read(at, functools.partial(_entries, container)))
        if issubclass(kind, collections.defaultdict):
            self._escape(self._field(at, "default_factory"))
        if own or (hasattr(value, "__dict__") and (vars(value) or kind is not types.FunctionType)):
            self._owners.append(at)
        if is_class:
            self._escape(self._attribute(at, "__new__"), self._attribute(at, "__init__"))
        for base in own:
            self._attributes.update(vars(base).get("__dataclass_fields__", ()))  # for ==
            for name, member in list(vars(base).items()):
                if _is_operator(name, member):
                    self._escape(self._attribute(at, name))

    def _call(self, at: int, receiver: int | None) -> None:
        """Guards what a call reads, whose first argument is `receiver` if that is known."""
        function = self.values[at]
        if (at, receiver) in self._entered:
            return
        self._entered.add((at, receiver))
        if issubclass(type(function), Wrapper):
            self._call(self._field(at, "__wrapped__"), receiver)
        elif type(function) is not types.FunctionType:
            self._escape(at, receiver)
        elif purity.is_foreign(purity.home(function)):
            self.is_opaque |= not purity.is_pure(function)
            self._escape(receiver)
        else:
            self._follow_paths(at, receiver)

    def _follow_paths(self, at: int, receiver: int | None) -> None:
        code = self.values[self._field(at, "__code__")]
        self._escape(self._field(at, "__defaults__"), self._field(at, "__kwdefaults__"))
        scope = {
            name: self._read(at, functools.partial(_cell, i))
            for i, name in enumerate(code.co_freevars)
        }
        if receiver is not None and code.co_argcount and "__class__" not in scope:
            scope[code.co_varnames[0]] = receiver
        else:  # it is among *args, or super() reads it
            self._escape(receiver)
        paths, attributes, is_opaque = reads(code)
        self._attributes |= attributes
        self.is_opaque |= is_opaque
        for is_global, variable, names in paths:
            found = self._global(at, variable) if is_global else scope.get(variable)
            for name in names:
                found = None if found is None else self._attribute(found, name)
            self._escape(found)

    def _global(self, function: int, name: str) -> int:
        self.names.add(name)
        found = self._entry(self._field(function, "__globals__"), name)
        if self.values[found] is Missing:
            return self._entry(self._field(function, "__builtins__"), name)
        return found

    def _attribute(self, at: int, name: str) -> int | None:
        """The position of a stored value. None for a computed one, whose sources are guarded."""
        if (at, name) not in self._looked_up:
            self._looked_up[at, name] = None  # for a method that calls itself
            self._looked_up[at, name] = self._look_up(at, name)
        return self._looked_up[at, name]

    def _look_up(self, at: int, name: str) -> int | None:
        owner = self.values[at]
        kind = type(owner)
        is_class = issubclass(kind, type)
        if kind in (list, set, collections.deque) and name in ("append", "extend", "add"):
            return None  # a log, whose entries are not read
        if kind is types.ModuleType and name in vars(owner):
            return self._entry(self._field(at, "__dict__"), name)
        if purity.is_pure(owner) or not _has_plain_attributes(kind):
            self.is_opaque |= is_class and not purity.is_pure(owner)
            self._escape(at)
            return None

        stored = None
        if not is_class and kind.__dictoffset__:
            stored = self._entry(self._field(at, "__dict__"), name)
            stored = None if self.values[stored] is Missing else stored
        definitions = self._definitions(at, name)
        if stored is not None and not (
            definitions and hasattr(type(self.values[definitions[0]]), "__set__")
        ):
            return stored
        if not definitions and name != "__getattr__":
            self._escape(self._attribute(at, "__getattr__"))
        # All but the first are reached through super().
        found = [self._bind(definition, at, name) for definition in definitions]
        self._escape(stored, *found[1:])
        return found[0] if found else None

    def _definitions(self, at: int, name: str) -> list[int]:
        """Those of an attribute, in the order of the bases. Only a user's class can gain one."""
        owner = self.values[at]
        bases = (owner if isinstance(owner, type) else type(owner)).__mro__
        if not any(name in vars(x) or purity.is_users_class(x) for x in bases):
            return []
        return self._items(self._read(at, functools.partial(_definitions, name)))

    def _bind(self, at: int, owner: int, name: str) -> int | None:
        """As `_attribute`, for what a class defines."""
        kind, is_class = type(self.values[at]), isinstance(self.values[owner], type)
        receiver = None if is_class else owner
        if kind is types.FunctionType or issubclass(kind, Wrapper):
            self._call(at, receiver)
            if issubclass(kind, Wrapper):  # which may be no method, and take no receiver
                self._call(at, None)
            self._escape(at if vars(self.values[at]) and kind is types.FunctionType else None)
        elif kind is staticmethod:
            return self._field(at, "__func__")
        elif kind is classmethod:
            self._call(self._field(at, "__func__"), owner if is_class else self._read(owner, type))
        elif kind is property:
            for accessor in ("fget", "fset"):
                if getattr(self.values[at], accessor):
                    self._call(self._field(at, accessor), receiver)
        elif kind in _FIELDS:
            return None if is_class else self._read(owner, lambda x: getattr(x, name, Missing))
        elif name == "__class__":
            return self._read(owner, type)
        elif issubclass(kind, types.DynamicClassAttribute) and name in ("name", "value"):
            self._escape(owner)  # a member of an enumeration
        elif hasattr(kind, "__get__"):
            self._escape(None if kind.__module__ == "enum" else at, owner)
        else:
            return at
        return None


def _is_operator(name: str, member: Any) -> bool:
    """Whether it is a special method that code can call without naming it."""
    is_method = callable(member) or isinstance(member, (property, classmethod))
    origin = getattr(getattr(member, "__code__", None), "co_qualname", "")
    is_of_dataclass = origin.startswith("__create_fn__")  # those only read the fields
    return is_method and name.startswith("__") and not (name in _LIFE_CYCLE or is_of_dataclass)


def _has_plain_attributes(kind: type) -> bool:
    """Whether they are in an instance's dictionary and in its classes', as `object` has them."""
    if issubclass(kind, type):
        return kind in _METACLASSES
    if not purity.is_users_class(kind):
        return kind in (types.SimpleNamespace, types.ModuleType, types.FunctionType)
    return next(x for x in kind.__mro__ if "__getattribute__" in vars(x)) in _TRANSPARENT


def _definitions(name: str, owner: Any) -> tuple[Any, ...]:
    bases = (owner if isinstance(owner, type) else type(owner)).__mro__
    return tuple([members[name] for members in map(vars, bases) if name in members])


def _entries(base: Any, container: Any) -> tuple[Any, ...]:
    """By the base class's methods, so that none of the user's code runs."""
    if base in _MAPPINGS:
        return (*base.keys(container), *base.values(container))
    return tuple(base.__iter__(container))


def _type_and_length(value: Any) -> tuple[type, int]:
    return type(value), tuple.__len__(value)


def _cell(index: int, function: Any) -> Any:
    try:
        return function.__closure__[index].cell_contents
    except ValueError:
        return Missing


def _state(generator: Any) -> bytes:
    is_stateless = isinstance(generator, random.SystemRandom)
    return generator.randbytes(16) if is_stateless else pickle.dumps(generator)
