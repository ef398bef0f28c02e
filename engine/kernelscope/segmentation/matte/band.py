"""Where alpha is unknown: a band on both sides of a mask's border."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

_SHARE_OF_DIAGONAL = 0.006
_USUAL_WIDTHS = (3, 24)
_CORE = 0.6  # of a thin part's depth; what lies deeper stays known


def usual_width(shape: tuple[int, ...]) -> int:
    """How far a border may be off, or be soft, in an image of this shape."""
    return int(np.clip(round(_SHARE_OF_DIAGONAL * math.hypot(*shape[:2])), *_USUAL_WIDTHS))


def band_around(mask: NDArray[np.bool_], width: int) -> NDArray[np.bool_]:
    """Within `width` of the border. Thin parts and gaps keep a core, lest they vanish."""
    return _rim(mask, width) | _rim(~mask, width)


def _rim(side: NDArray[np.bool_], width: int) -> NDArray[np.bool_]:
    depth = cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    depth = cv2.convertScaleAbs(np.minimum(depth, 255, out=depth))
    reach = np.ones((2 * width + 1,) * 2, np.uint8)
    deepest_near = cv2.dilate(depth, reach)
    limits = np.where(np.arange(256) > width, width, _CORE * np.arange(256)).astype(np.uint8)
    return side & (depth <= cv2.LUT(deepest_near, limits))
