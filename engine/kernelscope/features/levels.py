"""Raw values as the 8-bit levels that features are computed from."""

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
    is_unscaled = image.pixels.dtype == np.uint8 and (low == 0).all() and (high == 255).all()
    if is_unscaled and image.valid is None:
        return np.ascontiguousarray(image.pixels)
    levels = np.empty(image.pixels.shape, np.uint8)
    for rows in row_bands(image.height, image.pixels[0].size):
        band = image.pixels[rows]
        if not is_unscaled:
            band = (np.clip(band, low, high) - low) * (255 / (high - low)) + 0.5
        if image.valid is not None:
            band = np.where(image.valid[rows, :, None], band, 0)
        levels[rows] = band
    return levels


def to_rgb(image: Image) -> NDArray[np.uint8]:
    """The image as models see it, (H, W, 3); separate channels are tinted and added.

    Deep features and SIFT are computed from this, so saved detectors and classes depend on it.
    The mapping and its tints are fixed. A display that wants others needs its own function.
    """
    levels = to_levels(image)
    if image.is_colour:
        return levels
    if levels.shape[2] == 1:
        return np.repeat(levels, 3, axis=2)
    tints = channel_tints(image)
    rgb = np.empty((image.height, image.width, 3), np.uint8)
    for rows in row_bands(image.height, levels[0].size):
        rgb[rows] = np.minimum(levels[rows] @ tints, 255)
    return rgb


def channel_tints(image: Image) -> NDArray[np.float32]:
    """(channels, 3). A channel keeps its tint whichever others are picked."""
    available = image.available_channels or image.channel_names
    if available == RGB:
        tints = np.eye(3, dtype=np.float32)
    else:
        tints = np.resize(_CHANNEL_TINTS, (len(available), 3))
    tints = tints[[available.index(name) for name in image.channel_names]]
    # Many channels are dimmed, so that no primary adds up to more than twice its range.
    tints /= np.maximum(1, tints.sum(0) / 2)
    return tints
