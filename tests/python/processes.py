"""For tests that need an interpreter of their own: to fork, be interrupted, exit or be measured."""

import ctypes
import inspect
import math
import os
import re
import subprocess
import sys
from pathlib import Path

#: Only a hang takes this long.
TIMEOUT = 300


def usable_cpus():
    """Those of this thread, within the quota of a container that the tests may run in."""
    cpus, limit = len(os.sched_getaffinity(0)), Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "")
    return cpus if quota == "max" else min(cpus, math.ceil(int(quota) / int(period)))


def run_alone(function, *arguments, **environment):
    """Calls a module-level function in a fresh interpreter, which must exit cleanly."""
    path = inspect.getfile(function)
    code = f"import runpy; runpy.run_path({path!r})[{function.__name__!r}](*{arguments!r})"
    # A Dask cluster leaves the last one behind in this process.
    settings = (
        "LANEWISE_NUM_THREADS",
        "OMP_NUM_THREADS",
        "LANEWISE_BACKEND",
        "MALLOC_TRIM_THRESHOLD_",
    )
    inherited = {name: value for name, value in os.environ.items() if name not in settings}
    process = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", code],
        env=inherited | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )
    assert process.returncode == 0, process.stderr
    return process


def memory_bytes(field):
    """A figure of this process from /proc, such as VmRSS."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def heap_bytes():
    """What malloc has handed out and not got back. Resident memory is too coarse for a small leak:
    the system may add a huge page, or a library's pages, at any time."""

    class Totals(ctypes.Structure):  # see mallinfo2(3)
        _fields_ = [("fields", ctypes.c_size_t * 10)]

    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Totals
    fields = mallinfo2().fields
    mapped, in_arenas = fields[4], fields[7]
    return mapped + in_arenas


def peak_growth(call):
    """The call's result, and by how many bytes it raised the resident memory at its peak."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = memory_bytes("VmRSS")
    result = call()
    return result, memory_bytes("VmHWM") - before


def run_python(*arguments):
    """What `python ARGUMENTS` prints when run from the repository's root. It must succeed."""
    process = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout
