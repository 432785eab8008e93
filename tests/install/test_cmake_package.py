"""The C++ library serves another CMake project, under each compiler, with old and new headers."""

import os
import re
import shlex

import pytest
from commands import ROOT, run

EXAMPLE = ROOT / "examples/cpp"
JOBS = len(os.sched_getaffinity(0))


def build(source, folder, *options):
    shared = shlex.split(os.environ.get("CMAKE_ARGS", ""))
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *shared, *options)
    assert "warning" not in run("cmake", "--build", folder, "--parallel", JOBS)


def ctest(folder):
    return run("ctest", "--test-dir", folder, "-j", JOBS, "--output-on-failure", "--no-tests=error")


def write_readmes_example(folder):
    """As a program, linked as docs/cpp.md says."""
    code = re.search(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    linking = re.search(r"```cmake\n(.*?)```", (ROOT / "docs/cpp.md").read_text(), re.DOTALL)[1]
    head, body = code.split("\n\n")
    folder.mkdir()
    check = "return y.values<float>().back() == 4 ? 0 : 1;"
    (folder / "app.cc").write_text(f"{head}\nint main() {{\n{body}{check}\n}}\n")
    start = "cmake_minimum_required(VERSION 3.22)\nproject(app CXX)\nadd_executable(app app.cc)\n"
    (folder / "CMakeLists.txt").write_text(start + linking)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_the_installed_package_works_after_it_is_moved(compiler, tmp_path):
    library, choice = ROOT / "build" / compiler, f"-DCMAKE_CXX_COMPILER={compiler}"
    build(ROOT, library, choice)
    run("cmake", "--install", library, "--prefix", tmp_path / "installed")
    prefix = (tmp_path / "installed").rename(tmp_path / "moved")
    assert not any(str(ROOT) in path.read_text() for path in prefix.rglob("*.cmake"))

    strict = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wpedantic"
    build(EXAMPLE, tmp_path / "example", choice, strict, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "with_eigen" in ctest(tmp_path / "example")
    run("qemu-x86_64", "-cpu", "Nehalem", tmp_path / "example/tour")  # which has no AVX

    write_readmes_example(readme := tmp_path / "readme")
    build(readme, readme / "build", choice, strict, f"-DCMAKE_PREFIX_PATH={prefix}")
    run(readme / "build/app")


def test_add_subdirectory_works_and_the_example_needs_no_eigen(tmp_path):
    options = "-DLANEWISE_SIMD_TARGETS=portable", "-DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON"
    build(EXAMPLE, tmp_path, f"-DLANEWISE_SOURCE={ROOT}", *options, "--no-warn-unused-cli")
    assert "with_eigen" not in ctest(tmp_path)


def test_the_cpp_tests_pass_with_the_newest_highway_and_xbyak():
    prefix, folder = ROOT / "build/conda-highway", ROOT / "build/newest-highway"
    create = "micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge"
    run(*create, "libhwy", "xbyak")
    headers = [f"-DLANEWISE_{name}_INCLUDE_DIR={prefix}/include" for name in ("HIGHWAY", "XBYAK")]
    build(ROOT, folder, "-DLANEWISE_TESTS=ON", *headers)
    ctest(folder)
