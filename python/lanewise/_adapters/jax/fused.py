"""Fused functions: one primitive, whose derivatives are calls of itself."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import ad, batching

from lanewise._adapters.jax.primitive import (
    kernel_primitive,
    mapped_size,
    result_avals,
    varying_alike,
)
from lanewise._routine import Routine
from lanewise._types import Array, Arrays, dtype_name


@dataclasses.dataclass(frozen=True)
class Call:
    routine: Routine
    batch_rank: int
    return_info: bool

    @property
    def sums(self) -> bool:
        return bool(self.routine.summed_like())

    def attributes(self) -> dict[str, Any]:
        return {"routine": self.routine.key()}


fused_p = kernel_primitive("lanewise_fused", lambda call: call)


def bind(routine: Routine, operands: Sequence[Array], return_info: bool = False) -> Arrays:
    """A differentiable call, on aligned operands. A rule may be handed a scalar as a number."""
    arrays = tuple(map(jnp.asarray, operands))
    call = Call(routine, routine.batch_rank(arrays), return_info)
    return tuple(fused_p.bind(*varying_alike([*arrays]), call=call))


@fused_p.def_abstract_eval  # type: ignore[untyped-decorator]
def _abstract_eval(*avals: Any, call: Call) -> list[Any]:
    described = [(x.shape, dtype_name(x.dtype)) for x in avals]
    return result_avals(
        avals, call.batch_rank, call.routine.result_types(described, call.return_info)
    )


def _batch(operands: Arrays, axes: Sequence[int | None], *, call: Call) -> Any:
    operands = tuple(map(jnp.asarray, operands))
    mapped = call.routine.mapped(jnp, jnp.moveaxis, operands, axes, mapped_size(operands, axes))
    results = bind(call.routine, mapped, call.return_info)
    return results, (0,) * len(results)


def _jvp(primals: Arrays, tangents: Arrays, *, call: Call) -> Any:
    routine = call.routine
    results = bind(routine, primals, call.return_info)
    moving = tuple(type(x) is not ad.Zero for x in tangents)
    is_live = any(moving) and any(routine.floating)
    found = iter(
        bind(routine.tangents(moving), (*primals, *itertools.compress(tangents, moving)))
        if is_live
        else ()
    )
    return results, [
        next(found)
        if is_live and x.dtype != jnp.int32
        else ad.Zero(jax.typeof(x).to_tangent_aval())
        for x in results
    ]


def _transpose(cotangents: Arrays, *operands: Array, call: Call) -> list[Array]:
    """A routine that is linear in some arguments has the same gradient wherever those are taken."""
    unknown = tuple(map(ad.is_undefined_primal, operands))
    routine, moving, given = call.routine, unknown, list(operands)
    seeded = tuple(type(g) is not ad.Zero for g in cotangents[: len(routine.floating)])
    if not any(seeded):
        return [None] * len(operands)
    if _is_plain_tangent_call(routine, operands, unknown):
        assert routine.tangents_of is not None
        routine, moving = routine.tangents_of
        given = given[: len(moving)]
        each = iter(seeded)
        seeded = tuple(is_floating and next(each) for is_floating in routine.floating)
    given = [
        ad.instantiate_zeros(ad.Zero(x.aval)) if ad.is_undefined_primal(x) else x for x in given
    ]
    # JAX's cotangents are the conjugates of ours.
    seeds = [jnp.conj(g) for g in cotangents if type(g) is not ad.Zero]
    found = iter(bind(routine.gradients(moving, seeded), (*given, *seeds)))
    return [jnp.conj(next(found)) if is_unknown else None for is_unknown in unknown]


def _is_plain_tangent_call(routine: Routine, operands: Arrays, unknown: tuple[bool, ...]) -> bool:
    """Whether just the tangents are unknown, and have their primals' shapes, so that no zeros need
    stand in for them."""
    if routine.tangents_of is None:
        return False
    moving = routine.tangents_of[1]
    if unknown != (False,) * len(moving) + (True,) * sum(moving):
        return False
    pairs = zip(itertools.compress(operands, moving), operands[len(moving) :], strict=True)
    return all(jnp.shape(x) == tangent.aval.shape for x, tangent in pairs)


batching.primitive_batchers[fused_p] = _batch
ad.primitive_jvps[fused_p] = _jvp
ad.primitive_transposes[fused_p] = _transpose
