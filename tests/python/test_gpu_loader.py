"""The loading of the GPU modules, and what they are told. None of this needs a GPU."""

import runpy
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

from lanewise import _core, _gpu
from processes import run_python


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setattr(_gpu, "_FOLDER", tmp_path)
    return tmp_path


@pytest.mark.parametrize(("runtime", "compiler"), [("CUDA", "nvcc"), ("HIP", "hipcc")])
def test_a_build_without_the_back_end_says_how_to_rebuild(folder, runtime, compiler):
    with pytest.raises(
        RuntimeError, match=rf"without {runtime}.*{compiler}.*LANEWISE_{runtime}=ON"
    ):
        _gpu.load.__wrapped__(runtime.lower())


def test_a_module_that_cannot_be_loaded_is_named(folder):
    (folder / "liblanewise_hip.so").write_text("no library")
    with pytest.raises(RuntimeError, match=r"cannot load a back end: .*liblanewise_hip\.so"):
        _gpu.load.__wrapped__("hip")


def test_a_library_that_is_no_back_end_is_refused():
    with pytest.raises(RuntimeError, match="undefined symbol: lanewise_make_backend"):
        _core.load_backend(np.linalg._umath_linalg.__file__)


def test_gpu_tensors_take_the_fast_path_on_their_frameworks_stream_and_memory():
    assert run_python("tests/python/pretend_gpu.py") == "checked\n"


#: Runs each GPU's handler on the CPU, as a loaded program does: with no lowering of ours before it.
AS_A_LOADED_PROGRAM = """
import pathlib, unittest.mock, jax, lanewise as lw, lanewise._gpu
lanewise._gpu._FOLDER = pathlib.Path("/absent")
with unittest.mock.patch("jax.ffi.register_ffi_target") as register:
    lw.jax_targets()
for (_, handler), options in register.call_args_list[1:]:
    jax.ffi.register_ffi_target(options["platform"], handler, platform="cpu")
    try:
        with jax.default_device(jax.devices("cpu")[0]):
            jax.ffi.ffi_call(options["platform"], jax.ShapeDtypeStruct((), "float32"))().item()
    except jax.errors.JaxRuntimeError as error:
        print(error)
"""


def test_jaxs_handlers_load_their_own_back_ends():
    command = [sys.executable, "-c", AS_A_LOADED_PROGRAM]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    for runtime in ("cuda", "hip"):
        assert f"cannot load a back end: /absent/liblanewise_{runtime}.so" in printed


@pytest.mark.parametrize("is_hip", [False, True])
def test_cupy_is_asked_about_a_capture_only_where_it_can_answer(monkeypatch, is_hip):
    cupy = mock.Mock(spec=["cuda", "empty", "ndarray"])
    cupy.cuda.runtime.is_hip = is_hip
    stream = cupy.cuda.get_current_stream.return_value
    stream.ptr = 8
    stream.is_capturing.side_effect = RuntimeError("not supported in ROCm") if is_hip else [True]
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    silent, *_, pointer = runpy.run_module("lanewise._adapters.cupy")["_queue"]()
    assert (silent, pointer) == (not is_hip, 8)
