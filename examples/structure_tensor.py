"""Finds which way a photograph's edges run, with one 2 x 2 eigenproblem for each pixel.

The structure tensor is the local mean of the gradient's outer product with itself. Its last
eigenvector points across the edge, and the gap between its eigenvalues says how clearly. The
photograph is scikit-image's `coffee`: CC0 by Rachel Michetti, courtesy of Pikolo Espresso Bar.
"""

import argparse
import timeit
from pathlib import Path
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

import lanewise as lw

Floats: TypeAlias = npt.NDArray[np.float64]

#: In pixels: the blur under the gradient, and the window of the mean.
DETAIL, WINDOW = 1.0, 3.0
#: Keeps the coherence of flat regions near zero.
NOISE = 1e-5
TOLERANCE = 1e-12


def structure_tensor(image: Floats) -> Floats:
    """(rows, columns, 2, 2), in the order x, y, summed over the colours."""
    orders = [(0, 1), (1, 0)]
    gradient = np.stack([gaussian_filter(image, DETAIL, o, axes=(0, 1)) for o in orders], axis=-1)
    outer = lw.matmul(gradient, gradient, trans_a="T")
    return np.asarray(gaussian_filter(outer, WINDOW, axes=(0, 1)))


def orientation_and_coherence(values: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """The gradient's angle from the x axis, modulo pi, and from 0 to 1 how well it is defined."""
    angle = np.arctan2(vectors[..., 1, 1], vectors[..., 0, 1]) % np.pi
    return angle, (values[..., 1] - values[..., 0]) / (values.sum(-1) + NOISE)


def picture(image: Floats, angle: Floats, coherence: Floats) -> Image.Image:
    """The photograph, and beside it the orientation as hue and the coherence as brightness."""
    hsv = np.stack([angle / np.pi, np.ones_like(angle), coherence**2], axis=-1)
    channels = [Image.fromarray(np.rint(255 * x).astype(np.uint8)) for x in np.moveaxis(hsv, -1, 0)]
    colours = np.asarray(Image.merge("HSV", channels).convert("RGB"))
    return Image.fromarray(np.hstack([np.rint(255 * image).astype(np.uint8), colours]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("png", nargs="?", type=Path, default=Path("structure_tensor.png"))
    png = parser.parse_args().png

    image = data.coffee() / 255
    tensor = structure_tensor(image)  # (400, 600, 2, 2)
    angle, coherence = orientation_and_coherence(*lw.eigh(tensor))
    picture(image, angle, coherence).save(png)

    # As one complex number, since an angle means nothing where the coherence is zero.
    their_angle, their_coherence = orientation_and_coherence(*np.linalg.eigh(tensor))
    difference = np.abs(coherence * np.exp(2j * angle) - their_coherence * np.exp(2j * their_angle))

    ours = min(timeit.repeat(lambda: lw.eigh(tensor), number=1, repeat=5))
    numpy = min(timeit.repeat(lambda: np.linalg.eigh(tensor), number=1, repeat=5))
    print(f"{angle.size:,} symmetric eigenproblems of 2 x 2, on {lw.get_backend()}")
    print(f"  lanewise {ours * 1e3:7.1f} ms")
    print(f"  NumPy    {numpy * 1e3:7.1f} ms, {numpy / ours:.1f} times as long")
    print(f"  largest difference: {difference.max():.1e}")
    print(f"Orientation and coherence: {png}")
    if not difference.max() < TOLERANCE:
        raise SystemExit("The results differ from NumPy's.")


if __name__ == "__main__":
    main()
