"""The loading of the GPU modules. None of this needs a GPU."""

import numpy as np
import pytest

from lanewise import _core, _gpu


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
