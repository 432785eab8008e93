"""Time fused functions on a GPU beside `jax.jit`, both on JAX's arrays."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from tabulate import tabulate
from tqdm import tqdm

import lanewise as lw
from bench.cases import Cell, Mode
from bench.fused import FUSED
from bench.gpu import clock
from bench.libraries import as_tuple, lanewise
from bench.libraries import jax as jax_peer
from bench.loops import LOOPS

PROGRAMS = FUSED | LOOPS
#: Of a batch's operands. No batch has over 2^20 items.
ELEMENTS = 2**26
#: The operands repeat after so many items, since the host takes longer to make them.
DISTINCT = 4096
Row = dict[str, Any]


def cell_for(name: str, dtype: str, batch: int) -> Cell:
    return Cell(PROGRAMS[name].TITLE, dtype, 0, batch)


def seconds(call: Callable[..., Any], *operands: Any) -> float:
    return clock.seconds(lambda: call(*operands), jax.block_until_ready)


def _jitted(form: Callable[..., Any], mode: Mode) -> Callable[..., Any]:
    """With backward, it also gives the gradients of the first result's sum of squares."""

    def with_gradients(*operands: Any) -> Any:
        first, pull_back = jax.vjp(lambda *x: as_tuple(form(*x))[0], *operands)
        return first, *pull_back(2 * first)

    return jax.jit(with_gradients if mode == "backward" else lambda *x: as_tuple(form(*x)))


def check(name: str, found: Any, expected: Any) -> None:
    """The median item must agree, since ties and stopping rules may part a few."""
    for x, right in zip(found, expected, strict=True):
        x, right = (
            np.asarray(y[:DISTINCT], float).reshape(min(len(y), DISTINCT), -1) for y in (x, right)
        )
        errors = np.abs(x - right).max(1) / np.abs(right).max(1)
        if not (np.isfinite(x).all() and np.nanmedian(errors) < 1e-3):
            raise ArithmeticError(f"{name} differs from JAX by {np.nanmedian(errors):.1e}")


def measure(name: str, dtype: str, mode: Mode, bandwidth: float, elements: int = ELEMENTS) -> Row:
    count = min(2**20, elements // sum(x.rows * x.cols for x in PROGRAMS[name].OPERANDS))
    cell = cell_for(name, dtype, min(count, DISTINCT))
    operands = [jnp.resize(jnp.asarray(x), (count, *x.shape[1:])) for x in cell.make_operands()]
    fused = lanewise.forms(cell)[0]
    # With `info` a call does not wait for the GPU.
    ours = _jitted(lambda *x: fused(*x, return_info=True)[:-1], mode)
    peers = [_jitted(form, mode) for form in jax_peer.forms(cell._replace(mode=mode))]
    found = ours(*operands)
    check(name, found, peers[0](*operands))
    taken, by_jax = seconds(ours, *operands), min(seconds(peer, *operands) for peer in peers)
    return {
        "program": PROGRAMS[name].TITLE,
        "dtype": dtype,
        "mode": mode,
        "lanewise": taken / count * 1e9,
        "jax": by_jax / count * 1e9,
        "speed-up": by_jax / taken,
        "of bandwidth": sum(x.nbytes for x in (*operands, *found)) / taken / bandwidth,
    }


def first_call(name: str) -> float:
    """In this process, once the back end and JAX have started."""
    cell = cell_for(name, "float32", DISTINCT)
    operands = [*map(jnp.asarray, cell.make_operands())]
    jax.block_until_ready(lw.inv(jnp.eye(2)))
    start = time.perf_counter()
    jax.block_until_ready(lanewise.forms(cell)[0](*operands))
    return time.perf_counter() - start


def first_calls(name: str) -> list[float]:
    """In a new process with an empty cache, and then in another with that cache."""
    code = f"from bench.gpu.fused import first_call; print(first_call({name!r}))"
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {
            "LANEWISE_CACHE_DIR": cache,
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        }
        return [
            float(subprocess.check_output([sys.executable, "-c", code], env=variables))
            for _ in range(2)
        ]


def standings(rows: list[Row]) -> list[tuple[str, float, float]]:
    """Each target that the rows bear on: its name, what is wanted, and the geometric mean."""
    plain = {program.TITLE for program in FUSED.values()}
    targets = [
        ("speed-up, forward", 40, plain, "forward"),
        ("speed-up, with gradients", 40, plain, "backward"),
        ("speed-up of the Kalman scan", 50, {LOOPS["loop_track"].TITLE}, "forward"),
        ("speed-up of the fit", 100, {LOOPS["loop_peak"].TITLE}, "forward"),
    ]
    return [
        (title, wanted, statistics.geometric_mean(own))
        for title, wanted, programs, mode in targets
        if (own := [x["speed-up"] for x in rows if x["program"] in programs and x["mode"] == mode])
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu.fused", description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=[*PROGRAMS])
    parser.add_argument(
        "--dtypes", nargs="+", choices=["float32", "float64"], default=["float32", "float64"]
    )
    parser.add_argument("--output", type=Path, default=Path("build/bench/gpu_fused.json"))
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if jax.default_backend() != "gpu":
        parser.exit(1, "JAX finds no GPU.\n")

    jax.config.update("jax_default_matmul_precision", "highest")  # or it would take TF32
    block = jnp.ones(ELEMENTS, "float32")
    bandwidth = 2 * block.nbytes / seconds(jax.jit(jnp.negative), block)
    modes: tuple[Mode, ...] = ("forward", "backward")
    plan = [
        (x, dtype, mode)
        for x in options.programs
        for dtype in options.dtypes
        for mode in modes[: 1 + (x in FUSED)]
    ]
    options.output.parent.mkdir(parents=True, exist_ok=True)
    rows = []
    for each in tqdm(plan, disable=None):
        rows.append(measure(*each, bandwidth))
        options.output.write_text(json.dumps({"bandwidth": bandwidth, "rows": rows}) + "\n")

    device = jax.devices()[0].device_kind
    print(f"{device}, copying {bandwidth / 1e9:.0f} GB/s. Times are ns per item.")
    print("Where arithmetic allows, the target is 0.8 of the bandwidth.\n")
    print(tabulate(rows, headers="keys", floatfmt=".3g"), end="\n\n")
    print(tabulate(standings(rows), ["target", "wanted", "mean"], floatfmt=".3g"), end="\n\n")
    cold, cached = first_calls(options.programs[0])
    print(f"First call of {options.programs[0]}: {cold:.2f} s (target 2)")
    print(f"The same from the cache: {cached:.3f} s (target 0.05)")


if __name__ == "__main__":
    main()
