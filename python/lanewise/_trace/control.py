"""Loops, choices and derivatives on traced values."""

import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from lanewise import _core
from lanewise._trace import promotion, session, trees
from lanewise._trace.array import Traced, common_type, from_item, traced
from lanewise._trace.captures import Captures
from lanewise._trace.promotion import Strength, Type

Items = list[_core.Item]
_items = _core.items


class _Leaves:
    """The arrays of a nested value, as they are now, with a type for each."""

    def __init__(self, value: Any) -> None:
        self.structure, leaves = trees.taken_apart(value)
        self.arrays = [traced(x) for x in leaves]
        self.types = [x.type for x in self.arrays]

    def items(self) -> Items:
        return [x.as_item(type) for x, type in zip(self.arrays, self.types, strict=True)]

    def like(self, items: Sequence[_core.Item], owner: str = "") -> Any:
        """The same nesting of other items, in new arrays. Those with an `owner` are read-only."""
        found = [
            from_item(item, type, None if x.is_scalar else np.empty(item.shape, bool))
            for item, x, type in zip(items, self.arrays, self.types, strict=True)
        ]
        for x in found:
            x.buffer.owner = owner
        return trees.put_together(self.structure, found)


class _Widened(Exception):
    """The body must be traced again, on a carry of wider types."""


class _Carry(_Leaves):
    """As in NumPy, a constant or a Python number takes the type of what the body makes of it."""

    def __init__(self, function: str, value: Any) -> None:
        super().__init__(value)
        self._function, self._value = function, value

    def next_items(self, value: Any) -> Items:
        found = trees.matching(f"{self._function}: the next carry", self._value, value)
        parts, before = [(name, traced(x)) for name, x in found], list(self.types)
        for i, (name, x) in enumerate(parts):
            own = before[i]
            if x.type != own:
                common = self.types[i] = _common(own, x)
                is_fixed = own.strength >= Strength.STRONG and common.storage != own.storage
                if is_fixed or (own.kind != common.kind and not self.arrays[i].is_constant):
                    raise TypeError(
                        f"{name} is {x.dtype}, but began as {own.dtype}; convert one with astype"
                    )
        if self.types != before:
            raise _Widened
        return [x.as_item(type) for (_, x), type in zip(parts, before, strict=True)]


def _common(own: Type, x: Traced) -> Type:
    """A type that holds both. It is a Python number's only if both are."""
    zero = own.dtype.type(0)
    stand_in = zero.item() if own.strength == Strength.PYTHON else zero
    dtype = np.result_type(stand_in, x.placeholder)
    found = promotion.promoted([own, x.type], dtype)
    if own.strength == x.type.strength == Strength.PYTHON:
        return found._replace(strength=Strength.PYTHON)
    return found


def _settled(record: Callable[[], Any]) -> Any:
    while True:
        with contextlib.suppress(_Widened):
            return record()


@contextlib.contextmanager
def _traced_once(function: Callable[..., Any]) -> Iterator[None]:
    """One run stands for any number, so it may change nothing outside."""
    captures = Captures((function,))
    with promotion.active_session().freezing():
        yield
    if captures.has_drawn() or not captures.guards.hold((function,)):
        session.refuse(
            "change a variable or draw a random number in a loop or a choice, which is traced once",
            "carry the variable, and pass random numbers in xs",
        )


def scan(step: Callable[..., Any], first: Any, xs: Any, length: int, reverse: bool) -> Any:
    carry, sequences, stacks = _Carry("scan", first), _Leaves(xs), _Leaves(None)
    sequences.types = [type.of_array for type in sequences.types]

    def one_step(own: Items, slices: Items) -> tuple[Items, Items]:
        nonlocal stacks
        with _traced_once(step):
            x = [from_item(*each) for each in zip(slices, sequences.types, strict=True)]
            for each in x:
                each.buffer.owner = "a slice of xs"
            found = step(carry.like(own), trees.put_together(sequences.structure, x))
            following, y = trees.carry_and_y(found)
            stacks = _Leaves(y)
            return carry.next_items(following), stacks.items()

    last, ys = _settled(
        lambda: _items.scan(one_step, carry.items(), sequences.items(), length, reverse)
    )
    stacked = [from_item(y, type.of_array) for y, type in zip(ys, stacks.types, strict=True)]
    return carry.like(last), trees.put_together(stacks.structure, stacked)


def while_loop(
    condition: Callable[..., Any], body: Callable[..., Any], first: Any, max_steps: int, fails: bool
) -> Any:
    carry, place = _Carry("while_loop", first), session.users_line()

    def holds(own: Items) -> _core.Item:
        with _traced_once(condition):
            return _truth(condition(carry.like(own, "the carry, in the condition")))

    def one_step(own: Items) -> Items:
        with _traced_once(body):
            return carry.next_items(body(carry.like(own)))

    return carry.like(
        _settled(lambda: _items.while_loop(holds, one_step, carry.items(), max_steps, fails, place))
    )


def _truth(value: Any) -> _core.Item:
    return traced(value).as_item(promotion.BOOL)


def cond(predicate: Any, sides: Sequence[Callable[..., Any]], operands: Sequence[Any]) -> Any:
    is_true = traced(predicate).astype(bool)

    def side(function: Callable[..., Any], is_taken: Any) -> Any:
        results = _Leaves(None)

        def run() -> Items:
            nonlocal results
            with _traced_once(function):
                results = _Leaves(function(*operands))
                return results.items()

        found = _items.side_of_cond(_truth(is_taken), run)
        return results.like(found)

    yes = side(sides[0], is_true)
    no = trees.matching("cond: the second side's result", yes, side(sides[1], ~is_true))
    leaves = _Leaves(yes)
    found = []
    for x, (_, other) in zip(leaves.arrays, no, strict=True):
        y = traced(other)
        type = common_type(x, y)
        chosen = _items.where(_truth(is_true.reshape(())), x.as_item(type), y.as_item(type))
        is_scalar = x.is_scalar and y.is_scalar
        found.append(from_item(chosen, type, None if is_scalar else np.empty(x.shape, bool)))
    return trees.put_together(leaves.structure, found)


def _floating(value: Any) -> _Leaves:
    """Integers and constants take the call's precision."""
    leaves, call = _Leaves(value), promotion.active_session()
    real = Type(call.real, call.real, Strength.STRONG)
    for i, type in enumerate(leaves.types):
        if not type.is_floating or type.strength < Strength.STRONG:
            leaves.types[i] = real.complex if type.kind == "c" else real
    return leaves


class _Differentiated:
    """A function of one nested value, as a function of items. It notes its results' form."""

    def __init__(self, function: Callable[[Any], Any], value: Any) -> None:
        self._function, self.given, self.results = function, _floating(value), _Leaves(None)

    def __call__(self, items: Items) -> Items:
        with promotion.active_session().freezing():
            self.results = _floating(self._function(self.given.like(items, "an argument")))
            return self.results.items()


def value_and_jacobian(function: Callable[[Any], Any], value: Any) -> tuple[Any, Any]:
    """The Jacobian nests as the result does, and then as the argument does."""
    part = _Differentiated(function, value)
    values, blocks = _items.jacobians(part, part.given.items())
    remaining = iter(blocks)

    def block(result: Type, argument: Type) -> Traced:
        return from_item(next(remaining), result if result.kind == "c" else argument)

    rows = [
        trees.put_together(part.given.structure, [block(y, x) for x in part.given.types])
        for y in part.results.types
    ]
    return part.results.like(values), trees.put_together(part.results.structure, rows)


def jvp(function: Callable[[Any], Any], primals: Any, tangents: Any) -> tuple[Any, Any]:
    part = _Differentiated(function, primals)
    seeds = _floating([x for _, x in trees.matching("jvp: tangents", primals, tangents)])
    values, moved = _items.jvp(part, part.given.items(), seeds.items())
    return part.results.like(values), part.results.like(moved)


def implicit_root(function: Callable[[Any], Any], x: Any) -> Any:
    part = _Differentiated(lambda at: traced(function(at)), traced(x))
    return part.given.like([_items.implicit_root(lambda at: part(at)[0], *part.given.items())])


def with_derivative(value: Any, surrogate: Any) -> Any:
    leaves = _floating(value)
    others = [traced(x) for _, x in trees.matching("with_derivative: surrogate", value, surrogate)]
    pairs = zip(leaves.items(), others, leaves.types, strict=True)
    first, second = operator.itemgetter(0), operator.itemgetter(1)
    return leaves.like(
        [_items.custom_rule(first, second, [x, y.as_item(type)]) for x, y, type in pairs]
    )


def checked(value: Any, info: Any, causes: Sequence[str]) -> Any:
    leaves = _Leaves(value)
    code = traced(np.where((info >= 0) & (info <= len(causes)), info, len(causes) + 1))
    return leaves.like(
        _items.failing(leaves.items(), code.as_item(promotion.INT64), causes, session.users_line())
    )


def stop_gradient(value: Any) -> Any:
    leaves = _Leaves(value)
    return leaves.like([_items.stop_gradient(x) for x in leaves.items()])


def floating(x: Traced) -> Traced:
    """In the type in which a derivative with respect to it is computed, and as no constant."""
    storage = _floating(x).types[0].storage
    return x.cast(promotion.explicit(storage))
