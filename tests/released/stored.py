"""Saves and loads this folder's programs."""

import functools
import gzip
import io
import zipfile
from pathlib import Path

import jax
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import lanewise as lw

FOLDER = Path(__file__).parent


def save_from_torch(name, function, operands):
    program = torch.export.export(make_fx(function)(*operands), operands)
    program.example_inputs = None
    for node in program.graph.nodes:  # the rest is bulk, and paths of the machine that saved it
        node.meta = {key: value for key, value in node.meta.items() if key == "val"}
    torch.export.save(program, stored := io.BytesIO())
    with (
        zipfile.ZipFile(stored) as source,
        zipfile.ZipFile(FOLDER / f"{name}.pt2", "w", zipfile.ZIP_DEFLATED) as compressed,
    ):
        for member in source.namelist():
            compressed.writestr(member, source.read(member))


def save_from_jax(name, function, operands):
    jax.config.update("jax_traceback_in_locations_limit", 0)  # or it holds this machine's paths
    allowed = [jax.export.DisabledSafetyCheck.custom_call(name) for name in lw.jax_targets()]
    with jax.enable_x64():
        program = jax.export.export(jax.jit(function), disabled_checks=allowed)(*operands)
    (FOLDER / f"{name}.jax.gz").write_bytes(gzip.compress(program.serialize(), mtime=0))


@functools.cache
def load_in_torch(name):
    lw.det(torch.eye(1))  # the first call on a tensor registers the operators
    return torch.export.load(FOLDER / f"{name}.pt2")


def load_in_jax(name):
    lw.jax_targets()
    stored = gzip.decompress((FOLDER / f"{name}.jax.gz").read_bytes())
    return jax.export.deserialize(bytearray(stored))
