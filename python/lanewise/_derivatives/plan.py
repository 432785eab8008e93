"""What an eager framework keeps for a call's gradients, worked out once for all calls like it."""

import functools
from typing import Any

from lanewise import _derivatives
from lanewise._declarations import OPERATIONS
from lanewise._derivatives import Blank, Point
from lanewise._types import Arrays, Flags, dtype_name


class Plan:
    def __init__(
        self, name: str, flags: tuple[tuple[str, Any], ...], needs: tuple[bool, ...], dtype: Any
    ) -> None:
        operation = OPERATIONS[name]
        self.name, self.needs = name, needs
        self.flags = {key: value for key, value in flags if key != "save"}
        self.results, self.cotangents = len(operation.results), operation.cotangents
        self.has_row = operation.has_derivative
        self.row, self.row_flags = (
            name + "_vjp",
            self.flags | {"needs": _derivatives.as_mask(needs)},
        )
        reads = any(needs) and _derivatives.reads(name, needs, dtype_name(dtype), self.flags)
        #: Among the inputs followed by the results.
        self._read = [i for i, is_read in enumerate(reads or ()) if is_read]
        self._unread = [i for i in range(len(needs)) if i not in self._read]
        self._nothing: list[Any] = [None] * (self.results + operation.saved)

    def keep(self, inputs: Arrays, outputs: Arrays) -> tuple[list[Any], list[Any]]:
        """The arrays that the gradients read, and blanks for the other inputs.

        `outputs` are the results and any saved arrays. What is left out may be freed or changed.
        """
        arrays, blanks = inputs + outputs, [*inputs]
        for i, x in enumerate(inputs):
            blanks[i] = _blank((x.shape, x.dtype)) if x is not None and i in self._unread else None
        return [*[arrays[i] for i in self._read], *outputs[self.results :]], blanks

    def restore(self, kept: Arrays, blanks: list[Any]) -> list[Any]:
        """The inputs, results and saved arrays, as the `_vjp` row takes them."""
        arrays = blanks + self._nothing
        for i, x in zip(self._read, kept):  # noqa: B905 - a keyword costs as much as the loop
            arrays[i] = x
        for i, x in enumerate(kept[len(self._read) :], len(blanks) + self.results):
            arrays[i] = x
        return arrays

    def point(self, arrays: list[Any], kept: bool = True) -> Point:
        count = len(self.needs)
        inputs, results = arrays[:count], arrays[count : count + self.results]
        return Point(self.name, tuple(inputs), tuple(results), self.flags, kept)

    def scatter(self, gradients: Arrays) -> Arrays:
        """The row's results, with None for each input that needs none."""
        if len(gradients) == len(self.needs):
            return gradients
        return _derivatives.scatter(gradients, self.needs)


_blank = functools.partial(tuple.__new__, Blank)
_plan = functools.lru_cache(maxsize=1024)(Plan)


def plan_for(name: str, flags: Flags, needs: tuple[bool, ...], dtype: Any) -> Plan:
    return _plan(name, tuple(flags.items()), needs, dtype)
