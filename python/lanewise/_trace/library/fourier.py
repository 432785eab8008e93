"""Discrete Fourier transforms, as products with constant matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise._trace.array import implements
from lanewise._trace.library.support import floating, into, reuse
from lanewise._trace.session import refuse
from lanewise._types import Array

#: A matrix of this order already takes 16 MiB.
_LONGEST = 1024

reuse(np.fft, "fft2 fftn ifft2 ifftn irfft2 irfftn rfft2 rfftn")


def _by_matrix(transform: Callable[..., Array], has_real_result: bool) -> Callable[..., Array]:
    def apply(a: Array, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None) -> Array:
        rows = np.moveaxis(floating(a), axis, -1)
        if n is not None:
            rows = rows[..., : n // 2 + 1 if has_real_result else n]
        length = rows.shape[-1]
        if max(length, n or 0) > _LONGEST:
            refuse(f"transform more than {_LONGEST} points", "apply np.fft to the result")
        flat = rows.reshape(-1, length)
        basis: Array = np.eye(length)
        if rows.dtype.kind == "c" and has_real_result:  # which is linear only over the reals
            flat, basis = np.hstack([flat.real, flat.imag]), np.vstack([basis, 1j * basis])
        elif rows.dtype.kind == "c":
            basis = basis + 0j  # for rfft to refuse
        found = flat @ transform(basis, n, norm=norm)
        return into(out, np.moveaxis(found.reshape(*rows.shape[:-1], found.shape[1]), -1, axis))

    return apply


for _name in ("fft", "ifft", "rfft", "ihfft", "irfft", "hfft"):
    _transform = getattr(np.fft, _name)
    implements(_transform)(_by_matrix(_transform, has_real_result=_name in ("irfft", "hfft")))
