"""Large images for the benchmarks, made in seconds."""

import itertools
import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import zarr
from numpy.typing import NDArray

import kernelscope as ks

CHUNK = 1024
PIXEL_SIZE = 0.5  # µm


def nuclei_chunk(data: Path, zoom: int) -> NDArray:
    """The most crowded example, mirrored so that copies of the chunk join without a seam."""
    masks = (data / "nuclei" / "crowded" / "examples").glob("*.masks.png")
    fullest = max(sorted(masks), key=lambda mask: len(np.unique(ks.read_labels(mask))))
    crop = ks.read_image(fullest.with_name(fullest.name.replace(".masks", ""))).pixels[..., 0]
    crop = cv2.resize(crop, None, fx=zoom, fy=zoom)
    half = CHUNK // 2
    quarter = np.pad(crop, (0, half), mode="symmetric")[:half, :half]
    return np.pad(quarter, (0, half), mode="symmetric")


def tiled_zarr(
    path: Path, height: int, width: int, data: Path, *, pyramid: bool = True, zoom: int = 1
) -> Path:
    """An OME-Zarr 0.4 of nuclei. Each level's chunks are hard links to one compressed file."""
    group = zarr.open_group(path, mode="w-", zarr_format=2)
    chunk = nuclei_chunk(data, zoom)
    halvings = max(0, math.ceil(math.log2(max(height, width) / CHUNK))) if pyramid else 0
    datasets: list[dict[str, Any]] = []
    for level in range(halvings + 1):
        shape = [math.ceil(side / 2**level) for side in (height, width)]
        array = group.create_array(
            str(level),
            shape=tuple(shape),
            chunks=(CHUNK, CHUNK),
            dtype=chunk.dtype,
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
        array[:CHUNK, :CHUNK] = chunk[: shape[0], : shape[1]]
        _repeat_first_chunk(path / str(level), *(math.ceil(side / CHUNK) for side in shape))
        scale = {"type": "scale", "scale": [PIXEL_SIZE * 2**level] * 2}
        datasets.append({"path": str(level), "coordinateTransformations": [scale]})
        halved = cv2.resize(chunk, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        chunk = np.tile(halved, (2, 2))
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": datasets}]
    return path


def _repeat_first_chunk(level: Path, rows: int, columns: int) -> None:
    for row, column in itertools.product(range(rows), range(columns)):
        if row or column:
            (level / str(row)).mkdir(exist_ok=True)
            (level / str(row) / str(column)).hardlink_to(level / "0" / "0")


def nuclei_patchwork(data: Path, side: int) -> NDArray:
    """Squares of the crowded examples, cut and turned at random, so that no two tiles are alike."""
    random = np.random.default_rng(0)
    masks = sorted((data / "nuclei" / "crowded" / "examples").glob("*.masks.png"))
    images = [ks.read_image(mask.with_name(mask.name.replace(".masks", ""))) for mask in masks]
    patch = min(min(image.height, image.width) for image in images) * 9 // 10

    def square() -> NDArray:
        image = images[random.integers(len(images))]
        y, x = random.integers([image.height - patch, image.width - patch])
        return np.rot90(image.pixels[y : y + patch, x : x + patch, 0], int(random.integers(4)))

    count = math.ceil(side / patch)
    return np.block([[square() for _ in range(count)] for _ in range(count)])[:side, :side]
