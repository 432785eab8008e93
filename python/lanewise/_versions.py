"""The releases of the frameworks that the adapters work with. pyproject.toml says the same."""

import re

OLDEST = {"torch": "2.10", "jax": "0.10", "paddlepaddle": "3.3", "dask[array]": "2024.1"}


def require(package: str, version: str) -> None:
    """Call it before anything of the framework's is touched: an older one may crash."""
    found, oldest = ([*map(int, re.findall(r"\d+", x)[:2])] for x in (version, OLDEST[package]))
    if [0, 0] < found < oldest:  # Paddle's builds from source are all 0.0.0
        raise ImportError(
            f"lanewise needs {package} {OLDEST[package]} or newer, but this is {version}"
        )
