"""What the adapters see of a fused function: its traces, each of which is a routine.

A routine's derivatives are routines too. So an adapter needs only one rule of each kind.
"""

import itertools
import uuid
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from lanewise import _core
from lanewise._types import Arrays, MoveAxis, dtype_name

Mask = tuple[bool, ...]
#: The shape and the name of the type of an array.
Description = tuple[Sequence[Any], str]

_HALVES = ("float16", "bfloat16")
_REAL = {"complex64": "float32", "complex128": "float64"}


def argument_type(own: str, common: str) -> str:
    """Of an argument, given the type that the floating-point ones promote to."""
    real = _REAL.get(common, common)
    if own.startswith("complex"):
        return "complex128" if real == "float64" else "complex64"
    is_integer = own.startswith(("int", "uint"))
    return "float32" if is_integer and real in _HALVES else real  # so that pivots stay whole


class Routine:
    #: Those that a compiled program may name.
    published: ClassVar[dict[str, "Routine"]] = {}

    def __init__(
        self,
        name: str,
        core: _core.Routine,
        ranks: tuple[int, ...],
        truths: Mask = (),
        is_tuple: bool = True,
    ) -> None:
        self.name, self.core, self.ranks, self.is_tuple = name, core, ranks, is_tuple
        self.results = core.results
        #: Which results are booleans, held as 0 or 1.
        self.truths = truths or (False,) * len(self.results)
        self.floating = tuple(dtype != "int32" for _, dtype, _ in self.results)
        #: If it gives tangents: of which routine, and of which of its arguments.
        self.tangents_of: tuple[Routine, Mask] | None = None
        self._derived: dict[tuple[Mask, Mask], Routine] = {}
        self._key = ""

    def __repr__(self) -> str:
        return self.name

    def tangents(self, moving: Mask) -> "Routine":
        """From the arguments and a tangent for each that moves, to the floating results'."""
        if (moving, ()) not in self._derived:
            ranks = (*self.ranks, *itertools.compress(self.ranks, moving))
            derived = Routine(self.name, self.core.tangents(moving), ranks)
            derived.tangents_of = self, moving
            self._derived[moving, ()] = derived
        return self._derived[moving, ()]

    def gradients(self, moving: Mask, seeded: Mask) -> "Routine":
        """From the arguments and the seeded results' gradients, to those of the ones that move."""
        if (moving, seeded) not in self._derived:
            seeds = (len(shape) for shape, _, _ in itertools.compress(self.results, seeded))
            core = self.core.gradients(moving, seeded)
            self._derived[moving, seeded] = Routine(self.name, core, (*self.ranks, *seeds))
        return self._derived[moving, seeded]

    def key(self) -> str:
        """Its name in a compiled program. No other process has a routine of that name."""
        if not self._key:
            key = f"{self.name} {uuid.uuid4()}"
            self.core.publish(key)
            self.published[key] = self
            self._key = key
        return self._key

    def batch_rank(self, operands: Arrays) -> int:
        return max(int(x.ndim) - rank for x, rank in zip(operands, self.ranks, strict=True))

    def aligned(self, operands: Arrays) -> Arrays:
        """With batch axes of one count, which is the layout that derivatives and batching see."""
        batch = self.batch_rank(operands)
        missing = (batch + rank - x.ndim for x, rank in zip(operands, self.ranks, strict=True))
        return tuple(x[(None,) * n] if n else x for x, n in zip(operands, missing, strict=True))

    def summed_like(self) -> set[int]:
        """The arguments whose batch some result has."""
        return {like for _, _, like in self.results if like >= 0}

    def mapped(
        self, xp: Any, move: MoveAxis, operands: Arrays, axes: Sequence[int | None], size: Any
    ) -> Arrays:
        """For vmap: with the mapped axis in front. No gradient may be summed along it."""
        whole = self.summed_like()
        return tuple(
            move(x, axis, 0)
            if axis is not None
            else xp.broadcast_to(x[None], (size, *x.shape))
            if i in whole
            else x[None]
            for i, (x, axis) in enumerate(zip(operands, axes, strict=True))
        )

    def _broadcast(self, *batches: Sequence[Any]) -> Sequence[Any]:
        batch = tuple(
            next((n for n in lengths if n != 1), 1) for lengths in zip(*batches, strict=True)
        )
        if any(
            n != 1 and n != whole for own in batches for n, whole in zip(own, batch, strict=True)
        ):
            raise ValueError(
                f"{self.name}: the batch axes must broadcast, got {' and '.join(map(str, batches))}"
            )
        return batch

    def result_types(
        self,
        operands: Sequence[Any],
        return_info: bool,
        broadcast: Callable[..., Sequence[Any]] | None = None,
    ) -> list[Description]:
        """From the descriptions of aligned operands, whose batch lengths may be symbolic.

        Lengths that cannot be compared need their framework's own `broadcast` of shapes.
        """
        batches = [
            tuple(shape[: len(shape) - rank])
            for (shape, _), rank in zip(operands, self.ranks, strict=True)
        ]
        batch = tuple((broadcast or self._broadcast)(*batches))
        types = [dtype for _, dtype in operands]
        half = next((dtype for dtype in types if dtype in _HALVES), "float32")
        found: list[Description] = []
        for shape, dtype, like in self.results:
            if dtype == "float32":
                dtype = types[like] if like >= 0 else half
            found.append(((*(batch if like < 0 else batches[like]), *shape), dtype))
        return [*found, (batch, "int32")] if return_info else found

    def finished(self, results: Arrays) -> Arrays:
        """As the user sees them."""
        if not any(self.truths):
            return results
        return tuple(
            x == 1 if is_truth else x
            for x, is_truth in zip(results, (*self.truths, False), strict=False)
        )


class Traces:
    """A routine for each set of item shapes and types that a function has been called with."""

    #: For `torch.compile`, whose graphs can hold a number.
    by_number: ClassVar["weakref.WeakValueDictionary[int, Traces]"] = weakref.WeakValueDictionary()
    _numbers = itertools.count()

    def __init__(
        self,
        name: str,
        names: tuple[str, ...],
        ranks: tuple[int, ...],
        trace: Callable[[Sequence[Description]], Routine],
    ) -> None:
        self.name, self.names, self.ranks, self._trace = name, names, ranks, trace
        self.number = next(self._numbers)
        self.by_number[self.number] = self
        self.gives_tuple = True
        self.latest: Routine | None = None
        self._routines: dict[Any, Routine] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Traces, (self.name, self.names, self.ranks, self._trace)

    def _items(self, operands: Arrays) -> tuple[tuple[tuple[int, ...], Any], ...]:
        for name, x, rank in zip(self.names, operands, self.ranks, strict=True):
            if x.ndim < rank:
                axes = f"{rank} {'axis' if rank == 1 else 'axes'}"
                raise ValueError(
                    f"{self.name}: {name} must have at least {axes}, got shape {tuple(x.shape)}"
                )
        pairs = zip(operands, self.ranks, strict=True)
        return tuple([(tuple(map(int, x.shape[x.ndim - rank :])), x.dtype) for x, rank in pairs])

    def known(self, operands: Arrays) -> Routine | None:
        """None unless arrays like these have been found to need no conversion."""
        found = self._routines.get((type(operands[0].dtype), self._items(operands)))
        self.latest = found or self.latest
        return found

    def routine(self, operands: Arrays) -> Routine:
        """For arrays of one precision."""
        items = self._items(operands)
        named = tuple((shape, dtype_name(dtype)) for shape, dtype in items)
        # Other threads may be here too, with these shapes or others.
        if (found := self._routines.get(named)) is None:
            found = self._trace(named)
            self.gives_tuple = found.is_tuple
            found = self._routines.setdefault(named, found)
        if not any(dtype in _HALVES for _, dtype in named):  # beside one, float32 may be a cast's
            self._routines[type(operands[0].dtype), items] = found
        self.latest = found
        return found
