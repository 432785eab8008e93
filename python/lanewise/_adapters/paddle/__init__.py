"""PaddlePaddle's eager tensors."""

import itertools
from types import SimpleNamespace
from typing import Any, cast

import paddle

from lanewise import _versions

_versions.require("paddlepaddle", paddle.__version__)

from lanewise import _core, _gpu
from lanewise._adapters.convert import Converter, refuse_out
from lanewise._adapters.paddle import graph
from lanewise._operands import FLOATING, plain_flags, unwrapped
from lanewise._programs import call_of, residuals_for, saving, scatter, without_saved
from lanewise._traces import Callee, Trace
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


_CONVERTER = _Converter()
#: Each type maps to itself, since a tensor's `dtype` is a new object, and slow to compare.
_FLOATING = {(x := getattr(paddle, name)): x for name in FLOATING}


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
def call_fused(callee: Callee, operands: Arrays, return_info: bool) -> tuple[Trace, Arrays]:
    _require_dynamic(callee.name)
    trace, arrays = _CONVERTER.traced(callee, operands)
    return trace, _CONVERTER.finished(trace, _apply(trace.program, arrays, return_info))


def trace_for(callee: Callee, operands: Arrays) -> Trace:
    return _CONVERTER.traced(callee, operands)[0]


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
        return unwrapped(_run(call_of(name, flags), operands, return_info, out))
    return _record(name, operands, flags, return_info)


@_untraced
def _record(name: str, operands: Arrays, flags: Flags, return_info: bool) -> Any:
    return unwrapped(_apply(call_of(name, flags), operands, return_info))


_CPU = paddle.CPUPlace()
_SHORTCUT = _core.Shortcut(
    SimpleNamespace(
        xp=paddle,
        types=(paddle.Tensor, paddle.base.framework.EagerParamBase),
        obstacles=(lambda: not paddle.in_dynamic_mode(),),
        is_unusual=lambda x: not x._is_dense_tensor_hold_allocation(),
        is_conjugated=None,
        empty=lambda shape, dtype, _: paddle._C_ops.empty(shape, dtype, _CPU),
        is_capturing=None,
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
    return tuple(
        [
            not (x is None or type(x) is tuple or x.stop_gradient) and x.dtype in _FLOATING
            for x in operands
        ]
    )


def _stream_on(place: Any) -> int:
    try:
        # A tensor's own place is of the base class, which `current_stream` refuses.
        current: Any = paddle.device.current_stream(paddle.CUDAPlace(place.gpu_device_id()))
    except (TypeError, ValueError) as error:  # which a drop-in would take for a refusal, and hide
        raise RuntimeError(f"lanewise cannot find Paddle's stream on {place}: {error}") from error
    return int(current.stream_base.cuda_stream)


def _run(
    program: _core.Program, operands: Arrays, return_info: bool = False, out: Array | None = None
) -> Arrays:
    """A blank is a pair of a shape and a type."""
    if out is None and (found := _SHORTCUT.run(program, operands, return_info, False)):
        return found
    named = tuple((x[0], dtype_name(x[1])) if type(x) is tuple else x for x in operands)
    return _core.run_dlpack(program, named, out, return_info, *_queue(program.name, operands))


def _queue(name: str, operands: Arrays) -> tuple[Any, ...]:
    """Whether a call must be silent, and how it reaches Paddle's memory and stream."""
    place = next(x for x in operands if isinstance(x, paddle.Tensor)).place
    silent, stream = False, 0
    if place.is_gpu_place():
        _gpu.load("cuda")
        stream = _stream_on(place)
        silent = paddle.device.is_current_stream_capturing()
    elif not place.is_cpu_place():
        raise ValueError(f"{name}: tensors must be on a CPU or a CUDA GPU, got {place}")

    def empty(shape: tuple[int, ...], dtype: Any) -> Array:
        return paddle.empty(shape, dtype, device=place)

    return silent, paddle.utils.dlpack.to_dlpack, empty, stream


def _apply(program: _core.Program, operands: Arrays, return_info: bool = False) -> Arrays:
    """A differentiable call."""
    needs = _needs(operands)
    if not (any(needs) and paddle.is_grad_enabled()):
        return _run(program, operands, return_info)
    saves = saving(program, operands[0])
    outputs = _run(saves, operands, return_info)
    shown = outputs if saves is program else without_saved(program, outputs, return_info)
    is_seeded = [x is not None and x.dtype in _FLOATING for x in shown]
    if not any(is_seeded):
        return shown
    pull_back = _Tape(saves, needs, operands, outputs, is_seeded).pull_back
    results = (*itertools.compress(shown, is_seeded),)
    tracked = iter(graph.attach([*itertools.compress(operands, needs)], results, pull_back))
    return tuple([next(tracked) if seeded else x for x, seeded in zip(shown, is_seeded)])  # noqa: B905


class _Tape:
    """What a call's gradient needs. It holds no tracked result, which would keep itself alive."""

    def __init__(
        self,
        program: _core.Program,
        needs: tuple[bool, ...],
        operands: Arrays,
        outputs: Arrays,
        is_seeded: list[bool],
    ) -> None:
        self.residuals = residuals_for(program, needs, operands[0].dtype)
        kept = self.residuals.keep((*operands, *outputs, None))
        self.operands, self.results, self.is_seeded = operands, kept[len(operands) :], is_seeded
        self.versions = [
            (x, x.inplace_version) for x in kept if x is not None and type(x) is not tuple
        ]

    def pull_back(self, gradients: Arrays, differentiable: bool) -> Arrays:
        """The gradient of each operand that needs one."""
        program, needs = self.residuals.program, self.residuals.moving
        if any(x.inplace_version != version for x, version in self.versions):
            raise RuntimeError(
                f"{program.name}: a tensor that its gradient needs was changed in place"
            )
        results = self.results
        if differentiable:  # those that are kept are not tracked, so they are computed again
            results = (None,) * len(results)
        seeds = (*scatter(gradients, self.is_seeded), None, None)[: program.result_count]
        pairs = zip(self.operands, needs)  # noqa: B905
        blanks = [(x.shape, _FLOATING[x.dtype]) if moves else None for x, moves in pairs]
        given = (*self.operands, *results, *seeds, *blanks)
        vjp = self.residuals.vjp_without_blanks
        if not differentiable:
            return (*itertools.compress(_run(vjp, given), needs),)
        with paddle.set_grad_enabled(True):
            return (*itertools.compress(_apply(vjp, given), needs),)
