"""Dr.Jit: a fused program unrolled, as a frozen function on its LLVM back end."""

from typing import Any

import drjit as dr
from drjit import llvm

from bench.cases import Cell
from bench.fused import FUSED
from bench.fused.unrolled import unrolled
from bench.libraries import Form
from bench.loops import peak, track
from bench.operands import NDArray

VERSION = f"{dr.__version__} (LLVM {dr.detail.llvm_version()[0]})"

set_num_threads = dr.set_thread_count

_TYPES = {"float32": (llvm.Float, llvm.ArrayXf), "float64": (llvm.Float64, llvm.ArrayXf64)}


def _track(cell: Cell) -> Form:
    """One symbolic loop over the steps."""
    statements, (result,) = unrolled(track.STEP, cell.dtype)
    code = compile("\n".join(statements), "unrolled", "exec")
    real, vector = _TYPES[cell.dtype]
    count, length = cell.batch or 1, cell.case.operands[1].rows

    def kernel(log_noise: Any, zs: Any) -> Any:
        item = dr.arange(llvm.UInt32, count)
        noise = dr.exp(dr.gather(vector, log_noise, item, shape=(2, count)))

        def step(t: Any, *carry: Any) -> tuple[Any, ...]:
            z = dr.gather(vector, zs, item * length + t, shape=(2, count))
            entries = {f"x{i}": x for i, x in enumerate([*noise, *carry, *z])}
            exec(code, names := vars(dr) | {"real": real} | entries)
            return t + 1, *(eval(x, names) for x in result.flat)

        first = dr.zeros(llvm.UInt32, count), *(dr.full(real, x, count) for x in track.FIRST_CARRY)
        return dr.while_loop(first, lambda t, *_: t < length, step, mode="symbolic")[-1]

    frozen = dr.freeze(kernel)
    return lambda *operands: frozen(*(real(x.reshape(-1)) for x in operands)).numpy()[:, None, None]


def _peak(cell: Cell) -> Form:
    """One symbolic loop, in which each lane stops by itself."""
    real, vector = _TYPES[cell.dtype]
    count, samples = cell.batch or 1, cell.case.operands[0].cols

    def loop(goes_on: Any, step: Any, first: Any) -> Any:
        return dr.while_loop(first, goes_on, step, mode="symbolic")

    def kernel(stack: Any) -> tuple[Any, Any]:
        item = dr.arange(llvm.UInt32, count)
        ys = dr.gather(vector, stack, item, shape=(samples, count))
        found = peak.by_hand([*ys], peak.TOLERANCE[cell.dtype], real, dr.exp, dr.select, loop)
        outputs = dr.empty(real, 4 * count), dr.empty(real, 16 * count)
        for output, entries in zip(outputs, (found[:4], found[4:]), strict=True):
            dr.scatter(output, vector(entries), item)
        return outputs

    frozen = dr.freeze(kernel)

    def run(ys: NDArray) -> tuple[NDArray, NDArray]:
        parameters, covariance = frozen(real(ys.reshape(-1)))
        return parameters.numpy().reshape(-1, 4), covariance.numpy().reshape(-1, 4, 4)

    return run


def forms(cell: Cell) -> list[Form]:
    if cell.case.program is peak:
        return [_peak(cell)]
    if cell.case.program is track:
        return [_track(cell)]
    statements, results = unrolled(FUSED[cell.case.operation], cell.dtype)
    code = compile("\n".join(statements), "unrolled", "exec")
    real, vector = _TYPES[cell.dtype]
    sizes = [x.rows * x.cols for x in cell.case.operands]
    count = cell.batch or 1

    def kernel(*stacks: Any) -> list[Any]:
        item = dr.arange(llvm.UInt32, count)
        entries = [
            x
            for stack, size in zip(stacks, sizes, strict=True)
            for x in dr.gather(vector, stack, item, shape=(size, count))
        ]
        names = vars(dr) | {"real": real} | {f"x{i}": x for i, x in enumerate(entries)}
        exec(code, names)
        outputs = [dr.empty(real, count * x.size) for x in results]
        for output, result in zip(outputs, results, strict=True):
            dr.scatter(output, vector([eval(x, names) for x in result.flat]), item)
        return outputs

    frozen = dr.freeze(kernel)

    def run(*operands: NDArray) -> tuple[NDArray, ...]:
        outputs = frozen(*(real(x.reshape(-1)) for x in operands))
        return tuple(x.numpy().reshape(-1, *y.shape) for x, y in zip(outputs, results, strict=True))

    return [run]
