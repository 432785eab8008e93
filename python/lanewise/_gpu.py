"""Loads a GPU back end, a module of its own, when the first array for it arrives."""

import functools
from pathlib import Path
from typing import Literal

from lanewise import _core

Runtime = Literal["cuda", "hip"]

_FOLDER = Path(_core.__file__).parent
_COMPILERS = {"cuda": "nvcc", "hip": "hipcc"}


def module_of(runtime: Runtime) -> Path:
    return _FOLDER / f"liblanewise_{runtime}.so"


@functools.cache
def load(runtime: Runtime) -> None:
    """Register the back end, unless it is registered already."""
    module = module_of(runtime)
    if not module.exists():
        raise RuntimeError(
            f"lanewise got a GPU array, but was built without {runtime.upper()}. With "
            f"{_COMPILERS[runtime]} on the PATH, rebuild it from its source tree: "
            "pip install --force-reinstall --no-deps "
            f"--config-settings=cmake.define.LANEWISE_{runtime.upper()}=ON ."
        )
    _core.load_backend(str(module))
