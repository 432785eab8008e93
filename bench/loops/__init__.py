"""Programs with loops or derivatives inside.

A module has `TITLE`, `OPERANDS` and `BATCH`. `of_item(xp, la, flow, *operands)` is the program for
one item, where `flow` has `scan`, `while_loop` and the derivatives. `of_batch(*operands)` is its
form in batched NumPy. If that gives other numbers, `error(operands, results)` is the judge.
"""

from types import ModuleType

from bench.loops import arm, element, peak, track, track_gradient

LOOPS: dict[str, ModuleType] = {
    f"loop_{module.__name__.rpartition('.')[2]}": module
    for module in (track, track_gradient, arm, element, peak)
}
