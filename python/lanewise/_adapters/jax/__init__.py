"""JAX arrays and tracers."""

import functools
import weakref
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lanewise import _core, _versions

_versions.require("jax", jax.__version__)
if not hasattr(_core, "xla_handler"):
    raise ImportError(
        "lanewise was built without its handlers for JAX. Install one of its wheels, or build it "
        "again with LANEWISE_JAX=1 set: pip install --force-reinstall --no-cache-dir <its source>"
    )

from lanewise._adapters import layout
from lanewise._adapters.convert import Converter
from lanewise._adapters.jax import derivatives  # noqa: F401 - registers them
from lanewise._adapters.jax.primitive import Source, bind, require_constant, stand_ins
from lanewise._operands import plain_flags, unwrapped
from lanewise._programs import call_of
from lanewise._traces import Callee, Trace
from lanewise._types import Array, Arrays, Flags


class _Converter(Converter):
    xp = jnp
    array_type = jax.Array

    def dtype(self, name: str) -> Any:
        return jax.dtypes.canonicalize_dtype(jnp.dtype(name))

    def constant(self, value: Any, like: Array, dtype: Any = None) -> Array:
        return jnp.asarray(value, dtype)

    def hidden(self, value: Array, like: Array) -> Array:
        """As 32-bit words, which JAX does not round where its 64-bit types are off."""
        return value if value.itemsize < 8 else value[..., None].view(np.uint32)

    def promote(self, arrays: list[Array]) -> Any:
        dtype = jnp.result_type(*arrays)
        return dtype if jnp.issubdtype(dtype, jnp.inexact) else jnp.result_type(float)

    def device(self, x: Array) -> None:
        """`jax.jit` places the operands, and names both devices if it cannot."""


_CONVERTER = _Converter()
#: One for each fused program, so that what JAX compiles for it is freed with it.
_JITTED = weakref.WeakKeyDictionary[_core.Program, Any]()


def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    if out is not None:
        raise TypeError(f"{name}: out cannot be used, since JAX's arrays are immutable")
    flags = plain_flags(name, flags)
    return _call(name, tuple(flags.items()), return_info, *_CONVERTER.unify(name, operands, flags))


@functools.partial(jax.jit, static_argnums=(0, 1, 2), inline=True)
def _call(
    name: str, flags: tuple[tuple[str, Any], ...], return_info: bool, *operands: Array
) -> Any:
    lifted = layout.lift(name, operands, dict(flags), stand_ins(operands))
    rank = layout.batch_rank(name, lifted.operands)
    results = bind(call_of(name, lifted.flags), lifted.operands, rank, return_info)
    return unwrapped(lifted.restore(jnp.squeeze, results))


def call_fused(callee: Callee, operands: Arrays, return_info: bool) -> tuple[Trace, Arrays]:
    trace, arrays = _traced(callee, operands)
    if trace.program not in _JITTED:
        function = functools.partial(_call_fused, Source.of(trace.program))
        _JITTED[trace.program] = jax.jit(function, static_argnums=0, inline=True)
    return trace, _CONVERTER.finished(trace, _JITTED[trace.program](return_info, *arrays))


def trace_for(callee: Callee, operands: Arrays) -> Trace:
    return _traced(callee, operands)[0]


def _traced(callee: Callee, operands: Arrays) -> tuple[Trace, Arrays]:
    for x, rank in zip(operands, callee.ranks, strict=True):
        if isinstance(x, jax.Array):
            require_constant(callee.name, x.shape, x.ndim - rank)
    return _CONVERTER.traced(callee, operands)


def _call_fused(source: Source, return_info: bool, *operands: Array) -> Arrays:
    program = source.program
    with jax.enable_x64():  # since a program may take and give 64-bit types all the same
        pairs = zip(operands, program.ports(False), strict=True)
        arrays, rank = layout.aligned(program, tuple(_from_words(x, port[1]) for x, port in pairs))
        results = bind(program, arrays, rank, return_info)
    return tuple(x.astype(_CONVERTER.dtype(x.dtype.name)) for x in results)


def _from_words(x: Array, dtype: str) -> Array:
    if x.dtype != jnp.uint32:
        return x
    if dtype != "complex128":
        return jax.lax.bitcast_convert_type(x, jnp.dtype(dtype))
    return jax.lax.complex(_from_words(x[..., :2], "float64"), _from_words(x[..., 2:], "float64"))
