"""What `make dist` built, and the repository itself, install in a clean environment and work."""

import os
import re
import sys
import zipfile

import pytest
from commands import ROOT, run

SMOKE = ROOT / "tests/install/smoke.py", ROOT / "README.md"
#: The wheel shows that all the instruction sets compile.
QUICKLY = "--config-settings=cmake.define.LANEWISE_HOST_ONLY=ON"


def built(pattern):
    (path,) = (ROOT / "dist").glob(pattern)
    return path


def install(folder, *requirements, python=sys.executable):
    run(python, "-m", "venv", folder / "env")
    python = folder / "env/bin/python"
    run(python, "-m", "pip", "install", *requirements, cwd=folder)
    return python


def check(python, *options):
    folder = python.parents[2]
    assert str(folder) in run(python, *SMOKE, *options, cwd=folder)


@pytest.fixture(scope="module")
def with_wheel(tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), f"{built('*.whl')}[jax]")


def test_the_wheel_works_and_has_the_handlers_for_jax(with_wheel):
    check(with_wheel, "--jax")


def test_the_sdist_builds_without_jaxlib_and_jax_is_told_what_to_do(tmp_path):
    python = install(tmp_path, QUICKLY, built("*.tar.gz"))
    check(python)
    run(python, "-m", "pip", "install", "jax")
    with pytest.raises(
        AssertionError, match=r"ImportError: .* without its handlers .* LANEWISE_JAX=1"
    ):
        check(python, "--jax")


def test_a_git_url_builds_with_the_jaxlib_that_is_installed(tmp_path):
    python = install(tmp_path, "jax")
    run(python, "-m", "pip", "install", QUICKLY, f"git+{ROOT.as_uri()}", cwd=tmp_path)
    check(python, "--jax")


def test_free_threaded_python_keeps_its_gil_off(tmp_path):
    prefix = ROOT / "build/free-threaded"
    packages = "--channel", "conda-forge", "python-freethreading"
    run("micromamba", "create", "--yes", "--prefix", prefix, *packages)
    tools = "pytest", "hypothesis", "ml-dtypes", "mpmath"
    python = install(tmp_path, QUICKLY, built("*.tar.gz"), *tools, python=prefix / "bin/python")
    check(python)
    run(python, "-c", "import sys, lanewise; assert not sys._is_gil_enabled()", cwd=tmp_path)
    # Without the project's settings, which would put the checkout's own package first.
    suites = (ROOT / f"tests/python/test_{x}.py" for x in ("races", "threads", "operations"))
    run(python, "-m", "pytest", "-c", os.devnull, "-p", "no:cacheprovider", *suites, cwd=tmp_path)


@pytest.mark.parametrize(
    ("cpu", "expected"),
    [("Haswell", "avx2"), ("Haswell,-f16c", "portable"), ("Haswell,-fma", "portable")],
)
def test_the_wheel_uses_only_what_an_emulated_cpu_has(with_wheel, cpu, expected):
    job = "import numpy as np, lanewise as lw; x = np.eye(9, dtype='f2'); "
    job += "print(lw.get_backend(), lw.matmul(x, x).sum())"
    said = run("qemu-x86_64", "-cpu", cpu, with_wheel, "-c", job, cwd=with_wheel.parent)
    assert said.endswith(f"{expected} 9.0\n")


def test_mypy_accepts_a_users_script_and_catches_a_wrong_flag(with_wheel, tmp_path):
    # In strict mode, an ignore that silences nothing is itself an error.
    (tmp_path / "script.py").write_text(
        "import lanewise as lw\n"
        "threads: int = lw.get_num_threads()\n"
        "x, info = lw.solve([[1]], [1], return_info=True)\n"
        "lw.inv(x, assume='hope')  # type: ignore[arg-type]\n"
    )
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", with_wheel]
    assert "Success" in run(*mypy, "script.py", cwd=tmp_path)


def test_the_wheel_needs_only_the_c_and_cpp_run_times(tmp_path):
    assert "manylinux" in built("*.whl").name
    zipfile.ZipFile(built("*.whl")).extractall(tmp_path)
    (module,) = tmp_path.rglob("*.so*")
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?([a-z_+]+)", run("readelf", "--dynamic", module)))
    assert {"c"} <= needed <= {"c", "dl", "gcc_s", "ld", "m", "pthread", "stdc++"}


@pytest.mark.parametrize(
    ("system", "tag"),
    [("linux", "manylinux"), ("macos", "macosx_arm64"), ("windows", "win_amd64")],
)
def test_cibuildwheel_accepts_its_settings(system, tag):
    listing = ["--platform", system, "--print-build-identifiers"]
    wheels = run(sys.executable, "-m", "cibuildwheel", *listing).split()
    assert len(wheels) >= 4
    assert all(tag in wheel for wheel in wheels), wheels
