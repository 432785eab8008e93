"""PaddlePaddle's eager tensors."""

import functools
import itertools
import weakref
from collections.abc import Callable
from typing import Any

import paddle

from lanewise import _core, _cuda, _derivatives
from lanewise._adapters import layout
from lanewise._adapters.convert import Converter, plain_flags, refuse_out, unwrapped
from lanewise._declarations import OPERATIONS
from lanewise._derivatives import Point
from lanewise._derivatives.algebra import Algebra
from lanewise._types import Array, Arrays, Flags, dtype_name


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


def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    flags = plain_flags(name, flags)
    operands = _CONVERTER.unify(name, operands, flags)
    if out is not None:
        _CONVERTER.check_out(name, out, operands[0])
        if _is_tracked((*operands, out)):
            raise refuse_out(name)
        out._bump_inplace_version()
    if not _is_tracked(operands):
        return unwrapped(_run(name, operands, flags, return_info, silent=False, out=out))
    lifted = layout.lift(name, operands, flags)
    results = _apply(name, lifted.operands, lifted.flags, return_info, silent=False)
    return unwrapped(lifted.restore(paddle, results))


def _is_tracked(operands: Arrays) -> bool:
    return paddle.is_grad_enabled() and any(_needs(operands))


def _needs(operands: Arrays) -> tuple[bool, ...]:
    return tuple(not (x is None or x.stop_gradient or x.dtype == paddle.int32) for x in operands)


def _run(
    name: str,
    operands: Arrays,
    flags: Flags,
    return_info: bool,
    silent: bool,
    out: Array | None = None,
) -> Arrays:
    place = next(x for x in operands if x is not None).place
    stream = 0
    if place.is_gpu_place():
        _cuda.load()
        current: Any = paddle.device.current_stream(place).stream_base
        stream = current.raw_stream
        silent = silent or paddle.device.is_current_stream_capturing()
    elif not place.is_cpu_place():
        raise ValueError(f"{name}: tensors must be on a CPU or a CUDA GPU, got {place}")

    def empty(shape: tuple[int, ...], dtype: Any) -> Array:
        return paddle.empty(shape, dtype, device=place)

    to_dlpack = paddle.utils.dlpack.to_dlpack
    return _core.run_dlpack(
        name, operands, flags, out, return_info, silent, to_dlpack, empty, stream
    )


def _apply(name: str, operands: Arrays, flags: Flags, return_info: bool, silent: bool) -> Arrays:
    if not (_is_tracked(operands) and OPERATIONS[name].cotangents):
        return _run(name, operands, flags, return_info, silent)
    tape = _Tape(name, operands, flags)
    results = tape.record(return_info, silent)
    count = OPERATIONS[name].cotangents
    needed = list(itertools.compress(operands, tape.needs))
    tracked = _Layer.apply(tape, lambda: results[:count], needed)  # type: ignore[no-untyped-call]
    tracked[0].register_hook(functools.partial(_refuse_if_spent, name, weakref.ref(tape)))
    return *tracked, *results[count:]


def _refuse_if_spent(name: str, tape: "weakref.ref[_Tape]", _gradient: Array) -> None:
    """`backward` frees a PyLayer even with `retain_graph`, and a second one would crash on it."""
    if tape() is None:
        raise RuntimeError(f"{name}: Paddle cannot run backward twice through it; use paddle.grad")


class _Tape:
    """What a call's gradient needs. It holds no tracked result, which would keep itself alive."""

    def __init__(self, name: str, operands: Arrays, flags: Flags) -> None:
        self.name, self.inputs, self.flags, self.needs = name, operands, flags, _needs(operands)

    def record(self, return_info: bool, silent: bool) -> Arrays:
        save = _derivatives.worth_saving(self.name, self.inputs[0], self.flags)
        outputs = _run(self.name, self.inputs, self.flags | {"save": save}, return_info, silent)
        count, end = len(OPERATIONS[self.name].results), len(outputs) - return_info
        self.results = tuple(x.detach() for x in outputs[:count])
        self.saved = outputs[count:end]
        dtype = dtype_name(self.inputs[0].dtype)
        reads = _derivatives.reads(self.name, self.needs, dtype, self.flags)
        read = itertools.compress(self.inputs + self.results, reads)
        # A PyLayer does not check these.
        self.versions = [(x, x.inplace_version) for x in read if x is not None]
        return outputs[:count] + outputs[end:]

    def pull_back(self, gradients: Arrays) -> Arrays:
        name, inputs, needs = self.name, self.inputs, self.needs
        if any(x.inplace_version != version for x, version in self.versions):
            raise RuntimeError(f"{name}: a tensor that its gradient needs was changed in place")
        if all(g is None for g in gradients):
            return (None,) * len(needs)
        if paddle.is_grad_enabled() or not OPERATIONS[name].has_derivative:
            at = Point(name, inputs, self.results, self.flags, kept=False)  # as they are untracked
            return _derivatives.vjp(_ALGEBRA, at, gradients, needs)
        operands = _derivatives.row_operands(name, inputs + self.results, self.saved, gradients)
        flags = self.flags | {"needs": _derivatives.as_mask(needs)}
        return _derivatives.scatter(_run(name + "_vjp", operands, flags, False, True), needs)


class _Layer(paddle.autograd.PyLayer):
    """Ties results to the operands that need gradients.

    Those come as one list. Of separate arguments, `paddle.grad` demands None for any that it was
    not asked about, and does not say which they are.
    """

    @staticmethod
    def forward(ctx: Any, tape: _Tape, results: Callable[[], Arrays], _tracked: list[Array]) -> Any:
        ctx.tape = tape
        ctx.set_materialize_grads(False)
        return results()

    @staticmethod
    def backward(ctx: Any, *gradients: Array) -> Any:
        tape = ctx.tape
        pairs = zip(tape.inputs, tape.pull_back(gradients), strict=True)
        needed = itertools.compress(pairs, tape.needs)
        return ([paddle.zeros_like(x) if g is None else g for x, g in needed],)
