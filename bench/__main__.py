"""Times lanewise beside NumPy, SciPy, PyTorch, JAX, Dr.Jit and Numba, and checks every result."""

import argparse
import json
import os
import sys
from pathlib import Path

from bench import page, report
from bench.results import Results, Row, load
from bench.run import Job, run
from bench.suites import SUITES

_EVERY_SIZE = [*range(2, 65), *range(65, 512, 13), 128, 256, 512, 1024, 2047, 3000, 4096]
_AVX2 = {
    "LANEWISE_BACKEND": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NUMBA_CPU_FEATURES": "",
    "NUMBA_CPU_NAME": "haswell",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def sizes(text: str) -> range:
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument_group(
        "what to time (default: everything, at the usual sizes)"
    ).add_argument
    add(
        "--suite", nargs="+", choices=SUITES, default=[*SUITES], metavar="S", help=", ".join(SUITES)
    )
    add("--op", nargs="+", help="operations or programs, such as solve or kalman")
    add("--dtype", nargs="+")
    add("--size", nargs="+", type=sizes, metavar="N", help="sizes and ranges, such as 3 17-24")
    add("--all-sizes", action="store_true", help="every n to 64, and more sizes up to 4096")
    add = parser.add_argument_group("how").add_argument
    add("--seconds", type=float, default=0.02, help="sampling time per cell (default: %(default)s)")
    add("--avx2", action="store_true", help="hold every library but Dr.Jit to AVX2")
    add("--peers-only", action="store_true", help="leave lanewise out")
    add("--peers-from", type=Path, metavar="JSON", help="for tuning: reuse an earlier run's peers")
    add("--load", nargs="+", type=Path, metavar="JSON", help="time nothing; merge earlier runs")
    add = parser.add_argument_group("output").add_argument
    add(
        "--output",
        type=Path,
        default=Path("build/bench/results.json"),
        metavar="JSON",
        help="the plot goes beside it (default: %(default)s)",
    )
    add("--page", type=Path, metavar="MD", help="rewrite the tables of this page")
    add("--cpp", type=Path, metavar="JSON", help="add the C++ benchmark's results to the page")
    add("--no-plot", action="store_true")
    return parser


def _jobs(options: argparse.Namespace) -> list[Job]:
    chosen = sorted({n for span in options.size for n in span}) if options.size else None
    if options.all_sizes:
        chosen = chosen or sorted(_EVERY_SIZE)
    return [
        Job(grid, Row(suite, label, cell))
        for suite in options.suite
        for grid in SUITES[suite].grids
        for label, cell in grid.cells(chosen)
        if (not options.dtype or cell.dtype in options.dtype)
        and (not options.op or cell.case.operation in options.op)
    ]


def _publish(results: Results, options: argparse.Namespace) -> None:
    results.save(options.output)
    print(report.cells(results.rows), report.summary(results), sep="\n\n")
    print(f"\nWrote {options.output}")
    if not options.no_plot:
        from bench.plot import plot  # Matplotlib takes longer than a short run

        if plot(results, picture := options.output.with_suffix(".png")):
            print(f"Wrote {picture}")
    if options.page and not results.errors:
        text = page.markdown(results)
        if options.cpp:
            text += "\n\n" + page.cpp_markdown(json.loads(options.cpp.read_text())["benchmarks"])
        page.rewrite_section(options.page, "results", text)
        print(f"Wrote {options.page}")


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    for path in filter(
        None, [*(options.load or []), options.peers_from, options.page, options.cpp]
    ):
        if not path.is_file():
            parser.error(f"there is no file {path}")
    if options.load:
        results = load(options.load)
    else:
        if not (jobs := _jobs(options)):
            parser.error("no cell matches these filters")
        os.environ.pop("OPENBLAS_CORETYPE", None)  # it would hold the peers to older kernels
        if options.avx2:
            os.environ.update(_AVX2)
        earlier = load([options.peers_from]) if options.peers_from else None
        results = run(jobs, options.seconds, earlier, options.peers_only)
    _publish(results, options)
    if results.errors:
        sys.exit("\n".join(["\nThese failed, and have no time:", *results.errors]))


if __name__ == "__main__":
    main()
