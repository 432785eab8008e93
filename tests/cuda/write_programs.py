"""Writes the fuzzers' programs into a folder, for stored_programs_test.cc: FOLDER [COUNT]."""

import shutil
import sys
from pathlib import Path

import numpy as np

import lanewise as lw
from lanewise._adapters import numpy

sys.path[:0] = [str(Path(__file__).parents[1] / name) for name in ("python", "python/fused")]
from random_programs import random_program
from test_random_control import random_map

DTYPES = ["float64", "complex128", "float32", "float64", "complex64"]


def programs(count):
    for seed in range(count):
        yield f"steps_{seed}", *random_program(seed, length=8), DTYPES[seed % 5]
    for seed in range(count // 2):
        function = random_map(np.random.default_rng(seed), 1 + seed % 2)
        yield f"control_{seed}", lambda x, y, f=function: f(x, y, True), [(3, 3)] * 2, "float64"


def main(folder, count=24):
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder).mkdir(parents=True)
    for name, function, shapes, dtype in programs(int(count)):
        fused = lw.fuse(function, ndim=tuple(map(len, shapes)))
        call, arrays = fused._bind(tuple(np.ones(shape, dtype) for shape in shapes), {})
        text = numpy.trace_for(call, arrays).program.text
        Path(folder, f"{name}.txt").write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
