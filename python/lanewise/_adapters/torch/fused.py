"""Fused functions: their operator, `lanewise::fused`, and their derivatives."""

import dataclasses
from typing import Any

import torch
from torch.autograd import forward_ad

from lanewise._adapters.torch import autograd, kernels, shapes
from lanewise._routine import Routine
from lanewise._types import Array, Arrays, dtype_name


@dataclasses.dataclass(frozen=True, slots=True)
class Call:
    """All of a call but its tensors."""

    routine: Routine
    return_info: bool = False
    silent: bool = True

    def run(self, operands: Arrays) -> Arrays:
        """For plain tensors. Records nothing for autograd."""
        operands = kernels.addressable(operands)
        conjugated = [x.is_conj() for x in operands]
        return kernels.on_device(
            self.routine.name,
            operands[0].device,
            self.silent,
            lambda how: self.routine.core.run(
                operands, self.return_info, *how, conjugated, kernels.OPENMP
            ),
        )

    def through_operator(self, operands: Arrays) -> Arrays:
        return tuple(_OPERATOR(self.routine.key(), self.return_info, self.silent, [*operands]))

    def dispatch(self, operands: Arrays) -> Arrays:
        return (
            self.run(operands) if kernels.are_plain(operands) else self.through_operator(operands)
        )

    def apply(self, operands: Arrays) -> Arrays:
        """A differentiable call, on aligned operands."""
        is_transformed = autograd.is_transformed()
        if torch._C._is_tracing() or (is_transformed and autograd.is_functionalized()):
            return self.through_operator(operands)  # neither can record a Function
        results: Arrays = (_Transformable if is_transformed else _Function).apply(self, *operands)
        return results


def _remember(ctx: Any, call: Call, operands: Arrays, outputs: Arrays) -> None:
    ctx.routine = call.routine
    ctx.outputs = len(outputs)
    ctx.save_for_backward(*operands)
    ctx.save_for_forward(*operands)
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(*(x for x in outputs if x.dtype == torch.int32))


def _spread(found: Arrays, mask: tuple[bool, ...]) -> list[Array]:
    each = iter(found)
    return [next(each) if is_there else None for is_there in mask]


class _Function(torch.autograd.Function):
    """For plain autograd, where a separate `setup_context` would cost more than a small call."""

    @staticmethod
    def forward(ctx: Any, call: Call, *operands: Array) -> Arrays:
        outputs = call.dispatch(operands)
        _remember(ctx, call, operands, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: Array) -> Arrays:
        routine, moving = ctx.routine, ctx.needs_input_grad[1:]
        pairs = zip(gradients, routine.floating, strict=False)
        seeded = tuple(is_floating and g is not None for g, is_floating in pairs)
        if not any(seeded):
            return (None,) * len(ctx.needs_input_grad)
        seeds = (g for g, is_seeded in zip(gradients, seeded, strict=False) if is_seeded)
        found = Call(routine.gradients(moving, seeded)).apply((*ctx.saved_tensors, *seeds))
        return None, *_spread(found, moving)

    @staticmethod
    def jvp(ctx: Any, _call: None, *tangents: Array) -> Arrays:
        routine, moving = ctx.routine, tuple(x is not None for x in tangents)
        found: Arrays = ()
        if any(routine.floating):
            with forward_ad._set_fwd_grad_enabled(True):  # for any outer `jvp`, as in autograd.py
                given = (
                    *map(autograd.primal_of, ctx.saved_tensors),
                    *(x for x in tangents if x is not None),
                )
                found = Call(routine.tangents(moving)).apply(given)
        return tuple(_spread(found, (*routine.floating, False)[: ctx.outputs]))


@autograd.let_functionalize_pass
class _Transformable(_Function):
    @staticmethod
    def forward(call: Call, *operands: Array) -> Arrays:  # type: ignore[override]
        return call.dispatch(operands)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Arrays) -> None:
        _remember(ctx, inputs[0], inputs[1:], output)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], call: Call, *operands: Array) -> Any:
        mapped = call.routine.mapped(torch, torch.movedim, operands, in_dims[1:], info.batch_size)
        results = dataclasses.replace(call, silent=True).apply(mapped)
        return results, (0,) * len(results)


def _call_named(key: str, return_info: bool, silent: bool) -> Call:
    if key not in Routine.published:
        raise ValueError(
            "lanewise: a compiled program runs a fused function only in the process that traced it"
        )
    return Call(Routine.published[key], return_info, silent)


def _run(key: str, return_info: bool, silent: bool, operands: list[Array]) -> list[Array]:
    return [*_call_named(key, return_info, silent).run(tuple(operands))]


def _differentiated(key: str, return_info: bool, silent: bool, operands: list[Array]) -> Any:
    """A Function calls back here with both modes off."""
    needs_gradient = torch.is_grad_enabled() and any(x.requires_grad for x in operands)
    if (needs_gradient or torch._C._is_fwd_grad_enabled()) and not autograd.is_transformed():
        return [*_Function.apply(_call_named(key, return_info, silent), *operands)]
    with torch._C._AutoDispatchBelowAutograd():
        return _OPERATOR(key, return_info, silent, operands)


def _transformed(key: str, return_info: bool, silent: bool, operands: list[Array]) -> Any:
    if not autograd.is_functionalized():
        return [*_call_named(key, return_info, silent).apply(tuple(operands))]
    return autograd.below_functionalize(_OPERATOR, key, return_info, silent, operands)


def _fake(key: str, return_info: bool, silent: bool, operands: list[Array]) -> list[Array]:
    routine = _call_named(key, return_info, silent).routine
    described = [(x.shape, dtype_name(x.dtype)) for x in operands]
    broadcast = torch.broadcast_shapes if shapes.depend_on_data(operands) else None
    types = routine.result_types(described, return_info, broadcast)
    return [operands[0].new_empty(shape, dtype=getattr(torch, dtype)) for shape, dtype in types]


_LIBRARY = torch.library.Library("lanewise", "FRAGMENT")
_LIBRARY.define(
    "fused(str routine, bool return_info, bool silent, Tensor[] operands) -> Tensor[]",
    tags=(torch.Tag.pt2_compliant_tag,),
)
_OPERATOR = torch.ops.lanewise.fused.default
_LIBRARY.impl("fused", _run, "CompositeExplicitAutograd")
_LIBRARY.impl("fused", _differentiated, "Autograd")
_LIBRARY.impl("fused", _transformed, "FuncTorchDynamicLayerFrontMode")
torch.library.register_fake(_OPERATOR, _fake, lib=_LIBRARY)
