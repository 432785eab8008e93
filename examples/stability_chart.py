"""The stability chart of Ziegler's double pendulum, with an eigenproblem at each pixel.

The load on its tip grows upwards in the picture. From left to right it turns more with the tip.
The pendulum is stable where the picture is white, flutters where it is red, and buckles where blue.
"""

import argparse
import timeit
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import lanewise as lw

MASS = np.array([[3.0, 1], [1, 1]])
JOINTS = np.array([[2.0, -1], [-1, 1]])
DAMPING = 0.1
LOADS, FOLLOWING = np.linspace(5, 0, 400), np.linspace(-0.5, 2, 600)


@lw.fuse(ndim=0)
def dynamics(load: Any, following: Any) -> Any:
    """The matrix of the linear motion of the two angles and their rates."""
    stiffness = JOINTS - load * np.array([[1, -following], [0, 1 - following]])
    forces = np.hstack([stiffness, DAMPING * JOINTS])
    return np.vstack([np.eye(2, 4, 2), -np.linalg.solve(MASS, forces)])


def picture(leading: Any) -> Image.Image:
    """Darker where the leading mode grows faster. A real eigenvalue is exactly real."""
    colours = np.where(leading.imag[..., None] != 0, [200, 40, 30], [30, 80, 200])
    depth = np.where(leading.real > 0, 0.25 + 0.75 * np.tanh(leading.real), 0)[..., None]
    return Image.fromarray(np.rint(255 + depth * (colours - 255)).astype(np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("png", nargs="?", type=Path, default=Path("stability_chart.png"))
    png = parser.parse_args().png

    a = dynamics(LOADS[:, None], FOLLOWING)  # (400, 600, 4, 4)
    leading = lw.eigvals(a)[..., -1]  # they ascend by real part
    picture(leading).save(png)

    ours = min(timeit.repeat(lambda: lw.eigvals(a), number=1, repeat=3))
    start = timeit.default_timer()
    growth = np.linalg.eigvals(a).real.max(-1)
    numpy = timeit.default_timer() - start
    print(f"{leading.size:,} eigenproblems of 4 x 4, on {lw.get_backend()}")
    print(f"  lanewise {ours * 1e3:7.1f} ms")
    print(f"  NumPy    {numpy * 1e3:7.1f} ms, {numpy / ours:.1f} times as long")
    print(f"  largest difference: {np.abs(leading.real - growth).max():.1e}")
    print(f"Stable, flutter and buckling: {png}")


if __name__ == "__main__":
    main()
