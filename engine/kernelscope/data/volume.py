"""The planes of one frame at every depth, held whole."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelscope.core.arrays import as_array
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.axes import Spacing
from kernelscope.data.image import Image, PixelSize, default_channel_names, find_valid


@final
@dataclass(frozen=True, eq=False)
class Volume:
    voxels: NDArray[Any]  # (depth, height, width, channels), raw values
    channel_names: tuple[str, ...]
    is_colour: bool = False
    valid: NDArray[np.bool_] | None = None  # (depth, height, width); None if every voxel is
    spacing: Spacing | None = None
    plane_pages: tuple[int, ...] = ()  # each plane's page in the file
    pages: int = 1  # of the whole file
    path: Path | None = None
    notices: tuple[Notice, ...] = ()

    @property
    def shape(self) -> tuple[int, int, int]:
        depth, height, width = self.voxels.shape[:3]
        return depth, height, width

    @property
    def page(self) -> int:
        """That of its top plane, by which the volume is known."""
        return self.plane_pages[0] if self.plane_pages else 1

    @property
    def anisotropy(self) -> float:
        """The step in depth, in pixel widths; 1 if it is not known."""
        if self.spacing is None or self.spacing.z is None:
            return 1.0
        return self.spacing.z / self.spacing.x

    def plane(self, depth: int) -> Image:
        spacing = self.spacing
        return Image(
            pixels=self.voxels[depth],
            channel_names=self.channel_names,
            is_colour=self.is_colour,
            valid=None if self.valid is None else self.valid[depth],
            pixel_size=PixelSize(spacing.x, spacing.y, spacing.unit) if spacing else None,
            page=self.plane_pages[depth] if self.plane_pages else depth + 1,
            pages=max(self.pages, len(self.voxels)),
            path=self.path,
        )


def as_volume(source: Volume | ArrayLike) -> Volume:
    """Wrap an array: (D, H, W) is grey, (D, H, W, 3) RGB, and other last axes are channels."""
    if isinstance(source, Volume):
        return source
    voxels = as_array("The volume", source)
    if voxels.ndim not in (3, 4) or voxels.dtype.kind not in "buif" or not voxels.size:
        raise InputError(
            "bad-array",
            "A volume is an array of real numbers with shape (depth, height, width) or (depth, "
            f"height, width, channels), not {voxels.dtype} {voxels.shape}. For a file, use "
            "open_image.",
        )
    if voxels.ndim == 3:
        voxels = voxels[..., None]
    if voxels.dtype == np.bool_:
        voxels = voxels.astype(np.uint8) * 255
    *shape, channels = voxels.shape
    valid, notices = find_valid("the array", voxels.reshape(-1, shape[2], channels), alpha=None)
    is_colour = channels == 3
    return Volume(
        voxels=voxels,
        channel_names=default_channel_names(channels, is_colour),
        is_colour=is_colour,
        valid=None if valid is None else valid.reshape(shape),
        notices=tuple(notices),
    )


class VolumeExample(NamedTuple):
    """A volume with its objects outlined: all of them, or all where `known` is true."""

    volume: Volume
    labels: NDArray[np.int32]
    known: NDArray[np.bool_] | None = None  # a few whole planes, for instance
    name: str = ""
