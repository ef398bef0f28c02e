"""Detectors of format version 1, which shrink every large image and search it whole."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import Notice
from kernelscope.data.image import Image
from kernelscope.localisation.detector import Detector
from kernelscope.localisation.framing import Framing
from kernelscope.localisation.heads import View

_LEAST_HARMLESS_ZOOM = 2 / 3  # objects are still found at 0.7 of their size, and none at 0.47


@dataclass(frozen=True)
class ShrinkingFraming(Framing):
    """Images of more than `pixels` are shrunk to that, and the others stay as they are."""

    box_sizes: NDArray = field(kw_only=True, repr=False, compare=False)  # of its examples, zoomed

    def zoom_of(self, size: tuple[int, int]) -> float:
        return min(1.0, math.sqrt(self.pixels / math.prod(size)))

    def view(self, image: Image) -> View:
        size = (image.width, image.height)
        return super().view(image)._replace(unrounded_size=np.multiply(size, self.zoom_of(size)))

    def notices(self, size: tuple[int, int]) -> list[Notice]:
        zoom = self.zoom_of(size)
        if zoom >= _LEAST_HARMLESS_ZOOM or self._was_trained_at(zoom):
            return []
        text = (
            f"This image is too large for a detector from an older Kernelscope, which shrinks it "
            f"to {zoom:.0%} and so misses objects far under {self.object_size / zoom:.0f} pixels "
            "across. Unless it was trained on images this large, train it again, or crop the image."
        )
        return [Notice("warning", "image-too-large", text)]

    def _was_trained_at(self, zoom: float) -> bool:
        """The file lacks the examples' sizes, but undoing their zoom makes their boxes round."""
        shrunk = self.box_sizes[~_are_round(self.box_sizes)]
        return bool(_are_round(shrunk / zoom).any())


def _are_round(sizes: NDArray) -> Any:
    """Whether each width and height has at most the three decimals that boxes are read with."""
    return (np.abs(sizes - sizes.round(3)) < 1e-9).all(1)


@dataclass(frozen=True, eq=False)
class Version1Detector(Detector):
    """It keeps what its file held, and is saved as that again."""

    metadata: dict[str, Any] = field(kw_only=True, repr=False)
    arrays: dict[str, NDArray] = field(kw_only=True, repr=False)
