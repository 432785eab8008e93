"""Numba: a fused program unrolled, in a loop across items that LLVM vectorises. One thread."""

import math
from collections.abc import Sequence
from typing import Any

import llvmlite.binding
import numba
import numpy as np

from bench.cases import Cell
from bench.fused import FUSED
from bench.fused.unrolled import Unrolled, unrolled
from bench.libraries import Form
from bench.operands import NDArray

VERSION = numba.__version__

set_num_threads = numba.set_num_threads

#: Numba ran out of 24 GB while compiling the Riccati recursion's 26,000.
_MOST_STATEMENTS = 5000
#: All but reassociation, which would undo the argument reduction of `exp`.
_FAST_MATH = {"afn", "arcp", "contract", "ninf", "nnan", "nsz"}

#: A tile holds each entry of its items side by side.
_KERNEL = """
def kernel({arrays}):
    tile = np.empty({entries} * {lanes}, real)
    for first in range(0, len(in0), {lanes}):
        count = min({lanes}, len(in0) - first)
        for lane in range(count):
            {loads}
        for lane in range({lanes}):
            {body}
        for lane in range(count):
            {stores}
"""


def _compiled(function: Form) -> Any:
    return numba.njit(function, fastmath=_FAST_MATH, error_model="numpy", forceinline=True)


def _functions(dtype: str) -> dict[str, Any]:
    """With its own `exp` and `log`, since a call of the C library's is not vectorised."""
    real, info = np.dtype(dtype).type, np.finfo(dtype)
    integer, shift, bias = np.dtype(f"int{info.bits}").type, info.nmant, info.maxexp - 1
    ln2_high = real(np.float16(math.log(2)))  # so short that its product with an exponent is exact
    ln2_low = real(np.log(np.longdouble(2)) - ln2_high)
    root_half = real(0.5**0.5).view(integer)
    exp_series = tuple(real(1 / math.factorial(k)) for k in range(shift // 4 + 1, -1, -1))
    atanh_series = tuple(real(2 / (2 * k + 1)) for k in range(shift // 5, -1, -1))

    @_compiled
    def horner(series: tuple[Any, ...], x: Any) -> Any:
        total = real(0)
        for coefficient in series:
            total = total * x + coefficient
        return total

    @_compiled
    def exp(x: Any) -> Any:
        k = np.rint(x * real(1 / math.log(2)))
        power_of_two = integer(integer(integer(k) + bias) << shift).view(real)
        return horner(exp_series, x - k * ln2_high - k * ln2_low) * power_of_two

    @_compiled
    def log(x: Any) -> Any:
        k = integer(integer(real(x).view(integer) - root_half) >> shift)
        mantissa = integer(real(x).view(integer) - (k << shift)).view(real)
        s = (mantissa - real(1)) / (mantissa + real(1))
        return real(k) * real(math.log(2)) + s * horner(atanh_series, s * s)

    return {
        "real": real,
        "exp": exp,
        "log": log,
        "fma": _compiled(lambda a, b, c: a * b + c),
        "rsqrt": _compiled(lambda x: real(1) / math.sqrt(x)),
        "sqrt": math.sqrt,
        "copysign": math.copysign,
        "minimum": min,
    }


def _assigned(targets: Sequence[str], sources: Sequence[str]) -> list[str]:
    return [f"{to} = {source}" for to, source in zip(targets, sources, strict=True)]


def _form(cell: Cell, program: Unrolled, interleaved: int) -> Form:
    sizes = {f"in{i}": x.rows * x.cols for i, x in enumerate(cell.case.operands)}
    inputs = sum(sizes.values())
    sizes |= {f"out{i}": x.size for i, x in enumerate(program.results)}
    lanes = 16 * max(interleaved, 2)
    entries = [f"{name}[first + lane, {j}]" for name, size in sizes.items() for j in range(size)]
    slots = [f"tile[{i * lanes} + lane]" for i in range(len(entries))]
    reads = _assigned([f"x{i}" for i in range(inputs)], slots[:inputs])
    writes = _assigned(slots[inputs:], [x for result in program.results for x in result.flat])
    source = _KERNEL.format(
        arrays=", ".join(sizes),
        entries=len(entries),
        lanes=lanes,
        loads="; ".join(_assigned(slots[:inputs], entries[:inputs])),
        body="; ".join([*reads, *program.statements, *writes]),
        stores="; ".join(_assigned(entries[inputs:], slots[inputs:])),
    )
    names: dict[str, Any] = {"np": np} | _functions(cell.dtype)
    exec(source, names)
    kernel = _compiled(names["kernel"])
    llvmlite.binding.set_option("", f"-force-vector-interleave={interleaved}")
    kernel.compile((getattr(numba, cell.dtype)[:, ::1],) * len(sizes))

    def run(*operands: NDArray) -> tuple[NDArray, ...]:
        count = len(operands[0])
        outputs = tuple(np.empty((count, *x.shape), cell.dtype) for x in program.results)
        kernel(*(x.reshape(count, -1) for x in (*operands, *outputs)))
        return outputs

    return run


def forms(cell: Cell) -> list[Form]:
    """With 1, 2 and 4 vectors interleaved: more hide the latency of roots, and fewer spill less."""
    program = unrolled(FUSED[cell.case.operation], cell.dtype)
    if len(program.statements) > _MOST_STATEMENTS:
        return []
    return [_form(cell, program, interleaved) for interleaved in (1, 2, 4)]
