"""CuPy arrays, which have no derivatives."""

from typing import Any

import cupy
import numpy as np

from lanewise import _core, _gpu
from lanewise._adapters.convert import Converter, plain_flags, unwrapped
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


def call(name: str, operands: Arrays, flags: Flags, out: Array | None, return_info: bool) -> Any:
    _gpu.load("hip" if cupy.cuda.runtime.is_hip else "cuda")
    flags = plain_flags(name, flags)
    with next(x for x in operands if isinstance(x, cupy.ndarray)).device:
        operands = _CONVERTER.unify(name, operands, flags)
        if out is not None:
            _CONVERTER.check_out(name, out, operands[0])
        stream = cupy.cuda.get_current_stream()
        # The default stream cannot capture, and asking it is an error while another does.
        silent = stream.ptr != 0 and stream.is_capturing()
        results = _core.run_dlpack(
            name, operands, flags, out, return_info, silent, _to_dlpack, cupy.empty, stream.ptr
        )
    return unwrapped(results)
