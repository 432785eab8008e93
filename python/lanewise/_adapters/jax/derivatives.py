"""Hands the derivatives to JAX, and makes first-order gradients run in C++.

JAX gets reverse mode by transposing forward mode. So an operation's JVP is one linear primitive,
`tangent_p`, whose transpose is `pullback_p`, the C++ VJP. Evaluating the first, or transforming
either any further, expands it into the rules.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import PartitionSpec

from lanewise import _derivatives
from lanewise._adapters import layout
from lanewise._adapters.jax.primitive import (
    FrozenFlags,
    Request,
    bind,
    kernel_primitive,
    mapped_size,
    operation_p,
)
from lanewise._adapters.jax.sharding import show_devices_to
from lanewise._declarations import OPERATIONS
from lanewise._derivatives import Blank, Point
from lanewise._derivatives.algebra import Algebra
from lanewise._types import Array, Arrays, Flags


class _Algebra(Algebra):
    xp = jnp

    def call(self, name: str, operands: Arrays, flags: Flags) -> Arrays:
        return bind(name, operands, flags)

    def contract(self, p: Array, q: Array, axes: list[int], alpha: complex) -> Array:
        """By XLA, which can sum a sharded axis where it lies."""
        rank = p.ndim - 2
        kept = [axis for axis in range(rank) if axis not in axes]
        placed = [jax.typeof(x).sharding for x in (p, q)]
        spec = PartitionSpec(*(placed[0].spec[axis] or placed[1].spec[axis] for axis in kept))
        split = next((x.update(spec=spec) for x in placed if any(x.spec)), None)
        row, column, inner = range(rank, rank + 3)
        total = jnp.einsum(
            *(p, [*range(rank), row, inner], q, [*range(rank), column, inner]),
            [*kept, row, column],
            precision="highest",
            out_sharding=split,
        )
        return alpha * jnp.expand_dims(total, axes)


_ALGEBRA = _Algebra()


@dataclasses.dataclass(frozen=True)
class _Site:
    """Where a derivative is taken.

    Both primitives take the arrays that it reads, then the saved ones, and then either a tangent
    for each input in `needs` or a gradient for each result in `live`.
    """

    name: str
    flags: FrozenFlags
    inputs: tuple[Any, ...]  # abstract values, None for an input that is left out
    results: tuple[Any, ...]
    needs: tuple[bool, ...]
    saved: int = 0
    live: tuple[bool, ...] = ()

    def __repr__(self) -> str:
        return self.name

    @property
    def reads(self) -> tuple[bool, ...]:
        read = _derivatives.reads(
            self.name, self.needs, self.inputs[0].dtype.name, dict(self.flags)
        )
        pairs = zip(read, self.inputs + self.results, strict=True)
        return tuple(is_read and x is not None for is_read, x in pairs)

    @property
    def residuals(self) -> int:
        return sum(self.reads) + self.saved

    @property
    def tangent_avals(self) -> list[Any]:
        return [x.to_tangent_aval() for x in self.results[: OPERATIONS[self.name].cotangents]]

    def point(self, arrays: Arrays) -> Point:
        kept = _derivatives.scatter(arrays, self.reads)
        known = tuple(
            Blank(aval.shape, aval.dtype) if x is None and aval is not None else x
            for x, aval in zip(kept, self.inputs + self.results, strict=True)
        )
        count = len(self.inputs)
        return Point(self.name, known[:count], known[count:], dict(self.flags))

    def row_request(self) -> Request:
        given = _derivatives.row_operands(self.name, self.reads, (True,) * self.saved, self.live)
        flags = (*self.flags, ("needs", _derivatives.as_mask(self.needs)))
        rank = layout.batch_rank(self.name, self.inputs)
        return Request(self.name + "_vjp", flags, tuple(map(bool, given)), rank)


def _dense(found: Arrays, avals: Sequence[Any]) -> list[Array]:
    return [ad.zeros_like_aval(a) if x is None else x for x, a in zip(found, avals, strict=True)]


def _tangent_by_rule(*arrays: Array, site: _Site) -> list[Array]:
    tangents = _derivatives.scatter(arrays[site.residuals :], site.needs)
    return _dense(_derivatives.jvp(_ALGEBRA, site.point(arrays), tangents), site.tangent_avals)


def _pullback_by_rule(*arrays: Array, site: _Site) -> list[Array]:
    gradients = _derivatives.scatter(arrays[site.residuals :], site.live)
    found = _derivatives.vjp(_ALGEBRA, site.point(arrays), gradients, site.needs)
    return _dense(tuple(itertools.compress(found, site.needs)), _gradient_avals(site=site))


def _gradient_avals(*_avals: Any, site: _Site) -> list[Any]:
    return [x.strip_weak_type() for x in itertools.compress(site.inputs, site.needs)]


def _pull_back(site: _Site, residuals: Sequence[Array], cotangents: Arrays) -> Arrays:
    """JAX's cotangents are the conjugates of the rules' gradients."""
    live = tuple(type(x) is not ad.Zero for x in cotangents[: OPERATIONS[site.name].cotangents])
    if not any(live):
        return (None,) * sum(site.needs)
    run = pullback_p.bind if OPERATIONS[site.name].has_derivative else _pullback_by_rule
    # A scalar's may be a Python number.
    gradients = (_ALGEBRA.conj(jnp.asarray(g)) for g in itertools.compress(cotangents, live))
    found = run(*residuals, *gradients, site=dataclasses.replace(site, live=live))
    return tuple(map(_ALGEBRA.conj, found))


def _site(request: Request, avals: Sequence[Any], moving: Sequence[bool]) -> _Site:
    results, _ = operation_p.abstract_eval(*avals, request=request)
    return _Site(
        request.name,
        tuple(flag for flag in request.flags if flag[0] != "save"),
        _derivatives.scatter(avals, request.given),
        tuple(results[: len(OPERATIONS[request.name].results)]),
        tuple(map(bool, _derivatives.scatter(moving, request.given))),
    )


def _operation_jvp(primals: Arrays, tangents: Arrays, *, request: Request) -> Any:
    moving = [type(x) is not ad.Zero for x in tangents]
    site = _site(request, [jax.typeof(x) for x in primals], moving)
    adds_saved = _derivatives.worth_saving(site.name, primals[0], dict(site.flags))
    adds_saved &= site.flags == request.flags  # unless an inner derivative already has
    if adds_saved:
        request = dataclasses.replace(request, flags=(*site.flags, ("save", True)))
    outputs = operation_p.bind(*primals, request=request)
    results = outputs[: len(site.results)]
    saved = outputs[len(results) : len(outputs) - request.return_info]
    if adds_saved:
        outputs = [*results, *outputs[len(results) + len(saved) :]]

    kept = itertools.compress((*_derivatives.scatter(primals, request.given), *results), site.reads)
    site = dataclasses.replace(site, saved=len(saved))
    found = tangent_p.bind(*kept, *saved, *itertools.compress(tangents, moving), site=site)
    zeros = [ad.Zero(jax.typeof(x).to_tangent_aval()) for x in outputs[len(found) :]]
    return outputs, [*found, *zeros]


def _operation_transpose(cotangents: Arrays, *arrays: Array, request: Request) -> Arrays:
    """For code that applies an operation to tangents, such as a user's `custom_jvp`."""
    unknown = [ad.is_undefined_primal(x) for x in arrays]
    avals = [x.aval if ad.is_undefined_primal(x) else jax.typeof(x) for x in arrays]
    site = _site(request, avals, unknown)
    operands = _derivatives.scatter(arrays, request.given)
    if any(itertools.compress((*site.needs, *[True] * len(site.results)), site.reads)):
        raise NotImplementedError(f"{site.name}: it is not linear in the operands being transposed")
    found = _pull_back(site, list(itertools.compress(operands, site.reads)), cotangents)
    return _derivatives.scatter(found, unknown)


def _tangent_transpose(cotangents: Arrays, *arrays: Array, site: _Site) -> Arrays:
    found = _pull_back(site, arrays[: site.residuals], cotangents)
    wanted = [ad.is_undefined_primal(x) for x in arrays[site.residuals :]]
    return *[None] * site.residuals, *(x if w else None for x, w in zip(found, wanted, strict=True))


def _jvp_by_rule(
    rule: Callable[..., list[Array]], primals: Arrays, tangents: Arrays, *, site: _Site
) -> Any:
    moving = [type(x) is not ad.Zero for x in tangents]

    def function(*moved: Array) -> list[Array]:
        pairs = zip(primals, _derivatives.scatter(moved, moving), strict=True)
        return rule(*(fixed if x is None else x for fixed, x in pairs), site=site)

    at, along = (tuple(itertools.compress(x, moving)) for x in (primals, tangents))
    return jax.jvp(function, at, along)


def _batch_by_rule(
    rule: Callable[..., list[Array]], arrays: Arrays, axes: Sequence[int | None], *, site: _Site
) -> Any:
    results = jax.vmap(functools.partial(rule, site=site), tuple(axes))(*arrays)
    return results, [0] * len(results)


def _pullback_batch(arrays: Arrays, axes: Sequence[int | None], *, site: _Site) -> Any:
    """Stays in C++ unless a matrix is shared, which the rules then factor only once."""
    if None in axes[: site.residuals]:
        return _batch_by_rule(_pullback_by_rule, arrays, axes, site=site)
    size = mapped_size(arrays, axes)
    pairs = list(zip(arrays, axes, strict=True))
    devices = next(jax.typeof(x).sharding.spec[axis] for x, axis in pairs if axis is not None)

    def mapped(aval: Any) -> Any:
        if aval is None:
            return None
        sharding = aval.sharding.update(spec=PartitionSpec(devices, *aval.sharding.spec))
        return aval.update(shape=(size, *aval.shape), sharding=sharding)

    site = dataclasses.replace(
        site, inputs=tuple(map(mapped, site.inputs)), results=tuple(map(mapped, site.results))
    )
    results = pullback_p.bind(*(batching.bdim_at_front(x, i, size) for x, i in pairs), site=site)
    return results, [0] * len(results)


ad.primitive_jvps[operation_p] = _operation_jvp
ad.primitive_transposes[operation_p] = _operation_transpose

tangent_p = Primitive("lanewise_jvp")
tangent_p.multiple_results = True
show_devices_to(tangent_p)
tangent_p.def_impl(_tangent_by_rule)
tangent_p.def_abstract_eval(lambda *_avals, site: site.tangent_avals)
mlir.register_lowering(tangent_p, mlir.lower_fun(_tangent_by_rule, multiple_results=True))
ad.primitive_jvps[tangent_p] = functools.partial(_jvp_by_rule, _tangent_by_rule)
ad.primitive_transposes[tangent_p] = _tangent_transpose
batching.primitive_batchers[tangent_p] = functools.partial(_batch_by_rule, _tangent_by_rule)

pullback_p = kernel_primitive("lanewise_vjp", lambda site: site.row_request())
pullback_p.def_abstract_eval(_gradient_avals)
ad.primitive_jvps[pullback_p] = functools.partial(_jvp_by_rule, _pullback_by_rule)
batching.primitive_batchers[pullback_p] = _pullback_batch
