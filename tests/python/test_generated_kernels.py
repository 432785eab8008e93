"""The benchmark's programs, through the real NVRTC. It needs no GPU."""

import re

import numpy as np
import pytest
import torch  # noqa: F401  # Its wheels bring NVRTC, so no toolkit is needed.

import lanewise as lw
from bench.cases import Cell
from bench.fused import FUSED
from bench.libraries.lanewise import forms
from bench.loops import LOOPS


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", FUSED | LOOPS)
def test_a_float32_program_is_one_kernel_that_does_not_spill(name, target, capsys):
    cell = Cell((FUSED | LOOPS)[name].TITLE, "float32", 0, 2)
    forms(cell)[0].explain(*cell.make_operands(), target=target)
    first_line = capsys.readouterr().out.splitlines()[0]
    assert re.search(
        f"one generated kernel.* For {target} .* [1-9][0-9]+ registers.* spills 0 bytes", first_line
    )


def test_a_spill_is_reported_and_the_cache_gives_the_same_report(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(tmp_path))
    a = np.ones((8, 8))
    for _ in range(2):
        lw.fuse(lambda a, b: lw.solve(a @ b, b @ a), ndim=2).explain(a, a, target="cuda")
        assert len([*tmp_path.iterdir()]) == 1
    first, second = re.findall(r"(\d+) registers.* spills (\d+) bytes", capsys.readouterr().out)
    assert first == second
    assert int(first[0]) == 255
    assert int(first[1]) > 0


def test_a_split_is_explained(capsys):
    lw.fuse(lambda a: np.sin(lw.expm(a * a)), ndim=2).explain(np.eye(5), target="cuda")
    assert re.search(
        r"since no code is generated for expm of float64\[5,5\].*: a kernel .*; expm; a kernel",
        capsys.readouterr().out,
    )
