"""What commit f5f591a exported still gives what the same calls give today.

The steps of some derivative rules have gained an operand since.
"""

import exported_operations
import exported_rules
import jax
import numpy as np
import pytest
import torch
from stored import load_in_jax, load_in_torch

each_program = pytest.mark.parametrize(
    ("name", "source"),
    [("operations", exported_operations), ("rules", exported_rules)],
    ids=["operations", "rules"],
)


@each_program
def test_in_torch(name, source):
    found = load_in_torch(name).module()(*source.tensors(1))
    torch.testing.assert_close(found, source.in_torch(*source.tensors(1)), rtol=1e-9, atol=0)


@each_program
def test_in_jax(name, source):
    operands = source.operands(1)
    with jax.enable_x64():
        found, expected = load_in_jax(name).call(*operands), jax.jit(source.in_jax)(*operands)
    for one, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, wanted, rtol=1e-9, equal_nan=False, strict=True)
