"""Keeps a function's traces, and traces it again when a captured value has changed."""

import functools
import sys
import threading
from collections.abc import Callable, Hashable
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from lanewise import _core
from lanewise._trace import tracing
from lanewise._trace.captures import Captures
from lanewise._trace.guards import Guards, fingerprint
from lanewise._trace.tracing import Recording
from lanewise._trace.trees import Structure
from lanewise._traces import Argument, Trace

#: For each function: lists of arguments, and programs. For each list: states of the captures.
_MOST_ENTRIES, _MOST_STATES = 128, 16
#: Each is an operand of the kernel. More than these, as from a time at each step, stay constants.
_MOST_HIDDEN = 16

#: Runs the function, with the constants of these numbers as hidden arguments.
Record = Callable[[frozenset[int]], Recording]


class _Entry(NamedTuple):
    """What is known for one list of arguments. It is replaced whole, so it needs no lock."""

    #: The latest first.
    guarded: tuple[tuple[Guards, Trace], ...] = ()
    last: Recording | None = None


class Cache:
    def __init__(self, name: str, function: Callable[..., Any], is_method: bool) -> None:
        self.name, self.function, self.is_method = name, function, is_method
        self.latest: Trace | None = None
        #: What compiled graphs need of this function, for as long as it lives.
        self.call_sites: list[Any] = []
        self._entries: dict[Hashable, _Entry] = {}
        self._programs: dict[Hashable, _core.Program] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.name, self.function, self.is_method)

    def call(self, *layout: Any) -> "Call":
        return Call(self, *layout)

    def trace(self, call: "Call", precision: str, arguments: tuple[Argument, ...]) -> Trace:
        key = precision, arguments, call.structure, call.untraced and fingerprint(call.untraced)
        entry, roots = self._entries.get(key, _EMPTY), call.roots()
        for guards, trace in entry.guarded:
            if guards.hold(roots):
                self.latest = trace
                return trace

        record = functools.partial(tracing.record, self.function, call, precision, arguments)
        captures, recording = self._settled(record, roots, entry.last)
        recording = _with_changes_hidden(record, recording, entry.last)
        with self._lock:
            program = recording.trace.program
            program = _store(
                self._programs, program.hash, self._programs.get(program.hash, program)
            )
            trace = self.latest = recording.trace._replace(program=program)
            guarded = self._entries.get(key, _EMPTY).guarded
            if not captures.is_opaque:
                guarded = ((captures.guards, trace), *guarded)[:_MOST_STATES]
            _store(self._entries, key, _Entry(guarded, recording._replace(trace=trace)))
        return trace

    def _settled(
        self, record: Record, roots: tuple[Any, ...], last: Recording | None
    ) -> tuple[Captures, Recording]:
        """A trace that another run would repeat, and the state in which it would."""
        varying = last.varying if last else frozenset()
        captures = Captures(roots)
        first = _without_writes(record, varying, captures)
        is_repeatable = not captures.is_opaque or (last and first.repeats(last))
        if is_repeatable and captures.guards.hold(roots) and not captures.has_drawn():
            return captures, first

        # The function has side effects, or reads what no guard covers.
        captures = Captures(roots)
        second = _without_writes(record, varying, captures)
        if captures.has_drawn() or not second.repeats(first):
            raise ValueError(
                f"{self.name}: a fused function cannot differ from run to run, as with random "
                "numbers, a counter or the time, since one run stands for every item; compute "
                "those outside, and pass them as an argument"
            )
        return captures if captures.guards.hold(roots) else Captures(roots), second


_EMPTY = _Entry()


class Call:
    """The `Callee` that the adapters see."""

    __slots__ = ("cache", "name", "names", "ranks", "structure", "untraced")

    def __init__(
        self,
        cache: Cache,
        names: tuple[str, ...],
        ranks: tuple[int, ...],
        structure: Structure,
        untraced: tuple[Any, ...],
    ) -> None:
        self.cache, self.name, self.names, self.ranks = cache, cache.name, names, ranks
        self.structure, self.untraced = structure, untraced

    def trace(self, precision: str, arguments: tuple[Argument, ...]) -> Trace:
        trace = _hidden_from_dynamo() if "torch._dynamo" in sys.modules else Cache.trace
        return trace(self.cache, self, precision, arguments)

    def roots(self) -> tuple[Any, ...]:
        """Everything that a run starts from, but the arrays."""
        function, untraced = self.cache.function, self.untraced
        if self.cache.is_method:  # so that only the attributes that it names are guarded
            return MethodType(function, untraced[0]), *untraced[1:]
        return function, *untraced


_UNCOMPILED: list[Callable[..., Trace]] = []


def _hidden_from_dynamo() -> Callable[..., Trace]:
    """`Cache.trace`. After a graph break, Dynamo would compile each function that it calls."""
    if not _UNCOMPILED:
        _UNCOMPILED.append(sys.modules["torch"].compiler.disable(Cache.trace))
    return _UNCOMPILED[0]


def _store(table: dict[Hashable, Any], key: Hashable, value: Any) -> Any:
    """Drops the value that was stored longest ago, if the table is full."""
    table[key] = value
    if len(table) > _MOST_ENTRIES:
        del table[next(iter(table))]
    return value


def _with_changes_hidden(record: Record, now: Recording, last: Recording | None) -> Recording:
    """With the constants that have changed as hidden arguments, so that the program will not."""
    if last is None:
        return now
    varying: frozenset[int] = frozenset()
    if [x[:2] for x in now.constants] == [x[:2] for x in last.constants]:
        pairs = enumerate(zip(now.constants, last.constants, strict=True))
        varying = last.varying | {number for number, (new, old) in pairs if new != old}
    if len({now.constants[number] for number in varying}) > _MOST_HIDDEN:
        varying = frozenset()
    return now if varying == now.varying else record(varying)


def _without_writes(record: Record, varying: frozenset[int], captures: Captures) -> Recording:
    try:
        return record(varying)
    finally:
        if written := [pair for pair in captures.written_arrays() if pair[0].flags.writeable]:
            _refuse_write(functools.partial(record, varying), written)


def _refuse_write(record: Callable[[], Any], written: list[tuple[Any, Any]]) -> None:
    """A run on read-only arrays finds the line. If it writes nothing, another thread did."""
    written.sort(key=lambda pair: pair[0].base is not None)  # NumPy unlocks a view after its base
    arrays, place = [array for array, _ in written], ""
    before = [x.tobytes() for x in arrays]
    for x in arrays:
        x.flags.writeable = False
    try:
        record()
        if before == [x.tobytes() for x in arrays]:  # `ufunc.at` ignores the flag
            return
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        place = "".join(str(error).partition("\n")[1:])
    finally:
        for x in arrays:
            x.flags.writeable = True
    for array, entries in written:
        np.copyto(array, entries)
    raise ValueError(
        f"a fused function cannot write to a captured array; write to a copy of it{place}"
    ) from None
