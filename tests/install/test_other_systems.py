"""The library compiles for macOS, and the bindings for Windows too. Nothing here runs them."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jaxlib
import nanobind
from commands import ROOT, run

JOBS = len(os.sched_getaffinity(0))
#: Zig's Clang comes with macOS's headers.
APPLE = sys.executable, "-m", "ziglang", "c++", "--target=aarch64-macos.11.0"


def configure(folder, *options):
    run("cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", "-DLANEWISE_SYSTEM_BLAS=OFF", *options)


def compile_bindings(compiler, platform, folder):
    """Against that platform's Python and NumPy, and the lists that CMake wrote into `folder`."""
    prefix = ROOT / "build" / f"conda-{platform}"
    create = "micromamba", "create", "--yes", "--no-deps", "--channel", "conda-forge"
    run(*create, "--prefix", prefix, "--platform", platform, "python", "numpy")
    theirs = next(prefix.rglob("Python.h")).parent, next(prefix.rglob("_core/include"))
    theirs += nanobind.include_dir(), Path(jaxlib.__path__[0], "include")
    options = [f"-isystem{path}" for path in theirs]
    options += [f"-I{path}" for path in (ROOT / "include", ROOT / "src", folder / "generated")]
    options += ["-std=c++20", "-g0", "-Wall", "-Wextra", "-Werror", '-DLANEWISE_VERSION=""']

    def compile_one(source):
        run(*compiler, *options, "-c", source, "-o", folder / f"{source.stem}.o")

    with ThreadPoolExecutor(JOBS) as pool:
        assert list(pool.map(compile_one, ROOT.glob("bindings/*.cc")))


def test_macos(monkeypatch):
    folder = ROOT / "build/macos"
    settings = {
        "CMAKE_SYSTEM_NAME": "Darwin",
        "CMAKE_SYSTEM_PROCESSOR": "arm64",
        "CMAKE_CXX_COMPILER": ";".join(APPLE),
        "CMAKE_CXX_COMPILER_LAUNCHER": "",
        "CMAKE_CXX_FLAGS_RELEASE": "-O0 -g0 -fno-sanitize=undefined",
        "CMAKE_INSTALL_NAME_TOOL": "unused",
        "LANEWISE_SIMD_TARGETS": "neon",
        "LANEWISE_HIGHWAY_INCLUDE_DIR": ROOT / "build/headers",
        "LANEWISE_WERROR": "ON",
    }
    configure(folder, *(f"-D{name}={value}" for name, value in settings.items()))
    run("cmake", "--build", folder, "--parallel", JOBS)
    monkeypatch.setenv("CONDA_OVERRIDE_OSX", "11.0")
    compile_bindings(APPLE, "osx-arm64", folder)


def test_windows(tmp_path):
    configure(tmp_path)
    compile_bindings(["x86_64-w64-mingw32-g++-posix", "-Wa,-mbig-obj"], "win-64", tmp_path)
