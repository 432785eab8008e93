"""What needs a fresh interpreter. This file must import no framework at its top."""

import ast
import graphlib
import importlib
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from processes import run_alone, usable_cpus

FRAMEWORKS = {"torch", "jax", "jaxlib", "paddle", "cupy"}


def lanewise_first():
    import lanewise as lw
    import lanewise.compat.numpy

    assert lw.solve([[2]], [1]) == lanewise.compat.numpy.solve([[2]], [1]) == 0.5
    assert not FRAMEWORKS & set(sys.modules)
    a = np.random.default_rng(0).random((4, 300, 300))
    inverse = lw.inv(a)

    import torch

    # The adapter is first imported while the compiler is tracing.
    compiled = torch.compile(lambda a: lw.inv(a), fullgraph=True, backend="eager")
    for found in (compiled(torch.from_numpy(a)), torch.linalg.inv(torch.from_numpy(a))):
        np.testing.assert_allclose(found, inverse, atol=1e-8)
    assert FRAMEWORKS & set(sys.modules) == {"torch"}


def torch_first():
    import torch

    a = torch.rand(4, 300, 300, dtype=torch.float64, generator=torch.manual_seed(0))
    inverse = torch.linalg.inv(a)

    import lanewise as lw
    from lanewise.compat import torch as linalg

    lw.det(a.clone().requires_grad_()).sum().backward()
    with lw.patch("torch"):
        results = lw.inv(a), linalg.inv(a), torch.linalg.inv(a)
    assert "torch._dynamo" not in sys.modules
    for found in (*results, torch.linalg.inv(a)):
        torch.testing.assert_close(found, inverse, rtol=0, atol=1e-8)


def test_lanewise_imports_no_framework_and_pytorch_may_follow():
    run_alone(lanewise_first)


def test_lanewise_may_follow_pytorch():
    run_alone(torch_first)


def test_the_modules_import_in_no_circle():
    """Imports inside functions count too."""
    root = Path(__file__).parents[3] / "python"
    paths = {
        ".".join(x.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): x
        for x in root.rglob("*.py")
    }

    def imports(module):
        for node in ast.walk(ast.parse(paths[module].read_text())):
            if isinstance(node, ast.Import):
                yield from (x.name for x in node.names)
            elif isinstance(node, ast.ImportFrom):
                for name in (f"{node.module}.{x.name}" for x in node.names):
                    yield name if name in paths or name == "lanewise._core" else node.module

    graph = {module: {*imports(module)} & {*paths} for module in paths}
    assert "lanewise._adapters.torch" in graph["lanewise._dispatch"]
    graphlib.TopologicalSorter(graph).prepare()  # which raises, and names the circle


def work_after_openmp_has_bound_the_thread():
    cpus, count = os.sched_getaffinity(0), usable_cpus()
    importlib.import_module("torch")
    assert len(os.sched_getaffinity(0)) == 1

    import lanewise as lw

    assert lw.get_num_threads() == count
    before = set(os.listdir("/proc/self/task"))
    lw.set_num_threads(2)
    lw.inv(np.random.default_rng(0).random((4000, 40, 40)))
    (worker,) = set(os.listdir("/proc/self/task")) - before
    assert os.sched_getaffinity(int(worker)) == cpus


def test_threads_are_not_held_to_the_cpu_that_openmp_bound():
    run_alone(work_after_openmp_has_bound_the_thread, OMP_PROC_BIND="close")


def use_as_if_old(name, version):
    import lanewise as lw

    module = importlib.import_module(name)
    module.__version__ = version
    with pytest.raises(
        ImportError, match=rf"needs {name}\w* [\d.]+ or newer, but this is {version}"
    ):
        lw.inv(getattr(module, "numpy", module).eye(2))


@pytest.mark.parametrize(
    ("name", "version"), [("torch", "2.9.1"), ("jax", "0.8.3"), ("paddle", "3.2.2")]
)
def test_an_old_framework_is_refused_on_first_use(name, version):
    run_alone(use_as_if_old, name, version)


def test_the_oldest_versions_are_those_that_the_package_asks_for():
    from lanewise._versions import OLDEST

    project = (Path(__file__).parents[3] / "pyproject.toml").read_text()
    assert all(f'"{name}>={version}"' in project for name, version in OLDEST.items())


@pytest.mark.parametrize("name", ["numpy", "scipy", "torch", "paddle"])
def test_a_drop_in_exports_the_names_of_its_peer(name):
    importlib.import_module(name)
    ours, theirs = {}, {}
    exec(f"from lanewise.compat.{name} import *", ours)
    exec(f"from {name}.linalg import *", theirs)
    extra = {"cholesky_solve", "logdet", "lu_unpack"} if name == "torch" else set()
    assert set(ours) == set(theirs) | extra
    assert ours["solve"] is not theirs["solve"]


def exit_with_a_product_pending():
    """It is the first that is large enough for BLAS, and XLA's thread starts it after our end."""
    import jax

    import lanewise as lw

    a = jax.numpy.ones((1500, 1500))
    jax.jit(lambda a: lw.matmul(a @ a @ a, a))(a)


def test_jax_exits_with_a_large_product_pending():
    assert run_alone(exit_with_a_product_pending).stderr == ""
