"""The channels that a detector learned from, and finding them again in other images."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.image import Image, default_channel_names


class Channels(NamedTuple):
    names: tuple[str, ...]
    available: tuple[str, ...]  # all that the files had; a channel's tint follows from these

    def picked_from(self, image: Image) -> tuple[Image, list[Notice]]:
        """The image with just these channels, looking as the examples did."""
        notices = []
        folded = [name.casefold() for name in image.channel_names]
        if all(name.casefold() in folded for name in self.names):
            picked = [folded.index(name.casefold()) for name in self.names]
        elif self._fit_in_order(image):
            picked = list(range(len(self.names)))
            text = f"Taken for the detector's {listed(self.names)}: {listed(image.channel_names)}."
            notices.append(Notice("info", "other-channels", text))
        else:
            raise InputError(
                "other-channels",
                f"The detector learned from the channels {listed(self.names)}, but "
                f"{image.path.name if image.path else 'the image'} is read with "
                f"{listed(image.channel_names)}. Pick the same channels, or train another.",
            )
        is_whole = picked == list(range(len(folded)))
        picked_image = replace(
            image,
            pixels=image.pixels if is_whole else image.pixels[..., picked],
            channel_names=self.names,
            available_channels=self.available,
            is_colour=False,
            fixed_range=None if image.fixed_range is None else image.fixed_range[picked],
        )
        return picked_image, notices

    def _fit_in_order(self, image: Image) -> bool:
        """Names cannot mislead if there is just one channel, or if one side has none."""
        count = len(self.names)
        if len(image.channel_names) != count:
            return False
        numbered = default_channel_names(count, is_colour=False)
        is_unnamed = image.path is None or image.channel_names == numbered
        return count == 1 or is_unnamed or (self.names == numbered and not image.is_colour)


def channels_of(image: Image) -> Channels | None:
    """None for a plain photo, grey or in colour."""
    available = image.available_channels or image.channel_names
    if image.is_colour or available == default_channel_names(1, is_colour=False):
        return None
    return Channels(image.channel_names, available)


def common_channels(found: Collection[Channels | None]) -> tuple[Channels | None, list[Notice]]:
    """Those of all training images, or None with a warning if they differ."""
    distinct = {each and frozenset(each.names): each for each in found}
    if len(distinct) == 1:
        return next(iter(found)), []
    kinds = [" + ".join(each.names) if each else "a plain photo's" for each in distinct.values()]
    text = f"The examples differ in their channels: {listed(kinds)}. Pick the same ones in all."
    return None, [Notice("warning", "mixed-channels", text)]
