"""PyTorch tensors: promotion, autocast and `out`, above the derivatives and the kernels."""

import functools
from typing import Any

import torch

from lanewise._adapters import layout
from lanewise._adapters.arguments import traced_as_given
from lanewise._adapters.convert import Converter, refuse_out
from lanewise._adapters.torch import autograd, kernels, shapes
from lanewise._declarations import OPERATIONS
from lanewise._errors import LinAlgError
from lanewise._operands import plain_flags, unwrapped
from lanewise._programs import call_of
from lanewise._traces import Callee, Trace
from lanewise._types import Array, Arrays, Flags


class _Converter(Converter):
    xp = torch
    array_type = torch.Tensor
    scalar_types = (*Converter.scalar_types, torch.SymInt, torch.SymFloat)

    def constant(self, value: Any, like: Array, dtype: Any = None) -> Array:
        """A number that a compiled graph leaves open stays so in a product, but not in a tensor."""
        if not (torch.compiler.is_compiling() and _holds_symbol(value)):
            return torch.as_tensor(value, dtype=dtype, device=like.device)
        if isinstance(value, (list, tuple)):
            return torch.stack([self.constant(x, like, dtype) for x in value])
        if isinstance(value, torch.SymInt):
            return like.new_full((), value, dtype=dtype or torch.int64)
        wide = like.new_ones((), dtype=torch.float64) * value
        return wide.to(dtype or torch.get_default_dtype())

    def plain_number(self, number: Any) -> Any:
        return {torch.SymInt: 0, torch.SymFloat: 0.0}.get(type(number), number)

    def promote(self, arrays: list[Array]) -> Any:
        floating = [x for x in arrays if x.is_floating_point() or x.is_complex()]
        if not floating:
            return torch.get_default_dtype()
        # As in `torch.result_type`, a tensor with no axes widens nothing of its own kind.
        leading = [x.dtype for x in floating if x.ndim > 0] or [x.dtype for x in floating]
        dtype = functools.reduce(torch.promote_types, leading)
        is_complex = any(x.is_complex() for x in floating)
        return torch.promote_types(dtype, torch.complex64) if is_complex else dtype

    def cast(self, x: Array, dtype: Any) -> Array:
        if autograd.is_tracked((x,)) or not kernels.are_plain((x,)) or 0 not in x.stride():
            return x.to(dtype)
        return kernels.distinct(x).to(dtype).expand(x.shape)


def _holds_symbol(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_holds_symbol, value))
    return isinstance(value, (torch.SymInt, torch.SymFloat))


CONVERTER = _Converter()


def run_fused(
    callee: Callee, operands: Arrays, return_info: bool, in_graph: bool
) -> tuple[Trace, Arrays]:
    known = None if in_graph else _traced_as_given(callee, operands)
    if known and not (known.hidden or autograd.is_tracked(operands)):
        results = kernels.SHORTCUT.run(known.program, operands, return_info, False)
        if results is not None:
            return known, CONVERTER.finished(known, results)
    for name, x in zip(callee.names, operands, strict=True):
        if isinstance(x, torch.Tensor):
            _check_layout(callee.name, name, x)
    trace, arrays = CONVERTER.traced(callee, operands, known)
    request = kernels.Request(trace.program, return_info, silent=in_graph)
    if kernels.are_plain(arrays) and not (in_graph or autograd.is_tracked(arrays)):
        return trace, CONVERTER.finished(trace, request.dispatch(arrays))
    return trace, CONVERTER.finished(trace, autograd.apply(request, arrays))


def _traced_as_given(callee: Callee, operands: Arrays) -> Trace | None:
    for x in operands:
        if type(x) is not torch.Tensor or x.is_nested or not (x.is_cpu or x.is_cuda):
            return None
    return traced_as_given(callee, operands, torch.Tensor)


def run(
    name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool, in_graph: bool
) -> Any:
    flags = plain_flags(name, flags)
    operands = CONVERTER.unify(name, operands, flags)
    if out is not None:
        CONVERTER.check_out(name, out, operands[0])
        if torch.is_grad_enabled() and torch._C._any_requires_grad(out, *operands):
            raise refuse_out(name)
    elif torch._C._is_any_autocast_enabled():
        operands = _autocast(name, operands)

    plain = kernels.are_plain((*operands, out))
    if plain and not (in_graph or autograd.is_tracked(operands)):
        request = kernels.Request(call_of(name, flags), return_info, silent=False)
        return unwrapped(request.run(operands) if out is None else _into(request, operands, out))

    if plain and layout.is_lifted(name, operands, flags):
        lifted = layout.Lifted(operands, flags)
    else:
        _check_dense(name, operands)
        lifted = layout.lift(name, operands, flags, shapes.extent_for(operands))
    request = kernels.Request(call_of(name, lifted.flags), return_info, silent=in_graph)
    results = lifted.restore(torch.squeeze, autograd.apply(request, lifted.operands))
    if out is None:
        return unwrapped(results)
    if out.shape != results[0].shape:
        raise ValueError(
            f"{name}: out must have shape {tuple(results[0].shape)}, got {tuple(out.shape)}"
        )
    return unwrapped((out.copy_(results[0]), *results[1:]))


def _check_dense(name: str, operands: Arrays) -> None:
    for declared, x in zip(OPERATIONS[name].inputs, operands, strict=True):
        if x is not None:
            _check_layout(name, declared.name, x)


def _check_layout(function: str, argument: str, x: Array) -> None:
    if x.layout != torch.strided or x.is_nested:
        kind = "a nested tensor" if x.is_nested else x.layout
        raise TypeError(f"{function}: {argument} must be dense, got {kind}")


def _autocast(name: str, operands: Arrays) -> Arrays:
    """As PyTorch treats its own: products in the half type, the rest in float32."""
    kind, dtype = operands[0].device.type, operands[0].dtype
    eligible = dtype in (torch.float32, torch.float16, torch.bfloat16)
    if not (eligible and kind != "meta" and torch.is_autocast_enabled(kind)):
        return operands
    wanted = torch.get_autocast_dtype(kind) if OPERATIONS[name].is_product else torch.float32
    return tuple(
        CONVERTER.cast(x, wanted) if x is not None and x.dtype == dtype else x for x in operands
    )


def _into(request: kernels.Request, operands: Arrays, out: Array) -> Arrays:
    direct = kernels.is_addressable(out) and not out.is_conj()
    target = out if direct else out.new_empty(out.shape)

    def deliver() -> None:
        if direct:
            torch.autograd.graph.increment_version(out)
        else:
            out.copy_(target)

    try:
        results = request.run(operands, target)
    except LinAlgError:
        deliver()
        raise
    deliver()
    return out, *results[1:]
