"""Stored derivatives still run, though the steps of their rules have gained operands since."""

import gzip

import jax
import numpy as np
import torch
from exported_programs import path_of
from exported_rules import JAX_PATH, in_jax, in_torch, operands, tensors

import lanewise as lw


def test_in_torch():
    expected = in_torch(*tensors(1))
    found = torch.export.load(path_of("rules")).module()(*tensors(1))
    torch.testing.assert_close(found, expected, rtol=1e-9, atol=0)


def test_in_jax():
    lw.jax_targets()
    with jax.enable_x64():
        program = jax.export.deserialize(bytearray(gzip.decompress(JAX_PATH.read_bytes())))
        pairs = zip(program.call(*operands(1)), jax.jit(in_jax)(*operands(1)), strict=True)
        for found, expected in pairs:
            np.testing.assert_allclose(found, expected, rtol=1e-9, equal_nan=False)
