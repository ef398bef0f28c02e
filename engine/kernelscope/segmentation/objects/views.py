"""An image as the network is to see it: which channel, which way up, and at which zoom."""

import re
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError
from kernelscope.data.image import Image
from kernelscope.data.objects import Area
from kernelscope.segmentation.objects.levels import (
    Levels,
    levelled,
    levels_of,
    network_planes,
    plausible_polarities,
)
from kernelscope.segmentation.objects.settings import FindingSettings

_NUCLEAR_STAIN = re.compile(r"dapi|hoechst|draq|h2b|nucle(i|us|ar)|\bdna\b", re.IGNORECASE)
_GREY_SAMPLE_SIDE = 200
_STRIDE = 16  # of the network's coarsest level


@dataclass(frozen=True, eq=False)
class View:
    image: Image
    channel: int | None  # None takes a colour image as a whole
    levels: Levels

    @classmethod
    def of(cls, image: Image, channel: int | None, is_inverted: bool) -> "View":
        pixels = image.pixels if channel is None else image.pixels[..., channel, None]
        return cls(image, channel, levels_of(pixels, image.valid, is_inverted=is_inverted))

    @property
    def whole(self) -> Area:
        return Area(0, 0, self.image.width, self.image.height)

    @property
    def channel_name(self) -> str:
        return "" if self.channel is None else self.image.channel_names[self.channel]

    def values(self, area: Area, zoom: float) -> NDArray[np.float32]:
        """Levelled and zoomed: (height, width, channels)."""
        pixels = self.image.pixels[area.window]
        if self.channel is not None:
            pixels = pixels[..., self.channel, None]
        values = levelled(pixels, self.levels)
        if self.image.valid is not None:
            values[~self.image.valid[area.window]] = 0
        return np.atleast_3d(resized(values, zoomed_shape(area, zoom)))

    def planes(self, area: Area, zoom: float) -> NDArray[np.float32]:
        values = self.values(area, zoom)
        if not self.levels.is_inverted:  # the network knows colour from stained sections alone
            values = values.mean(2, keepdims=True)
        return network_planes(values, self.levels.is_inverted)


def zoomed_shape(area: Area, zoom: float) -> tuple[int, int]:
    """Stretched a little to whole strides, since padding would add an edge that is not there."""
    height, width = (_STRIDE * max(1, round(side * zoom / _STRIDE)) for side in area.shape)
    return height, width


def resized(values: NDArray, shape: tuple[int, ...]) -> NDArray[np.float32]:
    if values.shape[:2] == shape:
        return values
    shrinks = shape[0] * shape[1] < values.shape[0] * values.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(values, shape[::-1], interpolation=method), np.float32)


def resized_labels(labels: NDArray, shape: tuple[int, ...]) -> NDArray:
    rows = ((np.arange(shape[0]) + 0.5) * labels.shape[0] / shape[0]).astype(np.intp)
    columns = ((np.arange(shape[1]) + 0.5) * labels.shape[1] / shape[1]).astype(np.intp)
    return labels.take(rows, axis=0).take(columns, axis=1)


def candidate_views(
    image: Image, settings: FindingSettings, every_channel: bool = False
) -> list[View]:
    """One, unless the settings and the image leave open where the nuclei are."""
    named = None if every_channel else _named_channel(image, settings.channel)
    if named is not None:
        return views_of_channel(image, named, settings)
    if not image.is_colour:
        channels = range(len(image.channel_names))
        return [view for each in channels for view in views_of_channel(image, each, settings)]
    views = []
    for view in views_of_channel(image, None, settings):
        if view.levels.is_inverted or _is_grey(image):
            views.append(view)
        else:  # a merged picture of fluorescence, in which blue is likeliest
            views += [View.of(image, channel, is_inverted=False) for channel in (2, 1, 0)]
    return views


def views_of_channel(image: Image, channel: int | None, settings: FindingSettings) -> list[View]:
    """One, unless it is unclear whether the background is dark."""
    if settings.background != "auto":
        return [View.of(image, channel, is_inverted=settings.background == "light")]
    pixels = image.pixels if channel is None else image.pixels[..., channel, None]
    return [View.of(image, channel, each) for each in plausible_polarities(pixels, image.valid)]


def _is_grey(image: Image) -> bool:
    stride = max(1, min(image.height, image.width) // _GREY_SAMPLE_SIDE)
    sample = image.pixels[::stride, ::stride]
    return bool((sample == sample[..., :1]).all())


def _named_channel(image: Image, asked: int | str | None) -> int | None:
    names = image.channel_names
    if asked is None:
        stained = (index for index, name in enumerate(names) if _NUCLEAR_STAIN.search(name))
        return next(stained, None)
    in_file = image.available_channels or names
    by_text = {str(in_file.index(name) + 1): index for index, name in enumerate(names)}
    by_text |= {name.casefold(): index for index, name in enumerate(names)}
    if (index := by_text.get(str(asked).strip().casefold())) is None:
        subject = image.path.name if image.path else "The image"
        text = f"{subject} has no channel '{asked}'. Choose from: {', '.join(names)}."
        raise InputError("no-such-channel", text)
    return index
