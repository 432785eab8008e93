"""Keeps a batch that is sharded over devices where it is. Left alone, XLA would gather it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax._src.dispatch import prim_requires_devices_during_lowering
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import NamedSharding, PartitionSpec

from lanewise._types import Array

Run = Callable[..., Sequence[Array]]
show_devices_to = prim_requires_devices_during_lowering.add


def is_partitioned(context: Any) -> bool:
    """Whether XLA will split this program. An exported one could not call back into Python."""
    module = context.module_context
    return bool(
        len(getattr(module.axis_context, "device_assignment", None) or ()) > 1
        and module.axis_context.abstract_mesh is not None
        and not module.lowering_parameters.for_export
    )


def partitioned(run: Run, context: Any, rank: int, sums: bool) -> Callable[..., Sequence[Array]]:
    """`run(result_shapes, *operands)` on each device's part of the `rank` batch axes.

    With `sums`, a result of length 1 on such an axis is a sum along it.
    """
    operands, results = context.avals_in, context.avals_out
    batch = jax.numpy.broadcast_shapes(*(x.shape[:rank] for x in operands))

    def partition(mesh: Any, given: Any, wanted: Any) -> Any:
        split = _mesh_axes(mesh, batch, [*given, *wanted])

        def placed(x: Any) -> NamedSharding:
            pairs = zip(x.shape, split, strict=False)
            return NamedSharding(mesh, PartitionSpec(*(None if n == 1 else m for n, m in pairs)))

        def run_part(*parts: Array) -> list[Array]:
            shapes = [jax.ShapeDtypeStruct(placed(x).shard_shape(x.shape), x.dtype) for x in wanted]
            found = list(run(shapes, *parts))
            for i, x in enumerate(wanted):
                pairs = zip(x.shape, split, strict=False)
                if sums and (shared := [name for n, names in pairs if n == 1 for name in names]):
                    found[i] = jax.lax.psum(found[i], tuple(shared))
            return found

        return mesh, run_part, [*map(placed, wanted)], tuple(map(placed, given))

    typed = next((x.sharding.mesh for x in operands if x.sharding.mesh.explicit_axes), None)
    if typed is not None:  # the shardings are known already
        _, run_part, leaving, entering = partition(typed, operands, results)
        specs = tuple(x.spec for x in entering), [x.spec for x in leaving]
        mapped = jax.shard_map(
            run_part, mesh=typed, in_specs=specs[0], out_specs=specs[1], check_vma=False
        )
        return lambda *arrays: mapped(*jax.sharding.reshard(arrays, entering))

    function = custom_partitioning(lambda *arrays: list(run(list(results), *arrays)))
    factors = [
        [f"b{axis}" if axis < rank and n > 1 else f"x{i}_{axis}" for axis, n in enumerate(x.shape)]
        for i, x in enumerate([*operands, *results])
    ]
    sides = factors[: len(operands)], factors[len(operands) :]
    function.def_partition(
        partition,
        infer_sharding_from_operands=lambda mesh, given, wanted: partition(mesh, given, wanted)[2],
        sharding_rule=" -> ".join(", ".join(map(" ".join, side)) for side in sides),
        need_replication_factors=tuple(x for each in factors for x in each if x[0] == "x"),
    )
    return function


def _mesh_axes(mesh: Any, batch: Sequence[int], arrays: Sequence[Any]) -> list[tuple[str, ...]]:
    """For each batch axis, those of the first array that is split evenly along it."""
    split: list[tuple[str, ...]] = []
    for axis, length in enumerate(batch):
        used = {name for names in split for name in names}
        specs = (getattr(x.sharding, "spec", ()) for x in arrays if x.shape[axis] == length > 1)
        entries = (spec[axis] for spec in specs if len(spec) > axis and spec[axis])
        offers = ((x,) if isinstance(x, str) else x for x in entries)
        even = (x for x in offers if length % math.prod(mesh.shape[name] for name in x) == 0)
        split.append(next((x for x in even if used.isdisjoint(x)), ()))
    return split
