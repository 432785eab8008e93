"""JAX arrays and tracers."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from lanewise import _core, _versions

_versions.require("jax", jax.__version__)
if not hasattr(_core, "xla_handler"):
    raise ImportError(
        "lanewise was built without its handlers for JAX. Install one of its wheels, or build it "
        "again with LANEWISE_JAX=1 set: pip install --force-reinstall --no-cache-dir <its source>"
    )

from lanewise._adapters import layout
from lanewise._adapters.convert import Converter, plain_flags, unwrapped
from lanewise._adapters.jax import derivatives, fused  # noqa: F401 - registers them
from lanewise._adapters.jax.primitive import FrozenFlags, bind, require_constant, stand_ins
from lanewise._routine import Routine, Traces
from lanewise._types import Array, Arrays, Flags


class _Converter(Converter):
    xp = jnp
    array_type = jax.Array

    def dtype(self, name: str) -> Any:
        return jnp.dtype(name)

    def constant(self, value: Any, like: Array, dtype: Any = None) -> Array:
        return jnp.asarray(value, dtype)

    def promote(self, arrays: list[Array]) -> Any:
        dtype = jnp.result_type(*arrays)
        return dtype if jnp.issubdtype(dtype, jnp.inexact) else jnp.result_type(float)

    def device(self, x: Array) -> None:
        """`jax.jit` places the operands, and names both devices if it cannot."""


_CONVERTER = _Converter()


def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    if out is not None:
        raise TypeError(f"{name}: out cannot be used, since JAX's arrays are immutable")
    flags = plain_flags(name, flags)
    return _call(name, tuple(flags.items()), return_info, *_CONVERTER.unify(name, operands, flags))


@functools.partial(jax.jit, static_argnums=(0, 1, 2), inline=True)
def _call(name: str, flags: FrozenFlags, return_info: bool, *operands: Array) -> Any:
    lifted = layout.lift(name, operands, dict(flags), stand_ins(operands))
    results = bind(name, lifted.operands, lifted.flags, return_info)
    return unwrapped(lifted.restore(jnp.squeeze, results))


def call_fused(traces: Traces, operands: Arrays, return_info: bool) -> Arrays:
    for x, rank in zip(operands, traces.ranks, strict=True):
        if isinstance(x, jax.Array):
            require_constant(traces.name, x.shape, x.ndim - rank)
    routine, arrays = _CONVERTER.fused_routine(traces, operands)
    results: Arrays = _call_fused(routine, return_info, *arrays)
    return results


@functools.partial(jax.jit, static_argnums=(0, 1), inline=True)
def _call_fused(routine: Routine, return_info: bool, *operands: Array) -> Arrays:
    return routine.finished(fused.bind(routine, routine.aligned(operands), return_info))
