"""What the Gaussian process knows of a pixel. No filter depends on which way an object points."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.data.objects import Area
from kernelscope.data.tiles import tiles_of
from kernelscope.segmentation.objects.fields import DEPTH, INSIDE
from kernelscope.segmentation.objects.views import View, resized, zoomed_shape

Plane = NDArray[np.float32]

# In zoomed pixels, where an object is about 24 across.
_SCALES = (0.6, 1.2, 2.5, 5.0, 10.0)
_TEXTURE_SCALES = (1.2, 3.0, 7.0)
_HUE_SCALES = (1.2, 4.0)
_CONTEXT_SCALES = (1.0, 2.5, 6.0)
_PATCH_SIDE = 8
_DEEP_TILE_SIDE = 320
_DEEP_TILE_MARGIN = 24

_CONTRAST = 8.0  # further from the median than 1 / this, values are compressed
CONTEXT_COLUMNS = 2 * 4 * len(_CONTEXT_SCALES)


def filter_columns(channels: int, is_colour: bool) -> int:
    bank = 4 * len(_SCALES) + 2 * len(_TEXTURE_SCALES)
    return bank + 2 * len(_HUE_SCALES) if is_colour else bank * channels


@dataclass(frozen=True)
class Channels:
    """All of an image's channels, each levelled about its median."""

    views: tuple[View, ...]  # one for a colour image

    @classmethod
    def beside(cls, view: View) -> "Channels":
        image = view.image
        picked = [None] if image.is_colour else range(len(image.channel_names))
        return cls(
            tuple(
                view
                if channel == view.channel
                else View.of(image, channel, view.levels.is_inverted)
                for channel in picked
            )
        )

    def _values(self, area: Area, zoom: float) -> Plane:
        centred = [view.values(area, zoom) - np.float32(view.levels.median) for view in self.views]
        return np.arcsinh(_CONTRAST * np.dstack(centred))

    def filters(self, area: Area, zoom: float) -> Plane:
        """(columns, height, width)."""
        channels = list(np.ascontiguousarray(np.moveaxis(self._values(area, zoom), 2, 0)))
        planes = []
        if self.views[0].image.is_colour:
            red, green, blue = channels
            hues = (red - green, blue - (red + green) / 2)
            planes += [_smoothed(hue, scale) for hue in hues for scale in _HUE_SCALES]
            channels = [(red + green + blue) / 3]
        for channel in channels:
            planes += _shapes(channel, _SCALES) + _textures(channel)
        return np.stack(planes)

    def deep(self, area: Area, zoom: float) -> Plane:
        """DINOv2's features on a grid over the area: (rows, columns, dimensions)."""
        from kernelscope.features.dinov2 import patch_features
        from kernelscope.features.dinov2_network import PATCH
        from kernelscope.features.dinov2_weights import DIMENSIONS

        rows, columns = (round(side / _PATCH_SIDE) for side in zoomed_shape(area, zoom))
        values = np.dstack([view.values(area, zoom * PATCH / _PATCH_SIDE) for view in self.views])
        values = np.atleast_3d(resized(values, (rows * PATCH, columns * PATCH)))
        if self.views[0].levels.is_inverted:
            values = 1 - values
        # Separate channels take turns at red, green and blue.
        primaries = [values[..., primary % values.shape[2] :: 3].max(2) for primary in range(3)]
        rgb = np.clip(255 * np.dstack(primaries), 0, 255).astype(np.uint8)
        grid = np.empty((rows, columns, DIMENSIONS), np.float32)
        side = _DEEP_TILE_SIDE // _PATCH_SIDE
        for core, seen in tiles_of(grid.shape, side, margin=_DEEP_TILE_MARGIN // _PATCH_SIDE):
            pixels = rgb[Area(*(PATCH * edge for edge in seen)).window]
            features = patch_features(pixels, patches=seen.shape[0] * seen.shape[1])
            grid[core.window] = features[core.within(seen).window]
        return grid


def context(fields: Plane) -> Plane:
    """What an earlier prediction says around each pixel: (CONTEXT_COLUMNS, height, width)."""
    return np.stack(
        _shapes(fields[INSIDE], _CONTEXT_SCALES) + _shapes(fields[DEPTH], _CONTEXT_SCALES)
    )


def uphill(plane: Plane, scale: float) -> Plane:
    """Unit vectors (y, x) up the smoothed slope, which shrink where it is nearly level."""
    slopes = np.stack(_slopes(_smoothed(plane, scale)))
    return slopes / (np.hypot(*slopes) + np.float32(0.01))


def _smoothed(plane: Plane, scale: float) -> Plane:
    return np.asarray(cv2.GaussianBlur(plane, (0, 0), scale))


def _slopes(plane: Plane) -> tuple[Plane, Plane]:
    along_y = cv2.Sobel(plane, -1, 0, 1, ksize=1, scale=0.5)
    along_x = cv2.Sobel(plane, -1, 1, 0, ksize=1, scale=0.5)
    return np.asarray(along_y), np.asarray(along_x)


def _length(y: NDArray, x: NDArray) -> Plane:
    # The last bit of cv2.magnitude varies from run to run, and the fitted weights with it.
    return np.sqrt(y * y + x * x)


def _eigenvalues(yy: NDArray, xx: NDArray, xy: NDArray) -> list[Plane]:
    mean = (yy + xx) / 2
    radius = _length((yy - xx) / 2, xy)
    return [mean + radius, mean - radius]


def _shapes(plane: Plane, scales: tuple[float, ...]) -> list[Plane]:
    """At each scale: the level, the steepness, and the two curvatures."""
    planes = []
    for scale in scales:
        smooth = _smoothed(plane, scale)
        along_y, along_x = _slopes(smooth)
        curvatures = _eigenvalues(
            yy=cv2.Sobel(smooth, -1, 0, 2, ksize=1),
            xx=cv2.Sobel(smooth, -1, 2, 0, ksize=1),
            xy=cv2.Sobel(along_y, -1, 1, 0, ksize=1, scale=0.5),
        )
        planes += [smooth, _length(along_y, along_x), *curvatures]
    return planes


def _textures(plane: Plane) -> list[Plane]:
    """The roots of the structure tensor's eigenvalues: fine detail across and along the grain."""
    along_y, along_x = _slopes(_smoothed(plane, _SCALES[0]))
    products = (along_y * along_y, along_x * along_x, along_y * along_x)
    return [
        np.sqrt(np.maximum(eigenvalue, 0))
        for scale in _TEXTURE_SCALES
        for eigenvalue in _eigenvalues(*(_smoothed(product, scale) for product in products))
    ]
