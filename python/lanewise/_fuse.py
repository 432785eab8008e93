"""Fused functions."""

import functools
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from types import MethodType, NoneType
from typing import Any, overload

from lanewise._dispatch import adapter_for
from lanewise._frameworks import TRACED, common_framework
from lanewise._trace import session, tracing, trees
from lanewise._trace.array import plain, varies
from lanewise._trace.cache import Cache, Call
from lanewise._trace.captures import Wrapper
from lanewise._trace.trees import Ndim
from lanewise._types import Array, Arrays


class Fused(Wrapper):
    """What `fuse` returns. Call it as the function itself, and with ``return_info`` if you like."""

    __module__ = "lanewise"

    def __init__(self, function: Callable[..., Any], ndim: Ndim) -> None:
        functools.update_wrapper(self, function, updated=())
        name = getattr(function, "__name__", "fused function")
        self._signature = inspect.signature(function)
        self._cache = Cache(name, function, _is_method(function, self._signature))
        self._names, self._ndims = _parameters(self._cache, self._signature, ndim)
        #: Serves every call whose arguments are all single arrays.
        self._flat: Call | None = None
        if all(isinstance(x, int) for x in self._ndims):
            self._flat = self._flattened(self._ndims)[0]

    def __call__(self, /, *arguments: Any, return_info: bool = False, **named: Any) -> Any:
        call, arrays = self._bind(arguments, named)
        framework = common_framework(call.name, arrays)
        if framework == TRACED and not session.current():  # constants that an earlier run kept
            arrays = tuple(x if varies(x) else plain(x) for x in arrays)
            framework = common_framework(call.name, arrays)
        if framework == TRACED or (framework is None and session.current()):
            structure, results = tracing.inline(self._cache.function, call, arrays, return_info)
        else:
            trace, results = adapter_for(framework).call_fused(call, arrays, bool(return_info))
            structure = trace.structure
        return trees.returned(structure, results, return_info)

    def explain(self, /, *arguments: Any, target: str | None = None, **named: Any) -> None:
        """Print how it runs, and then its steps, for these arguments or the last ones.

        Nothing is computed. `target` is "cpu", "cuda", or an architecture such as "sm_80" in place
        of sm_90. By default it is where the arguments are. It needs no GPU.
        """
        if "target" in self._names and not isinstance(target, (str, NoneType)):
            named["target"], target = target, None  # the function's own argument of that name
        if target is not None and not re.fullmatch("cpu|cuda|sm_[0-9]{2,3}", str(target)):
            raise ValueError(
                f"explain: target must be 'cpu', 'cuda' or like 'sm_80', got {target!r}"
            )
        trace = self._cache.latest
        if arguments[self._cache.is_method :] or named:
            call, arrays = self._bind(arguments, named)
            trace = adapter_for(common_framework(call.name, arrays)).trace_for(call, arrays)
            target = target or ("cuda" if any(map(_is_on_gpu, arrays)) else None)
        if trace is None:
            raise ValueError(
                f"{self._cache.name}: it has not been called yet; pass explain its arguments"
            )
        print(trace.program.explain("sm_90" if target == "cuda" else target or "cpu"))

    def __get__(self, instance: Any, owner: type | None = None) -> "Fused":
        return _Bound(self, instance) if self._cache.is_method and instance is not None else self

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name if it was decorated in place, since that name no longer finds the function."""
        function = self._cache.function
        module, name = getattr(self, "__module__", ""), getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(module)
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is self:
            if module != "__main__":
                return name
            # Another process may lack this __main__. So cloudpickle sends the function itself, and
            # pickle needs a name that finds it.
            function.__qualname__ = f"{name}.__wrapped__"
        return Fused, (function, ndim_of(self))

    def _bind(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[Call, Arrays]:
        if named or len(arguments) != len(self._ndims):
            arguments = self._in_order(arguments, named)
        for x in arguments:
            if x is None or isinstance(x, (tuple, dict)):
                return self._flattened(arguments)
        return self._flattened(arguments) if self._flat is None else (self._flat, arguments)

    def _flattened(self, arguments: tuple[Any, ...]) -> tuple[Call, Arrays]:
        flat = trees.Arguments(self._cache.name, self._names, self._ndims, arguments)
        if not flat.arrays:
            raise TypeError(f"{self._cache.name}: at least one argument must be an array")
        names, ranks, untraced = tuple(flat.names), tuple(flat.ranks), tuple(flat.untraced)
        return Call(self._cache, names, ranks, flat.structure, untraced), tuple(flat.arrays)

    def _in_order(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        name, count = self._cache.name, len(self._ndims)
        try:
            bound = self._signature.bind(*arguments, **named)
        except TypeError as error:
            raise TypeError(f"{name}: {error}") from None
        given = len(bound.arguments) if bound.kwargs else len(bound.args)
        bound.apply_defaults()
        if given > count or len(bound.args) < count or not set(named) <= set(self._names):
            described = count - self._cache.is_method
            raise TypeError(f"{name}: it takes the {described} arguments that ndim describes")
        return bound.args[:count]


class _Bound(Fused):
    """A fused method of one instance. All instances share the method's traces."""

    def __init__(self, method: Fused, instance: Any) -> None:
        self._method, self._instance = method, instance

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        return self._method(self._instance, *arguments, **named)

    def explain(self, /, *arguments: Any, **named: Any) -> None:
        self._method.explain(self._instance, *arguments, **named)

    def __get__(self, instance: Any, owner: type | None = None) -> Fused:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Bound, (self._method, self._instance)

    @property
    def __name__(self) -> str:
        return self._method._cache.name

    @property
    def __wrapped__(self) -> MethodType:
        return MethodType(self._method.__wrapped__, self._instance)


def ndim_of(fused: Fused) -> tuple[Ndim, ...]:
    """As `fuse` takes it, so without ``self``."""
    own = fused._method if isinstance(fused, _Bound) else fused
    return own._ndims[own._cache.is_method :]


def _is_on_gpu(x: Array) -> bool:
    place = str(getattr(x, "device", getattr(x, "place", ""))).lower()
    return any(word in place for word in ("cuda", "gpu", "rocm"))


def _is_method(function: Callable[..., Any], signature: inspect.Signature) -> bool:
    """Whether it was defined in a class body, and is not bound yet."""
    scope = getattr(function, "__qualname__", "").removesuffix(".__wrapped__").rpartition(".")[0]
    is_in_class = bool(scope) and not scope.endswith("<locals>")
    return is_in_class and next(iter(signature.parameters), None) in ("self", "cls")


def _parameters(
    cache: Cache, signature: inspect.Signature, ndim: Ndim
) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    """The name and the ndim of each argument. A method's first is untraced."""
    parameters = signature.parameters.values()
    named = [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    given = trees.checked(ndim)
    if isinstance(given, Mapping):
        raise TypeError(f"fuse: ndim must have an entry for each argument; write ndim=({ndim},)")
    each = given if isinstance(given, tuple) else (given,) * (len(named) - cache.is_method)
    if not each and isinstance(given, int):
        raise ValueError(
            f"fuse: {cache.name}{signature} needs an ndim for each argument, in a tuple"
        )
    if all(x is None for x in each):
        raise ValueError(f"fuse: ndim must be an integer for at least one argument, got {ndim!r}")
    ndims = (None,) * cache.is_method + each
    try:
        signature.bind(*ndims)
    except TypeError:
        raise ValueError(
            f"fuse: ndim has {len(each)} entries, which does not fit {cache.name}{signature}"
        ) from None
    return tuple(named[i] if i < len(named) else f"argument {i}" for i in range(len(ndims))), ndims


@overload
def fuse(function: Callable[..., Any], *, ndim: Ndim) -> Fused: ...
@overload
def fuse(*, ndim: Ndim) -> Callable[[Callable[..., Any]], Fused]: ...
def fuse(
    function: Callable[..., Any] | None = None, *, ndim: Ndim
) -> Fused | Callable[[Callable[..., Any]], Fused]:
    """Turn a function of one item, in NumPy's notation, into one pass over a whole batch.

    The result takes every framework's arrays, and equals the function called on each item.
    Arguments and results may nest in tuples, named tuples and dicts. The function is traced for
    each set of item shapes and types, and again when a value that it captures has changed.

    Shapes:
        The last ``ndim[i]`` axes of argument i, at most 4, are its item, and the others broadcast.
        ``ndim[i]`` nests as the argument does, and None passes it on untraced. In a class body,
        `ndim` leaves out ``self``.

    Failure:
        The first step that fails in an item makes all its floating-point results NaN. `info` is
        1000 times that step's number, plus the step's own.

    Derivative:
        Those of its steps, which are fused too.

    >>> import lanewise as lw
    >>> @lw.fuse(ndim=(2, 1))
    ... def energy(a, x):
    ...     return x @ lw.solve(a, x) / 2
    >>> energy([[2, 0], [0, 4]], [[2, 0], [2, 4]])
    array([1., 3.])
    """
    return functools.partial(Fused, ndim=ndim) if function is None else Fused(function, ndim)
