"""The one primitive, which runs any program through the XLA handler in the extension."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax._src.util import weakref_cache_key_types
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir, xla
from jax.sharding import PartitionSpec

from lanewise import _core, _gpu
from lanewise._adapters import layout
from lanewise._adapters.convert import StandIns, described
from lanewise._adapters.jax import sharding
from lanewise._programs import present, result_blanks, scatter
from lanewise._types import Array, Arrays

TARGET = "lanewise"
#: By JAX's name for each platform.
_GPUS: dict[str, _gpu.Runtime] = {"cuda": "cuda", "rocm": "hip"}
jax.ffi.register_ffi_target(TARGET, _core.xla_handler("cpu", ""), platform="cpu")
for _platform, _runtime in _GPUS.items():
    _handler = _core.xla_handler(_platform, str(_gpu.module_of(_runtime)))
    jax.ffi.register_ffi_target(TARGET, _handler, platform=_platform.upper())


@dataclasses.dataclass(frozen=True)
class Source:
    """A program as its text. JAX's caches then keep no program alive, and equal ones are equal."""

    text: str = dataclasses.field(repr=False)
    name: str = dataclasses.field(compare=False)

    @classmethod
    def of(cls, program: _core.Program) -> "Source":
        return cls(program.text, program.name)

    @property
    def program(self) -> _core.Program:
        return _core.Program.load(self.text)


@dataclasses.dataclass(frozen=True)
class Request:
    """All of a call but its arrays. The primitive takes only those that are `given`."""

    source: Source
    given: tuple[bool, ...]
    batch_rank: int
    return_info: bool = False

    def placed(self, operands: Arrays, results: Sequence[Array]) -> Arrays:
        """The primitive's results, with None for each that a derivative is not asked for."""
        program = self.source.program
        if not program.modes:
            return tuple(results)
        return scatter(results, [x is not None for x in result_blanks(program, operands)])


# Or JAX's cache of abstract values would keep the texts of 2,048 programs that are gone.
weakref_cache_key_types.add(Request)

program_p = Primitive("lanewise")
program_p.multiple_results = True
program_p.def_impl(functools.partial(xla.apply_primitive, program_p))


def bind(
    program: _core.Program, operands: Sequence[Array], batch_rank: int, return_info: bool = False
) -> Arrays:
    """A differentiable call, in the lifted layout. A rule may be handed a scalar as a number."""
    given = tuple(x is not None for x in operands)
    request = Request(Source.of(program), given, batch_rank, return_info)
    arrays = [x if isinstance(x, jax.Array) else jnp.asarray(x) for x in present(operands)]
    return request.placed(tuple(operands), program_p.bind(*varying_alike(arrays), request=request))


def _lower(context: Any, *operands: Any, request: Request) -> Any:
    program = request.source.program
    avals = scatter(context.avals_in, request.given)
    program.check_derivative(described(avals, stand_ins(avals)))
    # As bindings/xla.cc reads them.
    attributes = {
        "program": request.source.text,
        "given": "".join(map("01".__getitem__, request.given)),
    }
    if not (request.batch_rank and sharding.is_partitioned(context)):
        return jax.ffi.ffi_lowering(TARGET)(context, *operands, **attributes)
    call: Any = jax.ffi.ffi_call
    function = sharding.partitioned(
        lambda results, *xs: call(TARGET, results)(*xs, **attributes),
        context,
        request.batch_rank,
        sums=bool(program.modes),
    )
    return mlir.lower_fun(function, multiple_results=True)(context, *operands)


def _lower_for(runtime: _gpu.Runtime, context: Any, *operands: Any, request: Request) -> Any:
    _gpu.load(runtime)  # the handler would, but this says how to build a missing one
    return _lower(context, *operands, request=request)


sharding.show_devices_to(program_p)
mlir.register_lowering(program_p, _lower, platform="cpu")
for _platform, _runtime in _GPUS.items():
    mlir.register_lowering(program_p, functools.partial(_lower_for, _runtime), platform=_platform)


def varying_alike(arrays: list[Array]) -> list[Array]:
    """Under `shard_map`, this is what sums the gradient of an operand that devices share."""
    each = [jax.typeof(x).manual_axis_type.varying for x in arrays]
    union = frozenset().union(*each)
    return [
        x if axes == union else jax.lax.pcast(x, tuple(sorted(union - axes)), to="varying")
        for x, axes in zip(arrays, each, strict=True)
    ]


@program_p.def_abstract_eval  # type: ignore[untyped-decorator]
def _abstract_eval(*avals: Any, request: Request) -> list[Any]:
    program, operands = request.source.program, scatter(avals, request.given)
    for x in avals:
        require_constant(request.source.name, x.shape, request.batch_rank)
    types: Any
    if program.modes:
        types = [(x.shape[:-1], x.dtype) for x in present(result_blanks(program, operands))]
    elif program.operation:
        sizes = stand_ins(operands)
        found = program.infer(described(operands, sizes), request.return_info)
        types = [(sizes.restore(shape), dtype) for shape, dtype in found]
    else:
        types = layout.fused_results(program, [x.shape for x in avals], request.return_info)
    return _result_avals(avals, request.batch_rank, types)


def require_constant(name: str, shape: Sequence[Any], batch_rank: int) -> None:
    if any(map(jax.export.is_symbolic_dim, shape[batch_rank:])):
        raise ValueError(f"{name}: only batch axes may be symbolic, got shape {shape}")


def _result_avals(
    avals: Sequence[Any], batch_rank: int, specs: Sequence[tuple[Any, str]]
) -> list[Any]:
    """Results are sharded as the operands' batch axes are, and their matrices are whole."""
    like = next((x for x in avals if not x.sharding.mesh.empty), avals[0])
    batch = [
        next((x.sharding.spec[axis] for x in avals if x.sharding.spec[axis]), None)
        for axis in range(batch_rank)
    ]
    results = []
    for shape, dtype in specs:
        spec = [None if size == 1 else axes for size, axes in zip(shape, batch, strict=False)]
        placed = like.sharding.update(spec=PartitionSpec(*spec))
        results.append(
            like.update(shape=shape, dtype=jnp.dtype(dtype), weak_type=False, sharding=placed)
        )
    return results


def stand_ins(operands: Arrays) -> StandIns:
    return StandIns(operands, lambda size: not jax.export.is_symbolic_dim(size))


def _batch(arrays: Arrays, axes: Sequence[int | None], *, request: Request) -> Any:
    program = request.source.program
    fronts = [x if i is None else jnp.moveaxis(x, i, 0) for x, i in zip(arrays, axes, strict=True)]
    fronts = [x if isinstance(x, jax.Array) else jnp.asarray(x) for x in fronts]
    size = next(x.shape[0] for x, i in zip(fronts, axes, strict=True) if i is not None)
    run = functools.partial(
        bind, program, batch_rank=request.batch_rank + 1, return_info=request.return_info
    )
    placed = scatter(fronts, request.given), scatter(axes, request.given)
    results, mapped = layout.mapped(program, run, *placed, size, jnp)
    return present(results), [i for x, i in zip(results, mapped, strict=True) if x is not None]


batching.primitive_batchers[program_p] = _batch
