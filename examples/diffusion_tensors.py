"""Fits a diffusion tensor to each voxel of a brain scan, beside SciPy's `curve_fit`.

Along a gradient g of strength b the signal is s0 exp(-b gᵀ D g). The scan is the block of
10 x 10 x 10 voxels with 65 gradients that DIPY ships, under its BSD licence, as `small_64D`.
"""

import argparse
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np
from dipy.data import get_fnames
from dipy.io.image import load_nifti_data
from PIL import Image
from scipy import optimize

import lanewise as lw

#: Where each of a tensor's six parameters stands.
SYMMETRIC = [[0, 3, 4], [3, 1, 5], [4, 5, 2]]
#: In the scanner's units, and then in mm² / s.
START = [300, 1e-3, 1e-3, 1e-3, 0, 0, 0]


def signal(q: Any, s0: Any, xx: Any, yy: Any, zz: Any, xy: Any, xz: Any, yz: Any) -> Any:
    x, y, z = q  # the gradient, times the root of b
    squares, products = xx * x * x + yy * y * y + zz * z * z, xy * x * y + xz * x * z + yz * y * z
    return s0 * np.exp(-squares - 2 * products)


def picture(parameters: Any) -> Image.Image:
    """The ten slices. Colour is the fibres' direction, and brightness the fractional anisotropy."""
    values, vectors = lw.eigh(parameters[..., 1:][..., SYMMETRIC])
    anisotropy = np.sqrt(1.5 * values.var(-1) / (values**2).mean(-1)).clip(0, 1)
    colours = np.rint(255 * abs(vectors[..., -1]) * anisotropy[..., None]).astype(np.uint8)
    slices = [
        np.pad(
            np.kron(x, np.ones((12, 12, 1), np.uint8)),
            [(2, 2), (2, 2), (0, 0)],
            constant_values=255,
        )
        for x in colours.transpose(2, 1, 0, 3)
    ]
    return Image.fromarray(np.vstack([np.hstack(slices[:5]), np.hstack(slices[5:])]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("png", nargs="?", type=Path, default=Path("diffusion_tensors.png"))
    png = parser.parse_args().png

    image, strengths, directions = get_fnames(name="small_64D")
    scan = load_nifti_data(image).astype(float)  # (10, 10, 10, 65)
    q = tuple(np.sqrt(np.loadtxt(strengths)) * np.nan_to_num(np.loadtxt(directions)).T)

    start = time.perf_counter()
    parameters, covariance = lw.curve_fit(signal, q, scan, p0=START)
    first = time.perf_counter() - start
    ours = min(timeit.repeat(lambda: lw.curve_fit(signal, q, scan, p0=START), number=1, repeat=5))
    picture(parameters).save(png)

    start = time.perf_counter()
    theirs = [optimize.curve_fit(signal, q, y, START)[0] for y in scan.reshape(-1, len(q[0]))]
    scipy = time.perf_counter() - start
    deviations = np.sqrt(covariance.diagonal(0, -2, -1))
    difference = np.max(abs(np.reshape(theirs, parameters.shape) - parameters) / deviations)

    print(f"{len(theirs):,} fits of {len(START)} parameters, on {lw.get_backend()}")
    print(f"  lanewise {ours * 1e3:7.1f} ms, and {first * 1e3:.0f} ms for the first call")
    print(f"  SciPy    {scipy * 1e3:7.1f} ms, {scipy / ours:.0f} times as long")
    print(f"  largest difference: {difference:.1e} standard deviations")
    print(f"Direction and anisotropy: {png}")
    if not difference < 0.01:
        raise SystemExit("The results differ from SciPy's.")


if __name__ == "__main__":
    main()
