"""What the adapters share about programs. See src/program/program.h.

A program is a single call or a fused function, or a derivative of either. So each framework needs
one operator, and one rule for each of its transforms.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from lanewise._core import Program
from lanewise._declarations import OPERATIONS
from lanewise._types import Array, Arrays, Flags, dtype_name

#: The shape and the name of the type of an array.
Description = tuple[Sequence[Any], str]
#: Real factors of up to this order take longer to allocate, store and load than to compute.
_LARGEST_RECOMPUTED = 20


def call_of(name: str, flags: Flags) -> Program:
    """For flags that are Python's own strings and numbers."""
    return _call_of(name, *flags.items())


@functools.lru_cache(maxsize=1024)
def _call_of(name: str, *flags: tuple[str, Any]) -> Program:
    return Program.call(name, dict(flags))


def is_single_call(program: Program) -> bool:
    return bool(program.operation) and not program.modes


def as_mask(bits: Sequence[bool]) -> int:
    return sum(1 << i for i, bit in enumerate(bits) if bit)


def scatter(values: Sequence[Array], mask: Sequence[Any]) -> Arrays:
    """`values` at the places that `mask` picks, and None at the others."""
    remaining = iter(values)
    return tuple([next(remaining) if picked else None for picked in mask])


def present(arrays: Sequence[Array]) -> list[Array]:
    return [x for x in arrays if x is not None]


def result_blanks(program: Program, operands: Arrays) -> Arrays:
    """Of a derivative: the last operands, which have its results' shapes."""
    return operands[len(operands) - program.result_count :]


def saving(program: Program, first: Array) -> Program:
    """The single call with the flag `save`, if that gives its gradient anything which is slower to
    compute again. Otherwise the program itself."""
    if not (is_single_call(program) and OPERATIONS[program.operation].saved):
        return program
    n = int(first.shape[-1])
    is_cheap = n <= _LARGEST_RECOMPUTED and "complex" not in dtype_name(first.dtype)
    return program if is_cheap else _saving(program, n)


@functools.lru_cache(maxsize=1024)
def _saving(program: Program, n: int) -> Program:
    operation = OPERATIONS[program.operation]
    saves = call_of(program.operation, program.flags | {"save": True})
    inputs = [((n,) * x.rank, "float32") for x in operation.inputs]
    saved = saves.infer(inputs, False)[len(operation.results) :]
    is_worth_it = "save" not in program.flags and any(math.prod(shape) for shape, _ in saved)
    return saves if is_worth_it else program


def without_saved(program: Program, outputs: Arrays, return_info: bool) -> Arrays:
    """What a call that was `saving` would have returned otherwise."""
    return outputs[: len(OPERATIONS[program.operation].results)] + outputs[-1:] * return_info


def _picker(places: list[int]) -> Callable[[Arrays], Arrays]:
    """`itemgetter`, but it gives a tuple for one place too."""
    if len(places) == 1:
        return operator.itemgetter(slice(places[0], places[0] + 1 or None))
    return operator.itemgetter(*places)


class Residuals:
    """What the derivatives of a call read, and so what a framework must keep alive."""

    def __init__(self, program: Program, moving: tuple[bool, ...], dtype: Any) -> None:
        self.program, self.moving = program, moving
        count = len(moving)
        self.result_count = program.result_count
        #: How many of the outputs come before the saved results and `info`.
        self.shown = self.result_count
        self.can_save = False
        reads = [True] * count
        if is_single_call(program):
            self.can_save = OPERATIONS[program.operation].saved > 0
            self.shown = len(OPERATIONS[program.operation].results)
            reads = program.reads(as_mask(moving), dtype_name(dtype))[: count + self.shown]
            reads += ["save" in program.flags] * (self.result_count - self.shown)
        #: The operands that a derivative takes as blanks.
        self.unread = tuple(i for i in range(count) if not reads[i])
        self._blanks = as_mask([not read for read in reads[:count]])
        #: From the operands, the outputs and a last None: what a derivative takes before its seeds,
        #: with None for all that it does not read.
        self.keep = _picker([i if read else -1 for i, read in enumerate(reads)])
        #: From a blank for each operand and a last None: the blanks for a VJP's results.
        self.wanted = _picker([i if moves else -1 for i, moves in enumerate(moving)])

    def derivative(self, mode: str) -> Program:
        return self.program.derivative(mode, self._blanks)

    @functools.cached_property
    def vjp(self) -> Program:
        return self.derivative("vjp")

    @functools.cached_property
    def vjp_without_blanks(self) -> Program:
        return self.program.derivative("vjp", 0)


_cached_residuals = functools.lru_cache(maxsize=1024)(Residuals)


def residuals_for(program: Program, moving: tuple[bool, ...], dtype: Any) -> Residuals:
    """Only those of single calls are kept, so that a fused function is freed with its last user."""
    return (_cached_residuals if program.operation else Residuals)(program, moving, dtype)


@functools.lru_cache(maxsize=1024)
def residuals_of_call(
    name: str, moving: tuple[bool, ...], dtype: Any, *flags: tuple[str, Any]
) -> Residuals:
    """In one look-up, for the smallest calls."""
    return residuals_for(_call_of(name, *flags), moving, dtype)
