"""Runs linear_operator's tests and some of its work under the patch. Start it in that source tree.

As a plugin it patches PyTorch for pytest. The tests' batches are tiny, so it lifts the bounds
outside which calls would stay with PyTorch.
"""

import functools
import statistics
import subprocess
import sys
import timeit
from collections import Counter

import torch

import lanewise as lw
from lanewise._routes import torch as routes

ANSWERED = Counter()
# linear_operator decorates two functions with this, which newer releases of PyTorch have dropped.
vars(torch.jit).setdefault("script", lambda function: function)


def counted(route, *args, **kwargs):
    results = route.ours(*args, **kwargs)
    ANSWERED[route.own.__name__] += results is not NotImplemented
    return results


def pytest_addoption(parser):
    parser.addoption("--patch", action="store_true")


def pytest_configure(config):
    if not config.getoption("patch"):
        return
    routes.ROUTES[:] = [
        x._replace(
            ours=functools.partial(counted, x),
            fewest_matrices=1,
            fewest_entries=0,
            longest_side=10**6,
        )
        for x in routes.ROUTES
    ]
    lw.patch("torch")


def pytest_terminal_summary(terminalreporter):
    terminalreporter.line(f"lanewise answered {ANSWERED.total()} calls: {dict(+ANSWERED)}")


def failures(*options):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-c/dev/null",
        "--rootdir=.",
        "--tb=no",
        *options,
    ]
    command += ["-p", "outside_library"]
    lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()
    print(*(x for x in lines if x.startswith("lanewise answered")), lines[-1], sep="\n")
    assert " passed" in lines[-1] or " failed" in lines[-1]
    return {x.split()[1] for x in lines if x.startswith(("FAILED", "ERROR"))}


def workloads(batch, n):
    """Many small Gaussian processes."""
    from linear_operator import to_linear_operator
    from linear_operator.operators import KroneckerProductLinearOperator

    generator = torch.Generator().manual_seed(0)
    x, y = torch.randn(2, batch, n, 1, dtype=torch.float64, generator=generator)
    scale = torch.ones((), dtype=torch.float64, requires_grad=True)

    def kernel():
        return to_linear_operator(torch.exp(-scale * (x - x.mT).square())).add_jitter(0.1)

    def likelihood():
        return torch.autograd.grad(sum(kernel().inv_quad_logdet(y, logdet=True)).sum(), scale)

    def on_a_grid():
        grid = KroneckerProductLinearOperator(kernel(), kernel()).add_diagonal(scale.detach()[None])
        return grid.solve((y @ y.mT).reshape(batch, -1, 1))

    return {
        "likelihood and its gradient": likelihood,
        "posterior mean": torch.no_grad()(lambda: kernel().solve(y)),
        "Kronecker solve": torch.no_grad()(on_a_grid),
    }


def report_gains():
    for batch, n in [(5000, 8), (500, 32)]:
        for name, work in workloads(batch, n).items():
            expected, gains = work(), []
            for _ in range(7):
                before = min(timeit.repeat(work, number=1, repeat=3))
                with lw.patch("torch"):
                    torch.testing.assert_close(work(), expected)
                    gains.append(before / min(timeit.repeat(work, number=1, repeat=3)))
            print(f"{name}, {batch} of {n} x {n}: {statistics.median(gains):.1f}x")


if __name__ == "__main__":
    broken = failures("test", "--patch")
    if broken := broken and broken - failures(*broken):
        sys.exit("\n".join(["These fail only under the patch:", *sorted(broken)]))
    report_gains()
