"""Raw values as 8-bit levels, for display and for features."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import row_bands
from kernelscope.data.image import RGB, Image

# Green and magenta come first: that pair stays distinct for colour-blind viewers.
_CHANNEL_TINTS = np.array(
    [(0, 1, 0), (1, 0, 1), (0, 0.45, 1), (1, 0.6, 0), (0, 0.8, 0.8), (0.6, 0.6, 0.6)], np.float32
)


def to_levels(image: Image) -> NDArray[np.uint8]:
    """The intensity range mapped to 0-255, (H, W, channels). Left-out pixels are 0."""
    low, high = image.intensity_range.T
    plain = image.pixels.dtype == np.uint8 and (low == 0).all() and (high == 255).all()
    if plain and image.valid is None:
        return np.ascontiguousarray(image.pixels)
    levels = np.empty(image.pixels.shape, np.uint8)
    for rows in row_bands(image.height, image.pixels[0].size):
        band = image.pixels[rows]
        if not plain:
            band = (np.clip(band, low, high) - low) * (255 / (high - low)) + 0.5
        levels[rows] = (
            band if image.valid is None else np.where(image.valid[rows, :, None], band, 0)
        )
    return levels


def to_rgb(image: Image) -> NDArray[np.uint8]:
    """The image as shown, (H, W, 3); separate channels are tinted and added."""
    levels = to_levels(image)
    channels = levels.shape[2]
    if image.is_colour:
        return levels
    if channels == 1:
        return np.repeat(levels, 3, axis=2)
    # A channel keeps its tint whichever others are picked.
    every = image.available_channels or image.channel_names
    tints = (
        np.eye(3, dtype=np.float32) if every == RGB else np.resize(_CHANNEL_TINTS, (len(every), 3))
    )
    tints = tints[[every.index(name) for name in image.channel_names]]
    tints /= np.maximum(1, tints.sum(0) / 2)
    rgb = np.empty((image.height, image.width, 3), np.uint8)
    for rows in row_bands(image.height, levels[0].size):
        rgb[rows] = np.minimum(levels[rows] @ tints, 255)
    return rgb
