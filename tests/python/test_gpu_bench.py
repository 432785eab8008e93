"""The parts of the GPU benchmark that run without one: its cases, its check and its summary."""

import pytest
import torch

from bench.gpu.__main__ import SIZES, plan_for
from bench.gpu.cases import CASES, residual
from bench.gpu.report import TARGETS, by_size, over_fastest, standings
from processes import run_python


@pytest.mark.parametrize("name", CASES)
def test_the_check_passes_right_results_and_no_others(name):
    case = CASES[name]
    random = torch.Generator().manual_seed(0)
    operands = case.operands(*(torch.randn(3, 5, k, generator=random) for k in (5, 1)))
    for call in (case.lanewise, case.torch):
        first, *rest = call(*operands)
        assert residual(case, operands, (first, *rest)) < 30
        assert residual(case, operands, (first * 1.1, *rest)) > 3000


FUSED = """
import numpy as np, pytest
from bench.gpu import fused

plan = [("fused_splat", "forward"), ("fused_splat", "backward"), ("loop_track", "forward")]
plan.append(("loop_peak", "forward"))
rows = [fused.measure(name, "float32", mode, 1e9, 4000) for name, mode in plan]
assert [mean for *_, mean in fused.standings(rows)] == pytest.approx([x["speed-up"] for x in rows])
for wrong in 1.01, np.nan:
    with pytest.raises(ArithmeticError):
        fused.check("it", [np.full((3, 2), wrong)], [np.ones((3, 2))])
print(len(rows))
"""


def test_fused_functions_are_checked_and_judged():
    """In a process of its own, since the benchmark turns on JAX's 64-bit types for good."""
    assert run_python("-c", FUSED) == "4\n"


SINGLE = """
import pytest, torch
from bench.gpu import cases, timing

for name in cases.CASES:
    work = timing.Work(name, "float64", 3, 5, backward=name != "expm")
    print(sorted({"torch", "jax"} & {*timing.measure(work, ["torch", "jax"], 1e9, "cpu")}))
a = torch.eye(3)[None]
with pytest.raises(ArithmeticError, match="gradient"):
    timing.check_gradients(work._replace(operation="inv"), (a,), lambda: (a, a))
"""


def test_single_calls_are_checked_beside_both_frameworks():
    assert run_python("-c", SINGLE) == "['jax', 'torch']\n" * len(CASES)


def test_every_target_has_cells():
    cells = [work._asdict() for work in plan_for([*CASES], ["float32"], SIZES)]
    assert all(any(map(target.covers, cells)) for target in TARGETS)


CELLS = [
    {"operation": name, "n": n, "batch": batch, "backward": False, "of bandwidth": share}
    | {"lanewise": 1, "torch": ratio, "jax": 9, "cublas": 4}
    for name, n, batch, ratio, share in [
        ("inv", 4, 0, 8, 0.8),
        ("inv", 8, 0, 18, 0.6),
        ("inv", 32, 0, 2, 0.3),
        ("svd", 4, 0, 6, 0.1),
        ("qr", 1024, 1, 0.5, 0.1),
    ]
]


def test_each_target_is_judged_on_its_own_cells():
    found = [(row["least"], row["cells that meet it"]) for row in standings(CELLS)]
    assert found == [(0.3, "0 of 1"), (2, "3 of 3"), (0.1, "0 of 1"), (0.5, "4 of 5")]


def test_a_band_shows_its_mean_and_its_least():
    inverse = by_size(CELLS, lambda cell: cell["torch"])[0]
    assert (inverse["2-8"], inverse["9-16"], inverse["17-32"]) == ("12 (8.0)", "", "2.0 (2.0)")
    assert by_size(CELLS, over_fastest)[0]["2-8"] == "4.0 (4.0)"
