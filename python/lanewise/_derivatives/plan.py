"""What an eager framework keeps for a call's gradients, worked out once for all calls like it."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from lanewise import _derivatives
from lanewise._declarations import OPERATIONS
from lanewise._derivatives import Blank, Point
from lanewise._types import Array, Arrays, dtype_name


@functools.lru_cache(maxsize=1024)
def plan_for(
    name: str, flags: tuple[tuple[str, Any], ...], needs: tuple[bool, ...], dtype: Any, info: bool
) -> "Plan":
    return Plan(name, dict(flags), needs, dtype, info)


class Plan:
    def __init__(
        self, name: str, flags: dict[str, Any], needs: tuple[bool, ...], dtype: Any, info: bool
    ) -> None:
        operation = OPERATIONS[name]
        self.name, self.needs, self.return_info = name, needs, info
        self.flags = {key: x for key, x in flags.items() if key != "save"}
        self.results, self.cotangents = len(operation.results), operation.cotangents
        self.row = name + "_vjp" if operation.has_derivative else ""
        self.row_flags = self.flags | {"needs": _derivatives.as_mask(needs)}

        reads = (False,) * (len(needs) + self.results)
        if any(needs):
            reads = _derivatives.reads(name, needs, dtype_name(dtype), self.flags)
        reads += (bool(flags.get("save")),) * operation.saved
        #: From the inputs, the outputs and a last None, the arrays that the `_vjp` row takes before
        #: its gradients. It leaves out what is not read, which may then be freed or changed.
        self.keep = operator.itemgetter(*(i if read else -1 for i, read in enumerate(reads)))
        self._unread = [i for i in range(len(needs)) if not reads[i]]
        #: From the row's results and a last None, a None and then the gradient of each input.
        places = _derivatives.scatter(range(len(needs)), needs)
        self.scatter = operator.itemgetter(-1, *(-1 if i is None else i for i in places))

    def blanks(self, inputs: Arrays) -> dict[int, Blank]:
        """For the inputs that `keep` leaves out."""
        blanks = {}
        for i in self._unread:
            if (x := inputs[i]) is not None:
                blanks[i] = Blank(x.shape, x.dtype)
        return blanks

    def point(self, arrays: Sequence[Array], kept: bool = True) -> Point:
        count = len(self.needs)
        inputs, results = arrays[:count], arrays[count : count + self.results]
        return Point(self.name, tuple(inputs), tuple(results), self.flags, kept)
