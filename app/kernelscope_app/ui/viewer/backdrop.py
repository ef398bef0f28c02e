"""What a viewer shows of a stack, beside the picture that its workspace gives it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kernelscope.data.image import Image

if TYPE_CHECKING:
    from kernelscope.render.pyramid import Drawable


class Backdrop(NamedTuple):
    picture: "Drawable | None" = None
    stands_in_for: Path | None = None  # while its workspace has no picture, this or the last shows
    covers: bool = False  # it shows in any case, without the workspace's layers and tool
    levels: Mapping[str, tuple[float, float]] | None = None  # black and white, by channel name

    def levelled(self, image: Image) -> Image:
        """With the whole stack's levels in place of its own, for the screen only."""
        if not self.levels or not set(image.channel_names) <= set(self.levels):
            return image
        ranges = np.array([self.levels[name] for name in image.channel_names])
        return replace(image, fixed_range=ranges)
