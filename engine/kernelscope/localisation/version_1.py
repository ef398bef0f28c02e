"""Detectors of format version 1, which shrink every large image and search it whole."""

import math
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from kernelscope.core.notices import Notice
from kernelscope.localisation.detector import Detector
from kernelscope.localisation.framing import Framing

_LEAST_HARMLESS_ZOOM = 2 / 3  # objects are still found at 0.7 of their size, and none at 0.47


class ShrinkingFraming(Framing):
    """Images of more than `pixels` are shrunk to that, and the others stay as they are."""

    def zoom_of(self, size: tuple[int, int]) -> float:
        return min(1.0, math.sqrt(self.pixels / math.prod(size)))

    def notices(self, size: tuple[int, int]) -> list[Notice]:
        zoom = self.zoom_of(size)
        if zoom >= _LEAST_HARMLESS_ZOOM:
            return []
        text = (
            f"This image is too large for a detector from an older Kernelscope, which shrinks it "
            f"to {zoom:.0%} and so misses objects far under {self.object_size / zoom:.0f} pixels "
            "across. Unless it was trained on images this large, train it again, or crop the image."
        )
        return [Notice("warning", "image-too-large", text)]


@dataclass(frozen=True, eq=False)
class Version1Detector(Detector):
    """It keeps what its file held, and is saved as that again."""

    metadata: dict[str, Any] = field(kw_only=True, repr=False)
    arrays: dict[str, NDArray] = field(kw_only=True, repr=False)
