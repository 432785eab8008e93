"""The primitive's rules for JVPs and for transposition. Each binds another program."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import ad
from jax.sharding import PartitionSpec

from lanewise import _core
from lanewise._adapters.jax.primitive import Request, bind, program_p
from lanewise._programs import (
    is_single_call,
    present,
    residuals_for,
    result_blanks,
    saving,
    scatter,
    without_saved,
)
from lanewise._types import Array, Arrays


def _aval(x: Array) -> Any:
    return x.aval if ad.is_undefined_primal(x) else jax.typeof(x)


def _blank(x: Array) -> Array:
    """It lies on the devices as x does."""
    aval = _aval(x)
    placed = aval.sharding.update(spec=PartitionSpec(*aval.sharding.spec, None))
    return ad.zeros_like_aval(aval.update(shape=(*aval.shape, 0), sharding=placed, weak_type=False))


def _is_floating(x: Array) -> bool:
    return x is not None and jnp.issubdtype(_aval(x).dtype, jnp.inexact)


def _jvp(primals: Arrays, tangents: Arrays, *, request: Request) -> Any:
    program, rank = request.source.program, request.batch_rank
    operands = scatter(primals, request.given)
    seeds = [
        None if type(x) is ad.Zero or is_blank else x
        for x, is_blank in zip(scatter(tangents, request.given), program.blanks, strict=True)
    ]
    saves = saving(program, primals[0])
    outputs = bind(saves, operands, rank, request.return_info)
    shown = outputs if saves is program else without_saved(program, outputs, request.return_info)

    residuals = residuals_for(saves, tuple(x is not None for x in seeds), _aval(primals[0]).dtype)
    results = (*outputs[: residuals.shown], *[None] * residuals.result_count)
    blanks = [_blank(x) if _is_floating(x) else None for x in results[: residuals.result_count]]
    found: Arrays = ()
    if present(seeds) and present(blanks):
        kept = [*residuals.keep((*operands, *outputs, None))]
        for i in residuals.unread:
            kept[i] = None if operands[i] is None else _blank(operands[i])
        found = bind(residuals.derivative("jvp"), (*kept, *seeds, *blanks), rank)
    pairs = [
        (x, d) for x, d in zip(shown, (*found, *[None] * len(shown)), strict=False) if x is not None
    ]
    return [x for x, _ in pairs], [
        ad.Zero(jax.typeof(x).to_tangent_aval()) if d is None else d for x, d in pairs
    ]


def _transpose(cotangents: Arrays, *arrays: Array, request: Request) -> list[Array]:
    program, operands = request.source.program, scatter(arrays, request.given)
    # JAX's cotangents are the conjugates of lanewise's gradients.
    given = [None if type(g) is ad.Zero else jnp.conj(g) for g in cotangents]
    seeds = (*request.placed(operands, given), None, None)[: program.result_count]
    if not present(seeds):
        return [None] * len(arrays)
    vjp, known, linear = _gradient_program(program, operands)
    blanks = [_blank(x) if ad.is_undefined_primal(x) else None for x in linear]
    found = bind(vjp, (*known, *seeds, *blanks), request.batch_rank)
    return [*scatter([*map(jnp.conj, present(found))], [*map(ad.is_undefined_primal, arrays)])]


def _gradient_program(
    program: _core.Program, operands: Arrays
) -> tuple[_core.Program, Arrays, Arrays]:
    """The VJP that transposes a program, its operands before the seeds, and those it is for."""
    unknown = tuple(map(ad.is_undefined_primal, operands))
    if program.modes[-1:] == ["jvp"]:
        count = program.tangent_count
        first = len(operands) - len(result_blanks(program, operands)) - count
        if not any(unknown[:first]):  # as reverse mode has it: the VJP at the same point
            return program.transposed(), operands[:first], operands[first : first + count]

    # A program that is linear in some operands has the same gradient wherever those are taken.
    residuals = residuals_for(program, unknown, _aval(operands[0]).dtype)
    known = [*residuals.keep((*operands, *["a result"] * residuals.result_count, None))]
    if is_single_call(program) and any(
        isinstance(x, str) or ad.is_undefined_primal(x) for x in known
    ):
        raise NotImplementedError(
            f"{program.name}: it is not linear in the operands being transposed"
        )
    for i in residuals.unread:
        known[i] = None if operands[i] is None else _blank(operands[i])
    zeros = (ad.zeros_like_aval(x.aval) if ad.is_undefined_primal(x) else x for x in known)
    return residuals.vjp, tuple(zeros), operands


ad.primitive_jvps[program_p] = _jvp
ad.primitive_transposes[program_p] = _transpose
