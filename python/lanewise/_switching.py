"""Patching and exporting."""

import importlib
import threading
from typing import Literal

from lanewise import _core

_lock = threading.RLock()
#: How many patches of each framework are in force.
_counts = {"numpy": 0, "torch": 0}


class Patch:
    """What `patch` returns. Leaving a ``with`` block undoes it."""

    def __init__(self, framework: str) -> None:
        self._framework, self._in_force = framework, False
        self._routes = importlib.import_module(f"lanewise._routes.{framework}")
        self.__enter__()

    def __enter__(self) -> "Patch":
        self._set(True)
        return self

    def __exit__(self, *_exception: object) -> None:
        self.undo()

    def undo(self) -> None:
        """Give the framework its functions back, unless another patch of it is in force."""
        self._set(False)

    def _set(self, in_force: bool) -> None:
        with _lock:
            if self._in_force == in_force:
                return
            self._in_force = in_force
            _counts[self._framework] += 1 if in_force else -1
            if _counts[self._framework] != int(in_force):
                return
            self._routes.notify(in_force)
            for own, ours, *bounds in self._routes.ROUTES:
                if in_force:
                    _core.open_detour(own, ours, self._routes.SHORTCUT, *bounds)
                else:
                    _core.close_detour(own)


def patch(framework: Literal["numpy", "torch"]) -> Patch:
    """Run a framework's own linear algebra on lanewise, wherever that is faster and means the same.

    It takes effect at once, in every thread, and for names that were imported earlier too. It
    covers `numpy.linalg`; or `torch.linalg`, ``@``, `torch.bmm` and the Tensor methods. `eigh`,
    `eig`, `eigvals` and `svd` take short batches too, where they can be slower, so that their signs
    and order stay the same.

    >>> import numpy as np
    >>> with patch("numpy"):
    ...     np.linalg.det(np.full((100, 1, 1), 3.0) * np.eye(2))[:2]
    array([9., 9.])
    """
    if framework not in _counts:
        raise ValueError(f"patch: framework must be 'numpy' or 'torch', got {framework!r}")
    return Patch(framework)


def jax_targets() -> list[str]:
    """Register lanewise's custom calls with JAX, and return their names.

    `jax.export` refuses a custom call that it is not told of, and a process that loads the program
    must have called this first.

    >>> import jax
    >>> allowed = [jax.export.DisabledSafetyCheck.custom_call(name) for name in jax_targets()]
    """
    from lanewise._adapters.jax.primitive import TARGET

    return [TARGET]
