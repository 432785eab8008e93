"""Time lanewise on a GPU beside PyTorch and JAX, on batches of 2^26 elements and a few others."""

import argparse
import json
import os
from pathlib import Path

import torch
from tabulate import tabulate
from tqdm import tqdm

from bench.gpu.cases import CASES
from bench.gpu.peers import PEERS
from bench.gpu.report import SMALL_BATCH, summary
from bench.gpu.timing import Work, copy_bandwidth, measure

DTYPES = ["float32", "float64"]
SIZES = [*range(2, 10), 12, 16, 17, 24, 27, 32, 33, 48, 64, 65, 96, 128, 129, 256, 512]
OTHERS = [peer for peer in PEERS if peer != "torch"]
#: Orders and batches that leave most of a GPU idle.
FEW = [SMALL_BATCH, (96, 64), (1024, 1), (4096, 1)]


def plan_for(operations: list[str], dtypes: list[str], sizes: list[int]) -> list[Work]:
    """Those of `FEW` come too, if they are not above the sizes, or those are the default ones."""
    few = [x for x in FEW if sizes == SIZES or x[0] <= max(sizes)]
    return [
        Work(name, dtype, n, batch, backward)
        for n, batch in [*few, *((n, 0) for n in sizes)]
        for name in operations
        for dtype in dtypes
        for backward in (False, True)[: 2 if n <= 8 else 1]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("--operations", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=DTYPES)
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument(
        "--peers", nargs="*", choices=OTHERS, default=OTHERS, help="besides PyTorch"
    )
    parser.add_argument("--output", type=Path, default=Path("build/bench/gpu.json"))
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, "PyTorch finds no GPU.\n")

    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    torch.manual_seed(0)
    device = torch.cuda.get_device_name()
    bandwidth = copy_bandwidth()
    options.output.parent.mkdir(parents=True, exist_ok=True)
    cells = []
    for work in tqdm(plan_for(options.operations, options.dtypes, options.sizes), disable=None):
        cells.append(measure(work, ["torch", *options.peers], bandwidth))
        # Time on a GPU is dear, so a run that is cut short keeps what it has.
        run = {"device": device, "torch": torch.__version__, "bandwidth": bandwidth, "cells": cells}
        options.output.write_text(json.dumps(run) + "\n")

    print(f"{device}, copying {bandwidth / 1e9:.0f} GB/s. Times are ns per matrix.\n")
    print(tabulate(cells, headers="keys", floatfmt=".3g"), end="\n\n")
    print(summary(cells))


if __name__ == "__main__":
    main()
