"""A fused function that was exported in format 2 still gives what NumPy does, item by item."""

import jax
import numpy as np
from exported_fused import item, operands, tensors
from stored import load_in_jax, load_in_torch


def assert_right(found):
    a, x, i = operands(1)

    def looped(x):
        return [np.array(each) for each in zip(*map(item, a, x, i), strict=True)]

    *results, gradient = found
    for one, expected in zip(results, looped(x), strict=True):
        np.testing.assert_allclose(one, expected, 1e-11, strict=True)
    slopes = [(looped(x + h)[0] - looped(x - h)[0]).sum(1) / 2e-6 for h in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(gradient, np.stack(slopes, 1), 1e-5)


def test_in_torch():
    assert_right([x.numpy(force=True) for x in load_in_torch("fused").module()(*tensors(1))])


def test_in_jax():
    with jax.enable_x64():
        assert_right([*map(np.asarray, load_in_jax("fused").call(*operands(1)))])
