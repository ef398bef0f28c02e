"""Which images are worked in tiles, and what comes of it. Quick to import."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.axes import DEPTH, Series
from kernelscope.data.image import MAX_PIXELS, MAX_VALUES, PixelSize
from kernelscope.data.source import MAX_VOXELS
from kernelscope.data.tiles import LEAST_TILED

STREAMED_ENDINGS = (".tif", ".ome.zarr", ".csv")  # of the exports that are written tile by tile


@dataclass(frozen=True, kw_only=True)
class TiledResult:
    outputs: dict[str, Path]  # by kind of export
    count: int  # of objects, or of classes if no objects were asked for
    rows: Path  # a CSV file of their table, which is always among the outputs
    notices: tuple[Notice, ...] = ()
    left_out: int = 0
    diameter: float = 0.0
    doubt: float | None = None
    channel: str = ""
    pixel_size: PixelSize | None = None  # in µm
    z_step: float | None = None  # in µm


def _pixels(series: Series, flat: bool) -> int:
    return series.height * series.width * (1 if flat else series.size(DEPTH))


def can_be_held(series: Series, flat: bool) -> bool:
    pixels = _pixels(series, flat)
    return (
        series.height * series.width <= MAX_PIXELS
        and pixels <= MAX_VOXELS
        and pixels * len(series.channel_names) <= MAX_VALUES
    )


def is_tiled(series: Series, flat: bool) -> bool:
    """Whether a plane of it, or with depth a volume, is large enough to be worked in tiles."""
    return _pixels(series, flat) >= LEAST_TILED or not can_be_held(series, flat)


def goes_in_tiles(name: str, series: Series, flat: bool, needs_whole: Sequence[str]) -> bool:
    """`needs_whole` names what cannot be done in tiles. Past the limit, that is refused."""
    if not needs_whole:
        return is_tiled(series, flat)
    if can_be_held(series, flat):
        return False
    pixels = _pixels(series, flat)
    text = (
        f"{name} has {pixels / 1e6:,.0f} million pixels, too many to hold whole, so it is worked "
        f"in tiles. That cannot be done with {listed(needs_whole)}. Leave that out, or crop the "
        "image. Labels as TIFF or OME-Zarr, and tables, can be exported."
    )
    raise InputError("too-large", text)
