"""Runs a few lines of NumPy code both fused and item by item."""

import copy
import math

import numpy as np

import lanewise as lw

_RNG = np.random.default_rng(0)
#: The batch of each argument that a script may name.
ARGUMENTS = {
    "a": _RNG.normal(size=(6, 3, 4)),
    "x": _RNG.normal(size=(6, 4)),
    "s": _RNG.normal(size=6),
    "z": _RNG.normal(size=(6, 4)) + 1j * _RNG.normal(size=(6, 4)),
    "i": np.arange(-3, 3),
    "k": _RNG.integers(-3, 3, (6, 5)),
}
TABLE = np.arange(12.0).reshape(3, 4)


def lines(text):
    return text.strip().splitlines()


def compiled(script, names=tuple(ARGUMENTS)):
    """Statements are separated by "; ", and the last is the result."""
    *statements, last = script.split("; ")
    body = "".join(f"    {line}\n" for line in (*statements, f"return {last}"))
    scope = {"np": np, "lw": lw, "copy": copy, "math": math, "TABLE": TABLE}
    exec(f"def script({', '.join(names)}):\n{body}", scope)
    return scope["script"]


def fused(script, arguments=ARGUMENTS):
    return lw.fuse(compiled(script, arguments), ndim=[x.ndim - 1 for x in arguments.values()])


def assert_as_numpy(script, arguments=ARGUMENTS):
    function = compiled(script, arguments)
    with np.errstate(all="ignore"):
        each = [function(*copy.deepcopy(item)) for item in zip(*arguments.values(), strict=True)]
    found = fused(script, arguments)(*arguments.values())
    if not isinstance(found, tuple):
        found, each = (found,), [(x,) for x in each]
    for x, parts in zip(found, zip(*each, strict=True), strict=True):
        expected = np.array(parts)
        assert (x.dtype, x.shape) == (expected.dtype, expected.shape), script
        if x.dtype.kind in "fc":
            eps = np.finfo(x.dtype).eps
            np.testing.assert_allclose(x, expected, 50 * eps, 50 * eps, err_msg=script)
        else:
            np.testing.assert_array_equal(x, expected, script)
