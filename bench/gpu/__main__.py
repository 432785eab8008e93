"""Time lanewise on a GPU with CUDA events, on batches several times the size of its L2 cache."""

import argparse
import json
import math
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from tabulate import tabulate
from torch.utils.dlpack import from_dlpack
from tqdm import tqdm

from bench.gpu.cases import CASES, residual
from bench.gpu.peers import Call, cublas_call, cupy_call

SIZES = [*range(2, 33), 33, 48, 64, 65, 96, 128, 129, 256, 512, 1024]
PEERS = ("torch", "cupy", "cublas")


def _queued(call: Callable[[], Any], calls: int) -> float:
    start, end = (torch.Event("cuda", enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(calls):
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / calls


def seconds(call: Callable[[], Any]) -> float:
    """Return the median time of a call, after one to warm up.

    Short calls are queued for about 2 ms, so that the GPU does not wait for Python between them.
    """
    first = _queued(call, 1)
    calls = math.ceil(2e-3 / first)
    return statistics.median(_queued(call, calls) for _ in range(5 if first < 0.02 else 1))


def measure(name: str, dtype: str, n: int, batch_bytes: int, bandwidth: float) -> dict[str, Any]:
    """Return one cell: each library's ns per matrix, and lanewise's standing."""
    case = CASES[name]
    element: torch.dtype = getattr(torch, dtype)
    count = max(1, batch_bytes // (n * n * element.itemsize))
    random = partial(torch.randn, dtype=element, device="cuda")
    operands = case.operands(random(count, n, n), random(count, n, 1))
    calls: dict[str, Call | None] = {
        "lanewise": partial(case.lanewise, *operands),
        "torch": partial(case.torch, *operands),
        "cupy": cupy_call(name, operands),
        "cublas": cublas_call(name, operands),
    }
    cell: dict[str, Any] = {"operation": name, "dtype": dtype, "n": n}
    for library, call in calls.items():
        if call is None:
            continue
        error = residual(case, operands, tuple(map(from_dlpack, call())))
        # A peer's inverse may have its small residual on the other side, so it gets more room.
        if not error < (30 if library == "lanewise" else 3000):
            raise RuntimeError(f"{library} has a residual of {error:.0f} in {cell}")
        cell[library] = seconds(call) / count * 1e9
    moved = sum(stack.nbytes for stack in (*operands, *case.lanewise(*operands)))
    cell["speed-up"] = min(cell[peer] for peer in PEERS if peer in cell) / cell["lanewise"]
    cell["of bandwidth"] = moved / count / cell["lanewise"] * 1e9 / bandwidth
    return cell


def standings(cells: list[dict[str, Any]]) -> list[tuple[str, float, float]]:
    """Return each target that the cells bear on, with the measured and the wanted figure."""
    tiny = [cell["of bandwidth"] for cell in cells if cell["n"] <= 8]
    rows = [("least share of copy bandwidth, n <= 8", min(tiny), 0.7)] if tiny else []
    for name in ("inv", "solve", "lu_factor"):
        ratios = [c["speed-up"] for c in cells if c["operation"] == name and c["n"] <= 32]
        if ratios:
            rows.append((f"{name}, mean speed-up, n <= 32", statistics.geometric_mean(ratios), 3))
    return [*rows, ("least speed-up", min(cell["speed-up"] for cell in cells), 0.9)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("--operations", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--dtypes", nargs="+", choices=(kinds := ("float32", "float64")))
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--output", type=Path, default=Path("build/bench/gpu.json"))
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, "PyTorch finds no CUDA GPU.\n")

    torch.manual_seed(0)
    device = torch.cuda.get_device_properties(0)
    batch_bytes = 4 * device.L2_cache_size
    source, target = torch.empty((2, batch_bytes // 4), device="cuda")
    target.copy_(source.normal_())
    bandwidth = 2 * source.nbytes / seconds(partial(target.copy_, source))
    plan = [
        (name, dtype, n)
        for name in options.operations
        for dtype in options.dtypes or kinds
        for n in options.sizes
    ]
    cells = [measure(*cell, batch_bytes, bandwidth) for cell in tqdm(plan)]

    print(f"{device.name}, copying {bandwidth / 1e9:.0f} GB/s. Times are ns per matrix.\n")
    print(tabulate(cells, headers="keys", floatfmt=".3g"), end="\n\n")
    print(tabulate(standings(cells), headers=("target", "measured", "wanted"), floatfmt=".2f"))
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(
        json.dumps({"device": device.name, "bandwidth": bandwidth, "cells": cells}, indent=1)
    )


if __name__ == "__main__":
    main()
