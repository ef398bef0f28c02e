"""The speed of measuring objects, beside scikit-image's regionprops_table, and its memory."""

from pathlib import Path

import numpy as np
from common import parser, peak_memory, row, seconds
from numpy.typing import NDArray
from skimage.measure import regionprops_table

import kernelscope as ks
from kernelscope.data.image import Image, as_image
from kernelscope.measurement.analysis import analyse
from kernelscope.measurement.settings import FilterSettings, GrowthSettings, MeasureSettings

PITCH = 32  # pixels from one generated disc to the next
LARGE_SIDE = 317  # discs: 100,489 of them, in 103 megapixels
PROPERTIES = (
    "label",
    "centroid",
    "bbox",
    "area",
    "perimeter",
    "axis_major_length",
    "axis_minor_length",
    "feret_diameter_max",
    "eccentricity",
    "solidity",
    "intensity_mean",
    "intensity_std",
    "intensity_min",
    "intensity_max",
)


def discs(side: int) -> tuple[NDArray, Image]:
    y, x = np.indices((PITCH, PITCH)) - PITCH // 2
    disc = np.hypot(x, y) < PITCH / 3
    ids = np.arange(1, side**2 + 1, dtype=np.int32).reshape(side, 1, side, 1)
    labels = (ids * disc[:, None, :]).reshape(side * PITCH, -1)
    return labels, as_image(np.random.default_rng(0).integers(0, 4096, labels.shape, np.uint16))


def with_everything(labels: NDArray, image: Image) -> None:
    growth = GrowthSettings(grow="rings", spot_channel=1)
    analyse(labels, image, MeasureSettings(), FilterSettings(min_brightness=2000), growth)


def main() -> None:
    parser(__doc__).parse_args()
    with_everything(*discs(2))  # compiles

    labels, image = discs(19)
    ours = seconds(ks.measure, labels, image, repeats=5)
    theirs = seconds(regionprops_table, labels, image.pixels[..., 0], PROPERTIES, repeats=5)
    row(
        "Measure 361 generated discs, 608 × 608",
        f"{ours * 1000:.0f} ms",
        target=f"≤ `regionprops_table`: {theirs * 1000:.0f} ms",
        met=ours <= theirs,
    )

    labels, image = discs(LARGE_SIDE)
    row("Measure 100,489 discs, 103 megapixels", f"{seconds(ks.measure, labels, image):.1f} s")
    row(
        "The same with a filter, rings and spots",
        f"{seconds(with_everything, labels, image):.1f} s",
    )
    del labels, image
    script = (
        "import sys; sys.path.append(sys.argv[1]); import measuring as m\n"
        "m.with_everything(*m.discs(m.LARGE_SIDE))"
    )
    peak = peak_memory(script, Path(__file__).parent)
    row("Its peak memory, with the image and labels", f"{peak:.1f} GB", "≤ 3 GB", met=peak <= 3)


if __name__ == "__main__":
    main()
