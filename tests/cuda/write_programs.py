"""Writes the fuzzers' programs into a folder, for stored_programs_test.cc: FOLDER [COUNT]."""

import shutil
import sys
from pathlib import Path

import numpy as np
from expressions import function_of, listed
from random_programs import random_program
from test_expressions import EXPRESSIONS
from test_random_control import random_map

import lanewise as lw
from lanewise._adapters import numpy

DTYPES = ["float64", "complex128", "float32", "float64", "complex64"]


def fit(noise):
    """With an active bound, so that it takes each kind of step."""
    t = np.linspace(0, 4, 30)
    y = 2 * np.exp(-t) + np.sin(noise) / 50
    found = lw.curve_fit(lambda t, a, k: a * np.exp(-k * t), t, y, [1, 3], bounds=(0, [1.5, 9]))
    return *found, lw.root_scalar(lambda x: x**3 - y[0], (0, 2)).x


def programs(count):
    """Each with its name, the shapes of its items, and their types."""
    for seed in range(count):
        function, shapes = random_program(seed, length=8)
        yield f"steps_{seed}", function, [(shape, DTYPES[seed % 5]) for shape in shapes]
    for seed in range(count // 2):
        function = random_map(np.random.default_rng(seed), 1 + seed % 2)
        yield f"control_{seed}", lambda x, y, f=function: f(x, y, True), [((3, 3), float)] * 2
    yield "fit", fit, [((30,), float)]
    texts = [text for group in EXPRESSIONS.values() for text in listed(group)]
    for k, text in enumerate(np.random.default_rng(0).permutation(texts)[: 2 * count]):
        function, arguments, _ = function_of(text.partition(" means ")[0])
        yield f"expression_{k}", function, [(x.shape[1:], x.dtype) for x in arguments]


def main(folder, count=16):
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder).mkdir(parents=True)
    for name, function, items in programs(int(count)):
        fused = lw.fuse(function, ndim=tuple(len(shape) for shape, _ in items))
        call, arrays = fused._bind(tuple(np.ones(*item) for item in items), {})
        Path(folder, f"{name}.txt").write_text(numpy.trace_for(call, arrays).program.text)


if __name__ == "__main__":
    main(*sys.argv[1:])
