"""Tiled runs of the `objects` command: their agreement with whole ones, and their time and memory.

Memory is the peak of the summed resident sizes of the command and its workers. An object matches
one with which it has an IoU above one half.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import tifffile
from common import parser, row
from numpy.typing import NDArray
from skimage.metrics import contingency_table

from stacks.ellipsoids import ellipsoids
from stacks.generated import nuclei_patchwork, tiled_zarr

COMMAND = Path(sys.executable).with_name("kernelscope")
PARTS = ("plane", "volume", "scale")
PLANE_SIDE = 5700  # just large enough to be worked in tiles
VOLUME_COPIES = (2, 5, 5)
VOLUME_DIAMETER = 32
POLL_SECONDS = 0.2


class Ran(NamedTuple):
    record: dict[str, Any]
    seconds: float
    gigabytes: float


def run_objects(image: Path, out: Path, *flags: str) -> Ran:
    words = [COMMAND, "objects", image, "-o", out, "--json", *flags]
    started = time.perf_counter()
    peak = 0
    with psutil.Popen(words, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(POLL_SECONDS)
        if process.returncode:
            raise SystemExit(f"The command failed on {image.name}.")
        return Ran(json.load(process.stdout), time.perf_counter() - started, peak / 1e9)


def matching_share(labels: NDArray, others: NDArray) -> float:
    """Of the objects of whichever has more."""
    table = contingency_table(labels, others).tocoo()
    areas, other_areas = (np.bincount(each.ravel()) for each in (labels, others))
    ious = table.data / (areas[table.row] + other_areas[table.col] - table.data)
    paired = np.count_nonzero((ious > 0.5) & (table.row > 0) & (table.col > 0))
    return paired / max(np.count_nonzero(areas[1:]), np.count_nonzero(other_areas[1:]))


def agreement(what: str, image: Path, *flags: str) -> None:
    tiled, _, gigabytes = run_objects(image, image.parent / "tiled", *flags)
    # An overlay needs the whole image.
    whole = run_objects(image, image.parent / "whole", "--export", "overlay", *flags).record
    assert "Seams" in tiled["timings"] and "Seams" not in whole["timings"]
    labels, others = (tifffile.imread(each["outputs"]["labels"]) for each in (tiled, whole))
    share = matching_share(labels.astype(np.int32), others.astype(np.int32))
    measured = f"{share:.2%} of {whole['objects']:,} objects match; {gigabytes:.2f} GB in tiles"
    row(f"{what}, tiled against whole", measured)


def plane_agreement(folder: Path, data: Path) -> None:
    pixels = nuclei_patchwork(data, PLANE_SIDE)
    tifffile.imwrite(folder / "plane.tif", pixels, tile=(512, 512))
    agreement(f"{pixels.size / 1e6:.0f} megapixels of nuclei", folder / "plane.tif")


def volume_agreement(folder: Path) -> None:
    block, _ = ellipsoids(0, diameter=VOLUME_DIAMETER, z_step=3, noise=0.3)
    voxels = np.tile(block, VOLUME_COPIES)[:-12]  # so that no seam runs between two copies
    metadata = {"axes": "ZYX", "spacing": 3, "unit": "um"}
    path = folder / "volume.tif"
    tifffile.imwrite(path, voxels, imagej=True, resolution=(1, 1), metadata=metadata)
    what = f"{voxels.size / 1e6:.0f} megavoxels of ellipsoids"
    agreement(what, path, "--diameter", str(VOLUME_DIAMETER))


def scale(folder: Path, data: Path, megapixels: int, zoom: int) -> None:
    runs = []
    for size in (megapixels / 10, megapixels):
        side = round(1000 * size**0.5)
        store = tiled_zarr(folder / f"{side}.ome.zarr", side, side, data, pyramid=False, zoom=zoom)
        with tempfile.TemporaryDirectory(dir=folder) as out:
            ran = run_objects(store, Path(out))
        found = f"{ran.record['objects']:,} objects"
        row(f"{size:,.0f} megapixels", f"{found} in {ran.seconds:.0f} s and {ran.gigabytes:.2f} GB")
        runs.append(ran)
    tenth, full = runs
    slower = full.seconds / tenth.seconds
    larger = full.gigabytes / tenth.gigabytes
    row("Time, against a tenth", f"{slower:.1f}×")
    row("Memory, against a tenth", f"{larger:.2f}×")
    row("Memory", f"{full.gigabytes:.2f} GB")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=PARTS, help="run one part")
    arguments.add_argument("--megapixels", type=int, default=1000, help="of the largest image")
    arguments.add_argument("--zoom", type=int, default=2, help="of the nuclei in it")
    options = arguments.parse_args()
    parts = [options.only] if options.only else PARTS
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "plane" in parts:
            plane_agreement(folder, options.data)
        if "volume" in parts:
            volume_agreement(folder)
        if "scale" in parts:
            scale(folder, options.data, options.megapixels, options.zoom)


if __name__ == "__main__":
    main()
