"""PaddlePaddle's eager tensors."""

import itertools
from types import SimpleNamespace
from typing import Any, cast

import paddle

from lanewise import _versions

_versions.require("paddlepaddle", paddle.__version__)

from lanewise import _core, _derivatives, _gpu
from lanewise._adapters.convert import Converter, plain_flags, refuse_out, unwrapped
from lanewise._adapters.paddle import graph
from lanewise._declarations import OPERATIONS
from lanewise._derivatives.algebra import Algebra
from lanewise._derivatives.plan import Plan, plan_for
from lanewise._routine import Routine, Traces
from lanewise._types import Array, Arrays, Flags, Function, dtype_name


class _Converter(Converter):
    xp = paddle
    array_type = paddle.Tensor

    def constant(self, value: Any, like: Array, dtype: Any = None) -> Array:
        return paddle.to_tensor(value, dtype, like.place)

    def promote(self, arrays: list[Array]) -> Any:
        names = {dtype_name(x.dtype) for x in arrays if x.is_floating_point() or x.is_complex()}
        if len(names) < 2:
            return self.dtype(names.pop() if names else paddle.get_default_dtype())
        is_double = bool(names & {"float64", "complex128"})
        if names & {"complex64", "complex128"}:
            return paddle.complex128 if is_double else paddle.complex64
        return paddle.float64 if is_double else paddle.float32

    def device(self, x: Array) -> str:
        return str(x.place)


class _Algebra(Algebra):
    """Paddle's `tril` and `triu` have no second derivative, and its `where` has."""

    xp = paddle

    def call(self, name: str, operands: Arrays, flags: Flags) -> Arrays:
        return _apply(name, operands, flags, return_info=False, silent=True)

    def lower(self, x: Array, *, strict: bool = False) -> Array:
        return _selected(super().lower(_trues(x), strict=strict), x)

    def upper(self, x: Array, *, strict: bool = False) -> Array:
        return _selected(super().upper(_trues(x), strict=strict), x)


def _trues(x: Array) -> Array:
    return paddle.ones_like(x, dtype="bool")


def _selected(mask: Array, x: Array) -> Array:
    return paddle.where(mask, x, paddle.zeros_like(x))


_CONVERTER = _Converter()
_ALGEBRA = _Algebra()


def _untraced(function: Function) -> Function:
    """Hides it, and all that it calls, from the bytecode tracer of `to_static`."""
    watch = paddle.base.core.set_eval_frame

    def untraced(*arguments: Any) -> Any:
        tracer = watch(None)
        try:
            return function(*arguments)
        finally:
            watch(tracer)

    return cast(Function, untraced)


def _require_dynamic(name: str) -> None:
    if not paddle.in_dynamic_mode():
        raise TypeError(
            f"{name}: lanewise cannot be part of Paddle's static graph; give to_static "
            "full_graph=False, or call lanewise.compat.paddle, which leaves such calls to Paddle"
        )


@_untraced
def call_fused(traces: Traces, operands: Arrays, return_info: bool) -> Arrays:
    _require_dynamic(traces.name)
    routine, arrays = _CONVERTER.fused_routine(traces, operands)
    return routine.finished(_apply_fused(routine, arrays, return_info))


def _apply_fused(routine: Routine, operands: Arrays, return_info: bool = False) -> Arrays:
    found = list(routine.core.run(operands, return_info, *_queue(routine.name, operands, False)))
    if not (_is_tracked(operands) and any(routine.floating)):
        return tuple(found)
    needs = _needs(operands)
    places = [i for i, is_floating in enumerate(routine.floating) if is_floating]
    versions = [(x, x.inplace_version) for x in operands]

    def pull_back(gradients: Arrays, differentiable: bool) -> Arrays:
        _require_unchanged(routine.name, versions)
        seeds = dict(zip(places, gradients, strict=True))
        seeded = tuple(seeds.get(i) is not None for i in range(len(routine.floating)))
        given = (*operands, *(g for g in gradients if g is not None))
        with paddle.set_grad_enabled(differentiable):
            return _apply_fused(routine.gradients(needs, seeded), given)

    results = tuple(found[i] for i in places)
    for i, x in zip(
        places,
        graph.attach([*itertools.compress(operands, needs)], results, pull_back),
        strict=True,
    ):
        found[i] = x
    return tuple(found)


def _require_unchanged(name: str, versions: list[tuple[Array, int]]) -> None:
    if any(x.inplace_version != version for x, version in versions):
        raise RuntimeError(f"{name}: a tensor that its gradient needs was changed in place")


@_untraced
def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    _require_dynamic(name)
    flags = plain_flags(name, flags)
    operands = _CONVERTER.unify(name, operands, flags)
    if out is not None:
        _CONVERTER.check_out(name, out, operands[0])
        if _is_tracked((*operands, out)):
            raise refuse_out(name)
        out._bump_inplace_version()
        return unwrapped(_run(name, operands, flags, return_info, silent=False, out=out))
    return _record(name, operands, flags, return_info)


@_untraced
def _record(name: str, operands: Arrays, flags: Flags, return_info: bool) -> Any:
    return unwrapped(_apply(name, operands, flags, return_info, silent=False))


_CPU = paddle.CPUPlace()
_SHORTCUT = _core.Shortcut(
    SimpleNamespace(
        xp=paddle,
        types=(paddle.Tensor, paddle.base.framework.EagerParamBase),
        obstacles=(lambda: not paddle.in_dynamic_mode(),),
        is_unusual=lambda x: not x._is_dense_tensor_hold_allocation(),
        is_conjugated=None,
        empty=lambda shape, dtype: paddle._C_ops.empty(shape, dtype, _CPU),
        tracked_if=("stop_gradient", False),
        is_recording=paddle.is_grad_enabled,
        torch_library=None,
        thread_limit=None,
    )
)
_SHORTCUT.open(_record)


def _is_tracked(operands: Arrays) -> bool:
    return paddle.is_grad_enabled() and any(_needs(operands))


def _needs(operands: Arrays) -> tuple[bool, ...]:
    return tuple([not (x is None or x.stop_gradient or x.dtype == paddle.int32) for x in operands])


def _stream_on(place: Any) -> int:
    try:
        # A tensor's own place is of the base class, which `current_stream` refuses.
        current: Any = paddle.device.current_stream(paddle.CUDAPlace(place.gpu_device_id()))
    except (TypeError, ValueError) as error:  # which a drop-in would take for a refusal, and hide
        raise RuntimeError(f"lanewise cannot find Paddle's stream on {place}: {error}") from error
    return int(current.stream_base.cuda_stream)


def _run(
    name: str,
    operands: Arrays,
    flags: Flags,
    return_info: bool,
    silent: bool,
    out: Array | None = None,
) -> Arrays:
    if out is None and (found := _SHORTCUT.run(name, operands, flags, return_info, silent)):
        return found
    return _core.run_dlpack(
        name, operands, flags, out, return_info, *_queue(name, operands, silent)
    )


def _queue(name: str, operands: Arrays, silent: bool) -> tuple[Any, ...]:
    """Whether a call must be silent, and how it reaches Paddle's memory and stream."""
    place = next(x for x in operands if x is not None).place
    stream = 0
    if place.is_gpu_place():
        _gpu.load("cuda")
        stream = _stream_on(place)
        silent = silent or paddle.device.is_current_stream_capturing()
    elif not place.is_cpu_place():
        raise ValueError(f"{name}: tensors must be on a CPU or a CUDA GPU, got {place}")

    def empty(shape: tuple[int, ...], dtype: Any) -> Array:
        return paddle.empty(shape, dtype, device=place)

    return silent, paddle.utils.dlpack.to_dlpack, empty, stream


def _apply(name: str, operands: Arrays, flags: Flags, return_info: bool, silent: bool) -> Arrays:
    needs = _needs(operands)
    inputs = [*itertools.compress(operands, needs)]
    if not (inputs and OPERATIONS[name].cotangents and paddle.is_grad_enabled()):
        return _run(name, operands, flags, return_info, silent)
    if _derivatives.worth_saving(name, operands[0], flags):
        flags = flags | {"save": True}
    outputs = _run(name, operands, flags, return_info, silent)
    plan = plan_for(name, (*flags.items(),), needs, operands[0].dtype, return_info)
    tape = _Tape(plan, operands, outputs)
    tracked = graph.attach(inputs, outputs[: plan.cotangents], tape.pull_back)
    return *tracked, *outputs[plan.cotangents : plan.results], *outputs[-1:] * return_info


class _Tape:
    """What a call's gradient needs. It holds no tracked result, which would keep itself alive."""

    def __init__(self, plan: Plan, inputs: Arrays, outputs: Arrays) -> None:
        kept = plan.keep((*inputs, *outputs, None))
        self.plan, self.arrays = plan, (*inputs, *kept[len(inputs) :])
        self.versions = [(x, x.inplace_version) for x in kept if x is not None]

    def pull_back(self, gradients: Arrays, differentiable: bool) -> Arrays:
        """The gradient of each input that needs one."""
        plan = self.plan
        _require_unchanged(plan.name, self.versions)
        if plan.row and not differentiable:
            return _run(plan.row, (*self.arrays, *gradients), plan.row_flags, False, True)
        at = plan.point(self.arrays, kept=False)  # as the results are untracked
        found = zip(_derivatives.vjp(_ALGEBRA, at, gradients, plan.needs), at.inputs, strict=True)
        needed = itertools.compress(found, plan.needs)
        return tuple(paddle.zeros_like(x) if g is None else g for g, x in needed)
