"""Process-wide settings."""

from lanewise import _core


def set_num_threads(n: int) -> None:
    """Set the most CPU threads that one call may use, the calling thread included."""
    _core.set_num_threads(n)


def get_num_threads() -> int:
    """Return the most CPU threads that one call may use.

    The default is the number of CPUs that the process may use, within its container's quota and
    whatever ``OMP_PROC_BIND`` did to the main thread. ``LANEWISE_NUM_THREADS``, or else
    ``OMP_NUM_THREADS``, can lower it.
    """
    return _core.get_num_threads()


def available_backends() -> list[str]:
    """Return the names of the back ends that can run here, the CPU's fastest first.

    >>> "reference" in available_backends()
    True
    """
    return _core.backends()


def get_backend() -> str:
    """Return the name of the back end that runs CPU arrays."""
    return _core.get_backend()


def set_backend(name: str) -> None:
    """Choose one of `available_backends` for its device. ``LANEWISE_BACKEND`` sets the default."""
    _core.set_backend(name)


def show_config() -> None:
    """Print the version, and the instruction set, BLAS and thread count in use."""
    print(f"lanewise {_core.version}")
    print(f"instruction set: {get_backend()} (available: {', '.join(available_backends())})")
    print(f"BLAS, for very large matrices: {_core.blas() or 'none'}")
    print(f"threads: {get_num_threads()}")
