"""How each channel of an image is shown: its colour, and its black and white levels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.image import Image
from kernelscope.features.levels import channel_tints

_SAMPLE_PIXELS = 250_000
_AUTO_QUANTILES = (0.005, 0.995)


class ChannelLook(NamedTuple):
    shown: bool
    colour: tuple[int, int, int]
    black: float  # the raw values that are shown as black, and in the full colour
    white: float


def default_looks(image: Image) -> tuple[ChannelLook, ...]:
    """Those with which an image opens."""
    if image.is_colour:
        tints = np.eye(3)
    elif len(image.channel_names) == 1:
        tints = np.ones((1, 3))
    else:
        tints = channel_tints(image).astype(float)
    colours = np.rint(255 * tints).astype(int).tolist()
    return tuple(
        ChannelLook(shown=True, colour=(red, green, blue), black=black, white=white)
        for (red, green, blue), (black, white) in zip(
            colours, image.intensity_range.tolist(), strict=True
        )
    )


def sample_values(image: Image, channels: list[int]) -> NDArray[np.float64]:
    """These channels' raw values at evenly spread valid pixels, in one list that is never empty."""
    stride = max(1, int((image.height * image.width / _SAMPLE_PIXELS) ** 0.5))
    sample = image.pixels[::stride, ::stride]
    if image.valid is not None:
        is_valid = image.valid[::stride, ::stride]
        sample = sample[is_valid] if is_valid.any() else image.pixels[image.valid]
    return sample[..., channels].ravel().astype(np.float64)


def auto_levels(values: NDArray[np.float64]) -> tuple[float, float] | None:
    """Black and white that leave a few values beyond each. None if all values are the same."""
    black, white = np.quantile(values, _AUTO_QUANTILES, method="nearest")
    if black == white:  # such as a few spots on a flat background
        black, white = values.min(), values.max()
    return (float(black), float(white)) if black < white else None
