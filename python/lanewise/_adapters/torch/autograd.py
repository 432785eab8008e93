"""Hands the derivatives to autograd, forward mode and torch.func."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch._functorch.autograd_function import custom_function_call
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch.autograd import forward_ad
from torch.utils._pytree import tree_map_only

from lanewise import _derivatives
from lanewise._adapters import layout
from lanewise._adapters.convert import unwrapped
from lanewise._adapters.torch import shapes
from lanewise._adapters.torch.kernels import (
    PLAIN_TYPES,
    SHORTCUT,
    Request,
    are_plain,
    as_tuple,
    in_forward_mode,
)
from lanewise._declarations import OPERATIONS
from lanewise._derivatives import Blank
from lanewise._derivatives.algebra import Algebra
from lanewise._derivatives.plan import Plan, plan_for
from lanewise._types import Array, Arrays, Flags

is_transformed = torch._C._are_functorch_transforms_active


class _Algebra(Algebra):
    """In the spellings that both `vmap` and the older one behind `is_grads_batched` can map."""

    xp = torch

    def call(self, name: str, operands: Arrays, flags: Flags) -> Arrays:
        return apply(Request(name, flags), operands)

    def cast(self, x: Array, dtype: Any) -> Array:
        return x.to(dtype)

    def transpose(self, x: Array) -> Array:
        return x.transpose(-1, -2)

    def conj(self, x: Array) -> Array:
        if not x.is_complex():
            return x
        return x.conj() if is_transformed() else x.conj_physical()

    def is_finite(self, x: Array) -> Array:
        return x - x == 0

    def broadcast(self, x: Array, shape: Sequence[int]) -> Array:
        return x.expand(shape)

    def concat(self, parts: list[Array], axis: int) -> Array:
        return torch.cat(parts, axis)

    def to_end(self, x: Array, axes: tuple[int, ...]) -> Array:
        return x.movedim(axes, tuple(range(-len(axes), 0)))


_ALGEBRA = _Algebra()


def is_tracked(operands: Arrays) -> bool:
    """Whether a call on these may be differentiated or mapped."""
    if torch.is_grad_enabled() and torch._C._any_requires_grad(*operands):
        return True
    return is_transformed() or in_forward_mode()


def apply(request: Request, operands: Arrays) -> Arrays:
    """A differentiable call, in the layout that the rules take."""
    if is_transformed() and "needs" in request.flags:
        raise _Gradient.refusal(request.name)
    if is_transformed() and not is_functionalized():
        results: Arrays = _Transformable.apply(request, *operands)
        return results
    if is_transformed() or torch._C._is_tracing():  # neither can record a Function
        operator, arguments = request.as_operator(operands)
        return as_tuple(operator(*arguments))
    if any(_is_grad_batch(x) for x in operands):
        # Such a tensor hides its graph from a Function, though not from the operator's autograd.
        if any(_has_tangent(x) for x in operands):
            raise NotImplementedError(f"{request.name}: is_grads_batched has no forward mode")
        return request.dispatch(operands)
    return _apply_saving(request, operands)


def apply_once(request: Request, operands: Arrays) -> Arrays:
    """For an operator, whose results are settled."""
    function = _Gradient if "needs" in request.flags else _Function
    results: Arrays = function.apply(request, *operands)
    return results


def record(name: str, operands: Arrays, flags: Flags, return_info: bool) -> Any:
    """For the shortcut's tensors, in any layout."""
    first = operands[0]
    if OPERATIONS[name].saved and _should_save(name, flags, first):
        return unwrapped(_apply_saving(Request(name, flags, return_info, False), operands))
    needs = tuple([x is not None and x.requires_grad for x in operands])
    found = _apply_directly(
        plan_for(name, (*flags.items(),), needs, first.dtype, return_info), *operands
    )
    return found[0] if len(found) == 1 else found


def _apply_saving(request: Request, operands: Arrays) -> Arrays:
    saves = _should_save(request.name, request.flags, operands[0])
    if saves:
        request = dataclasses.replace(request, flags=request.flags | {"save": True})
    found: Arrays = _Function.apply(request, *operands)
    count = len(OPERATIONS[request.name].results)
    return found[:count] + found[-1:] * request.return_info if saves else found


def is_functionalized() -> bool:
    functorch = torch._C._functorch
    return functorch.peek_interpreter_stack().key() == functorch.TransformType.Functionalize


def below_functionalize(operator: Any, *arguments: Any) -> Any:
    """Passes a call on to the next transform, since our operators change no operand."""
    interpreter: Any = retrieve_current_functorch_interpreter()
    api: Any = torch._subclasses.functional_tensor.FunctorchFunctionalizeAPI(interpreter)
    # What the pullback of `vjp` saved is still wrapped for a transform that has ended.
    alive = tree_map_only(torch.Tensor, torch._C._functorch.unwrap_if_dead, arguments)
    inner = api.unwrap_tensors(alive)
    with api.redispatch_to_next():
        return api.wrap_tensors(operator(*inner))


def let_functionalize_pass(function: Any) -> Any:
    """PyTorch has no rule for a Function inside `grad` or `jvp` inside `functionalize`. This adds
    one for this Function alone."""
    rules, key = (
        custom_function_call.functorch_table,
        torch._C._functorch.TransformType.Functionalize,
    )
    for_others = rules[key]

    def rule(interpreter: Any, called: Any, *arguments: Any) -> Any:
        if called is function:
            return below_functionalize(function.apply, *arguments)
        return for_others(interpreter, called, *arguments)

    rules[key] = rule
    return function


def _is_grad_batch(x: Array) -> bool:
    return x is not None and torch._C._functorch.is_legacy_batchedtensor(x)


def _has_tangent(x: Array) -> bool:
    return not (
        x is None or _is_grad_batch(x) or forward_ad.unpack_dual(x, level=0).tangent is None
    )


def primal_of(x: Array) -> Array:
    return x if x is None or _is_grad_batch(x) else forward_ad.unpack_dual(x, level=0).primal


def _should_save(name: str, flags: Flags, first: Array) -> bool:
    """Not for an expanded matrix, whose factors would be stored once for each copy; nor if asking
    would fix a size that an exported program is to leave open."""
    if type(first) not in PLAIN_TYPES and shapes.must_stay_open(first.shape):
        return False
    if not (
        torch.is_grad_enabled() and first.ndim and _derivatives.worth_saving(name, first, flags)
    ):
        return False
    return all(
        stride or size == 1 for stride, size in zip(first.stride(), first.shape, strict=True)
    )


def _plan(request: Request, operands: Arrays) -> Plan:
    needs = tuple([x is not None and x.requires_grad for x in operands])
    flags = tuple(request.flags.items())
    return plan_for(request.name, flags, needs, operands[0].dtype, request.return_info)


def _remember(ctx: Any, plan: Plan, operands: Arrays, outputs: Arrays) -> None:
    arrays = (*operands, *outputs, None)
    ctx.tape = plan, plan.blanks(operands)
    ctx.save_for_backward(*plan.keep(arrays))
    ctx.save_for_forward(*operands, *outputs)  # only until the call returns
    ctx.set_materialize_grads(False)
    if len(outputs) > plan.cotangents:
        ctx.mark_non_differentiable(*outputs[plan.cotangents :])


def _pull_back(ctx: Any, *outputs: Array) -> Arrays:
    """With a first None, for the argument before the operands."""
    plan, blanks = ctx.tape
    gradients = outputs[: plan.cotangents]
    for some in gradients:
        if some is not None:
            break
    else:
        return (None,) * (1 + len(plan.needs))
    arrays = [*ctx.saved_tensors]
    for i in blanks:
        arrays[i] = blanks[i]
    if plan.row and not torch.is_grad_enabled():
        found = SHORTCUT.run(plan.row, (*arrays, *gradients), plan.row_flags, False, True)
        if found is None and not (is_transformed() or in_forward_mode()):
            found = _row(plan, arrays, gradients, some)
        if found is not None:
            scattered: Arrays = plan.scatter((*found, None))
            return scattered
    return None, *_derivatives.vjp(_ALGEBRA, plan.point(arrays), gradients, plan.needs)


def _row(plan: Plan, arrays: list[Array], gradients: Arrays, like: Array) -> Arrays | None:
    """None if the call would take an operator, and lacks the layout for that."""
    tensors = tuple(
        like.new_empty((), dtype=x.dtype).expand(x.shape) if type(x) is Blank else x
        for x in (*arrays, *gradients)
    )
    if are_plain(tensors) or layout.is_lifted(plan.name, tensors[: len(plan.needs)], plan.flags):
        return Request(plan.row, plan.row_flags).dispatch(tensors)
    return None


class _Function(torch.autograd.Function):
    """For plain autograd, where a separate `setup_context` would cost more than a small solve."""

    @staticmethod
    def forward(ctx: Any, request: Request, *operands: Array) -> Arrays:
        outputs = request.dispatch(operands)
        _remember(ctx, _plan(request, operands), operands, outputs)
        return outputs

    backward = staticmethod(_pull_back)

    @staticmethod
    def jvp(ctx: Any, _request: None, *tangents: Array) -> Arrays:
        # PyTorch turns forward mode off in here, which would drop the tangents of any outer `jvp`.
        # With it on again, this level's own tangents must be taken off instead.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [*map(primal_of, ctx.saved_tensors)]
            at = ctx.tape[0].point(primals)
            found = _derivatives.jvp(_ALGEBRA, at, tangents)
            # Copied, since the tangent of a result must not be a view of another tensor.
            dense = [
                torch.zeros_like(x) if tangent is None else tangent.clone()
                for x, tangent in zip(at.results, found, strict=False)
            ]
        return *dense, *[None] * (len(primals) - len(tangents) - len(dense))


class _Direct(_Function):
    """For the shortcut, where on one small matrix each line of Python shows."""

    @staticmethod
    def forward(ctx: Any, plan: Plan, *operands: Array) -> Arrays:  # type: ignore[override]
        outputs = SHORTCUT.run(plan.name, operands, plan.flags, plan.return_info, False)
        outputs = outputs or Request(plan.name, plan.flags, plan.return_info, False).run(operands)
        _remember(ctx, plan, operands, outputs)
        return outputs


_apply_directly = super(torch.autograd.Function, _Direct).apply


@let_functionalize_pass
class _Transformable(_Function):
    @staticmethod
    def forward(request: Request, *operands: Array) -> Arrays:  # type: ignore[override]
        return request.dispatch(operands)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Arrays) -> None:
        _remember(ctx, _plan(inputs[0], inputs[1:]), inputs[1:], output)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], request: Request, *operands: Array) -> Any:
        size = info.batch_size
        mapped = layout.mapped_operands(torch.movedim, operands, in_dims[1:])
        return layout.mapped_results(apply(dataclasses.replace(request, silent=True), mapped), size)


class _Gradient(torch.autograd.Function):
    """A `_vjp` row in a recorded graph. It has no derivative, and must not pass for a constant."""

    @staticmethod
    def refusal(name: str) -> NotImplementedError:
        return NotImplementedError(
            f"{name}: a recorded first-order gradient cannot be differentiated or mapped; "
            "record it with create_graph=True or torch.func.grad"
        )

    @staticmethod
    def forward(ctx: Any, request: Request, *operands: Array) -> Arrays:
        ctx.row = request.name
        return request.dispatch(operands)

    @staticmethod
    def backward(ctx: Any, *_derivatives: Array) -> Arrays:
        raise _Gradient.refusal(ctx.row)

    jvp = backward
