"""CuPy arrays, which have no derivatives."""

from typing import Any

import cupy
import numpy as np

from lanewise import _core, _gpu
from lanewise._adapters.convert import Converter
from lanewise._operands import plain_flags, unwrapped
from lanewise._programs import call_of
from lanewise._traces import Callee, Trace
from lanewise._types import Array, Arrays, Flags


class _Converter(Converter):
    xp = cupy
    array_type = cupy.ndarray

    def dtype(self, name: str) -> Any:
        return np.dtype(name)

    def constant(self, value: Any, like: Array, dtype: Any = None) -> Array:
        return cupy.asarray(value, dtype)


_CONVERTER = _Converter()


def _to_dlpack(x: Array) -> Any:
    return x.__dlpack__(stream=-1)  # the call runs on CuPy's own stream, so nothing need wait


def _device_of(operands: Arrays) -> Any:
    _gpu.load("hip" if cupy.cuda.runtime.is_hip else "cuda")
    return next(x for x in operands if isinstance(x, cupy.ndarray)).device


def _queue() -> tuple[Any, ...]:
    """Whether a call must be silent, and how it reaches CuPy's memory and stream."""
    stream = cupy.cuda.get_current_stream()
    # The default stream cannot capture, and asking it is an error while another does. On ROCm,
    # CuPy captures on no stream, and asking is always an error.
    can_capture = stream.ptr != 0 and not cupy.cuda.runtime.is_hip
    return can_capture and stream.is_capturing(), _to_dlpack, cupy.empty, stream.ptr


def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    flags = plain_flags(name, flags)
    with _device_of(operands):
        operands = _CONVERTER.unify(name, operands, flags)
        if out is not None:
            _CONVERTER.check_out(name, out, operands[0])
        return unwrapped(
            _core.run_dlpack(call_of(name, flags), operands, out, return_info, *_queue())
        )


def call_fused(callee: Callee, operands: Arrays, return_info: bool) -> tuple[Trace, Arrays]:
    with _device_of(operands):
        trace, arrays = _CONVERTER.traced(callee, operands)
        found = _core.run_dlpack(trace.program, arrays, None, return_info, *_queue())
        return trace, _CONVERTER.finished(trace, found)


def trace_for(callee: Callee, operands: Arrays) -> Trace:
    return _CONVERTER.traced(callee, operands)[0]
