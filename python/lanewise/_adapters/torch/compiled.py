"""The way into a graph of `torch.compile` or `torch.export`.

Dynamo cannot follow the tracing of a fused function, so it gets each call as one opaque node. It
also reads an attribute of `_PRESENT`, which its guards and its graph then read at every call. That
keeps captured values current: another program fails the guards, and hidden arguments are inputs.
"""

import types
import uuid
import weakref
from typing import Any

import numpy as np
import torch
from torch._dynamo.source import NumpyTensorSource
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._dynamo.variables import NewGlobalVariable
from torch.fx.experimental.symbolic_shapes import guard_scalar

from lanewise._adapters.torch.calls import run, run_fused
from lanewise._masks import require_unmasked
from lanewise._trace import trees
from lanewise._trace.captures import Captures
from lanewise._traces import Argument, Trace
from lanewise._types import Array, Arrays, Flags


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _unmasked(function: str, x: Array) -> Array:
    require_unmasked(function, "an operand", x)
    return np.asarray(x)


def _as_tensor(function: str, x: Array, device: Any) -> Array:
    return torch.as_tensor(x if type(x) is np.ndarray else _unmasked(function, x), device=device)


def _as_tensors(function: str, operands: Arrays) -> Arrays:
    device = [x.device for x in operands if isinstance(x, torch.Tensor)][0]  # noqa: RUF015
    return tuple(
        [_as_tensor(function, x, device) if isinstance(x, np.ndarray) else x for x in operands]
    )


def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    return _call_in_graph(name, _as_tensors(name, operands), flags, out, return_info)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _call_in_graph(
    name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool
) -> Any:
    """Hidden from Dynamo, which refuses a Function that has a `jvp`. AOTAutograd traces it."""
    numbers = {torch.SymInt: int, torch.SymFloat: float}
    flags = {key: numbers[type(x)](x) if type(x) in numbers else x for key, x in flags.items()}
    return run(name, tuple(operands), flags, out, return_info, True)


def call_fused(callee: Any, operands: Arrays, return_info: bool) -> tuple[Trace, Arrays]:
    operands = _as_tensors(callee.name, operands)
    if not torch.compiler.is_dynamo_compiling():
        return run_fused(callee, operands, return_info, True)
    leaves: list[Any] = []
    nesting = trees.flatten((callee.names, callee.ranks, callee.structure, callee.untraced), leaves)
    key = _new_site(callee.cache, nesting, *[_specialized(x) for x in leaves])
    if not key:
        torch._dynamo.graph_break(
            msg=f"{callee.name} captures a value that the compiled code changes; pass it as an "
            "argument"
        )
        return _run_eagerly(callee, operands, return_info, False)  # type: ignore[no-any-return]
    _trace_site(key, operands)
    version, structure, hidden = getattr(_PRESENT, key)
    results = _fused_in_graph(key, version, operands, hidden, return_info)
    return Trace(None, (), (), structure), results  # type: ignore[arg-type]


def _specialized(x: Any) -> Any:
    """Has Dynamo guard a number's value, and which closure a function is."""
    if isinstance(x, (torch.Tensor, np.ndarray)):
        raise TypeError("in compiled code an array must be traced; give it an ndim, or capture it")
    if isinstance(x, types.FunctionType):
        id(x)
    return guard_scalar(x) if type(x) in (int, float) else x


_run_eagerly = torch.compiler.disable(run_fused)


class _Site:
    """One call of a fused function in one graph. It lives as long as the function."""

    def __init__(self, cache: Any, names: Any, ranks: Any, structure: Any, untraced: Any) -> None:
        self.name, self.names, self.ranks = cache.name, names, ranks
        self.compiled: Trace | None = None
        #: Kept alive, since Dynamo's guards tell tensors apart by their addresses.
        self.hidden: Arrays = ()
        self._cache, self._layout = cache, (names, ranks, structure)
        is_weak = cache.is_method and type(untraced[0]).__weakrefoffset__ != 0
        self._instance = [weakref.ref(x) for x in untraced[:is_weak]]
        self._untraced = untraced[is_weak:]

    def callee(self) -> Any:
        return self._cache.call(*self._layout, (*(x() for x in self._instance), *self._untraced))

    def trace(self, precision: str, arguments: tuple[Argument, ...]) -> Trace:
        self._signature = precision, arguments
        self.compiled = self.present()
        return self.compiled

    def present(self) -> Trace:
        trace: Trace = self.callee().trace(*self._signature)
        return trace


_SITES: weakref.WeakValueDictionary[str, _Site] = weakref.WeakValueDictionary()


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _present(key: str) -> tuple[str, Any, Arrays]:
    if key not in _SITES:
        raise AttributeError(key)
    site = _SITES[key]
    trace = site.present()
    hidden = site.hidden = tuple(map(torch.from_numpy, trace.hidden))
    return f"{trace.program.hash} {trace.dtypes}", trace.structure, hidden


_PRESENT = types.ModuleType("lanewise_call_sites")
vars(_PRESENT)["__getattr__"] = _present


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _new_site(cache: Any, nesting: Any, *leaves: Any) -> str:
    """Its key, or "" if it would read a value that is out of date."""
    key = f"site_{uuid.uuid4().hex}"
    site = _Site(cache, *trees.unflatten(nesting, iter(leaves)))
    if _has_deferred_write(Captures(site.callee().roots())):
        return ""
    _SITES[key] = site
    cache.call_sites.append(site)
    return key


def _has_deferred_write(captures: Captures) -> bool:
    """Whether the compiled code has written to one of them. Dynamo defers such writes."""
    graph: Any = InstructionTranslator.current_tx().output
    arrays = [x for x in captures.values if type(x) is np.ndarray]
    for given in graph.graphargs:  # a NumPy array enters the graph as a tensor on its memory
        is_written = isinstance(given.source, NumpyTensorSource) and given.fake_tensor._version
        if is_written and any(np.may_share_memory(given.example, x) for x in arrays):
            return True

    functions = [x for x in captures.values if isinstance(x, types.FunctionType)]
    cells = [cell for function in functions for cell in function.__closure__ or ()]
    captured, effects = set(map(id, (*captures.values, *cells))), graph.side_effects
    for address, variable in effects.id_to_variable.items():
        addresses = address, id(getattr(variable, "value", variable))
        may_be_captured = isinstance(variable, NewGlobalVariable) or captured.intersection(
            addresses
        )
        names = effects.store_attr_mutations.get(variable, {}).keys()  # none for an entry
        is_read = not names or not names.isdisjoint({"cell_contents", *captures.names})
        if may_be_captured and is_read and effects.is_modified(variable):
            return True
    return False


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _trace_site(key: str, operands: Arrays) -> None:
    """Dynamo runs this at once, on fake tensors, which tell the site its shapes and types."""
    if _SITES[key].compiled is None:
        run_fused(_SITES[key], tuple(operands), False, True)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _fused_in_graph(
    key: str, _version: str, operands: Arrays, hidden: Arrays, return_info: bool
) -> Arrays:
    """It takes the version because Dynamo guards only values that are used."""
    site: Any = _SITES[key]
    trace = site.compiled._replace(hidden=tuple(hidden))
    callee = types.SimpleNamespace(
        name=site.name, names=site.names, ranks=site.ranks, trace=lambda *_: trace
    )
    return tuple(run_fused(callee, tuple(operands), return_info, True)[1])
