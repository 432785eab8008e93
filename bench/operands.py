"""Seeded random operands, cheap enough for every process to make its own."""

import functools
import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import ml_dtypes
import numpy as np
import numpy.typing as npt

NDArray: TypeAlias = npt.NDArray[Any]

INDEX_LIMIT = 2000
PEAK_PLACES = np.linspace(-4, 4, 24)


def peak(x: Any, height: Any, centre: Any, width: Any, level: Any) -> Any:
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + level


@dataclass(frozen=True)
class Operand:
    rows: int
    cols: int
    kind: Literal[
        "general",
        "lower",
        "positive_definite",
        "hermitian",
        "windows",
        "indices",
        "peak",
        "near_identity",
    ] = "general"
    #: One matrix for the whole batch.
    shared: bool = False
    scale: float = 1

    def make(self, batch: int | None, dtype: str, seed: int) -> NDArray:
        if self.kind == "windows":
            hop = self.cols // 2
            signal = uniform((self.rows, ((batch or 1) + 1) * hop), dtype, seed)
            windows = np.lib.stride_tricks.sliding_window_view(
                signal, self.cols, axis=1, writeable=True
            )
            return windows[:, ::hop].swapaxes(0, 1)

        shape = (*(() if self.shared or batch is None else (batch,)), self.rows, self.cols)
        if self.kind == "indices":
            return np.random.default_rng(seed).integers(INDEX_LIMIT, size=shape)
        if self.kind == "peak":
            truth = [1, 0, 1, 0.2] + uniform((*shape[:-1], 4), "float64", seed) * [
                0.4,
                0.5,
                0.3,
                0.2,
            ]
            noise = np.random.default_rng(seed).normal(0, 0.03, shape)
            return np.asarray(peak(PEAK_PLACES, *np.split(truth, 4, -1)) + noise, dtype)
        if self.kind == "general":
            # The root keeps a determinant near 1, where float32 can hold it at any size.
            return uniform(shape, dtype, seed, self.scale * math.sqrt(3 * math.e / self.rows))
        if self.kind == "near_identity":  # with its eigenvalues in the right half of the plane
            return uniform(shape, dtype, seed, 0.5 / math.sqrt(self.rows)) + np.eye(
                self.rows, dtype=dtype
            )
        if self.kind == "hermitian":
            a = uniform(shape, dtype, seed)
            return np.ascontiguousarray(a + a.conj().swapaxes(-1, -2))

        # A dominant diagonal: a random triangle's condition number grows as 2^n.
        a = uniform(shape, dtype, seed, 0.25 / self.rows)
        a = np.tril(a) if self.kind == "lower" else a + a.conj().swapaxes(-1, -2)
        np.einsum("...ii->...i", a)[...] += 1
        return np.ascontiguousarray(a)


def uniform(shape: tuple[int, ...], dtype: str, seed: int, scale: float = 1) -> NDArray:
    """A fresh array whose real and imaginary parts lie between -scale and scale."""
    element = np.dtype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    if element.kind == "c":
        parts = uniform((*shape, 2), np.finfo(element).dtype.name, seed, scale)
        return parts.view(element).reshape(shape)
    count = math.prod(shape)
    values = _stream(seed, max(count.bit_length(), 22))[:count].reshape(shape)
    return np.multiply(values, scale, dtype=np.result_type(element, np.float32)).astype(
        element, copy=False
    )


@functools.lru_cache(maxsize=8)
def _stream(seed: int, bits: int) -> NDArray:
    return np.random.default_rng(seed).random(1 << bits, np.float32) * 2 - 1
