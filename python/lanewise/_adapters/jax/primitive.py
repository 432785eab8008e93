"""One primitive for every operation, lowered to the XLA handler in the extension."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir, xla
from jax.sharding import PartitionSpec

from lanewise import _core, _derivatives, _gpu
from lanewise._adapters import layout
from lanewise._adapters.convert import StandIns, described
from lanewise._adapters.jax import sharding
from lanewise._types import Array, Arrays, Flags

FrozenFlags = tuple[tuple[str, Any], ...]

TARGET = "lanewise"
#: By JAX's name for each platform.
_GPUS: dict[str, _gpu.Runtime] = {"cuda": "cuda", "rocm": "hip"}
jax.ffi.register_ffi_target(TARGET, _core.xla_handler("cpu", ""), platform="cpu")
for _platform, _runtime in _GPUS.items():
    _handler = _core.xla_handler(_platform, str(_gpu.module_of(_runtime)))
    jax.ffi.register_ffi_target(TARGET, _handler, platform=_platform.upper())


@dataclasses.dataclass(frozen=True)
class Request:
    """All of a call but its arrays. A primitive takes only those that are `given`."""

    name: str
    flags: FrozenFlags
    given: tuple[bool, ...]
    batch_rank: int
    return_info: bool = False

    @property
    def sums(self) -> bool:
        return "needs" in dict(self.flags)

    def attributes(self) -> dict[str, Any]:
        """As bindings/xla.cc reads them."""
        absent = _derivatives.as_mask([not present for present in self.given])
        values = dict(self.flags, operation=self.name, absent=absent, return_info=self.return_info)
        return {
            key: x if isinstance(x, str) else np.array([x.real, x.imag], np.float64)
            for key, x in values.items()
            if x is not None
        }


class Lowerable(Protocol):
    @property
    def batch_rank(self) -> int: ...

    @property
    def sums(self) -> bool:
        """Whether a result of length 1 on a batch axis is a sum along it."""

    def attributes(self) -> dict[str, Any]: ...


def kernel_primitive(name: str, request_of: Callable[..., Lowerable]) -> Primitive:
    """A primitive that runs the request which `request_of` makes of its parameters."""
    primitive = Primitive(name)
    primitive.multiple_results = True
    primitive.def_impl(functools.partial(xla.apply_primitive, primitive))

    def lower(context: Any, *operands: Any, **parameters: Any) -> Any:
        request = request_of(**parameters)
        attributes = request.attributes()
        if not (request.batch_rank and sharding.is_partitioned(context)):
            return jax.ffi.ffi_lowering(TARGET)(context, *operands, **attributes)
        call: Any = jax.ffi.ffi_call
        function = sharding.partitioned(
            lambda results, *xs: call(TARGET, results)(*xs, **attributes),
            context,
            request.batch_rank,
            sums=request.sums,
        )
        return mlir.lower_fun(function, multiple_results=True)(context, *operands)

    def lower_for(runtime: _gpu.Runtime, context: Any, *operands: Any, **parameters: Any) -> Any:
        _gpu.load(runtime)  # the handler would, but this says how to build a missing one
        return lower(context, *operands, **parameters)

    sharding.show_devices_to(primitive)
    mlir.register_lowering(primitive, lower, platform="cpu")
    for platform, runtime in _GPUS.items():
        mlir.register_lowering(primitive, functools.partial(lower_for, runtime), platform=platform)
    return primitive


operation_p = kernel_primitive("lanewise", lambda request: request)


def bind(name: str, operands: Arrays, flags: Flags, return_info: bool = False) -> Arrays:
    """A differentiable call, in the layout that the rules take."""
    given = tuple(x is not None for x in operands)
    request = Request(
        name, tuple(flags.items()), given, layout.batch_rank(name, operands), return_info
    )
    arrays = varying_alike([x for x in operands if x is not None])
    return tuple(operation_p.bind(*arrays, request=request))


def varying_alike(arrays: list[Array]) -> list[Array]:
    """Under `shard_map`, this is what sums the gradient of an operand that devices share."""
    each = [jax.typeof(x).manual_axis_type.varying for x in arrays]
    union = frozenset().union(*each)
    return [
        x if axes == union else jax.lax.pcast(x, tuple(sorted(union - axes)), to="varying")
        for x, axes in zip(arrays, each, strict=True)
    ]


@operation_p.def_abstract_eval  # type: ignore[untyped-decorator]
def _abstract_eval(*avals: Any, request: Request) -> list[Any]:
    operands = _derivatives.scatter(avals, request.given)
    for x in avals:
        require_constant(request.name, x.shape, request.batch_rank)
    sizes = stand_ins(operands)
    specs = _core.infer(
        request.name, described(operands, sizes), dict(request.flags), request.return_info
    )
    return result_avals(
        avals, request.batch_rank, [(sizes.restore(x), dtype) for x, dtype in specs]
    )


def require_constant(name: str, shape: Sequence[Any], batch_rank: int) -> None:
    if any(map(jax.export.is_symbolic_dim, shape[batch_rank:])):
        raise ValueError(f"{name}: only batch axes may be symbolic, got shape {shape}")


def result_avals(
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


def mapped_size(arrays: Sequence[Array], axes: Sequence[int | None]) -> Any:
    return next(x.shape[i] for x, i in zip(arrays, axes, strict=True) if i is not None)


def _batch(arrays: Arrays, axes: Sequence[int | None], *, request: Request) -> Any:
    size = mapped_size(arrays, axes)
    spread = _derivatives.scatter(arrays, request.given), _derivatives.scatter(axes, request.given)
    operands = layout.mapped_operands(jnp.moveaxis, *spread)
    results = bind(request.name, operands, dict(request.flags), request.return_info)
    return layout.mapped_results(results, size)


batching.primitive_batchers[operation_p] = _batch
