"""Objects that touch, parted at their necks by a watershed on the distance to the background."""

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.segmentation import watershed

from kernelscope.core import progress
from kernelscope.features.superpixels import border_pixels

_BLUR = 1.0  # of the distance, in pixels
# Two lobes are one object unless the neck is this much narrower than the smaller of them.
# These three were chosen on painted nuclei.
_NECK_SHARE = 0.9
_NECK_PIXELS = 0.3
_LARGEST_HOLE = 60  # pixels; a larger one is a gap among objects


def parted_at_necks(mask: NDArray[np.bool_], min_size: int) -> NDArray[np.int32]:
    """An id for each pixel of the mask, with gaps. No cut leaves a part under `min_size`."""
    solid = _without_small_holes(mask)
    if solid.all():  # there is no background to be distant from
        return mask.astype(np.int32)
    distance = cv2.distanceTransform(solid.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    distance = cv2.GaussianBlur(distance, (0, 0), _BLUR) * solid
    is_peak = solid & (distance == cv2.dilate(distance, np.ones((3, 3), np.uint8)))
    count, peaks = cv2.connectedComponents(is_peak.view(np.uint8))
    progress.checkpoint()
    basins = watershed(-distance, peaks, mask=solid, connectivity=2)
    progress.checkpoint()
    heights = np.zeros(count)
    heights[peaks[is_peak]] = distance[is_peak]
    areas = np.bincount(basins[mask], minlength=count)
    owners = _join_basins(_necks(basins, distance), heights.tolist(), areas.tolist(), min_size)
    return owners.take(basins) * mask


def _without_small_holes(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A dim spot within an object would otherwise cut it into a ring of pieces."""
    outside = (~mask).view(np.uint8)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(outside, connectivity=4)
    gaps = labels.astype(np.int32, copy=False)
    is_hole = statistics[:, cv2.CC_STAT_AREA] <= _LARGEST_HOLE
    is_hole[gaps[[0, -1]]] = False  # open to the image's edge
    is_hole[gaps[:, [0, -1]]] = False
    return mask | is_hole.take(gaps)


def _necks(basins: NDArray, distance: NDArray) -> list[tuple[int, int, float]]:
    """Each pair of basins that meet, and the distance at their pass; the widest first."""
    near, far = border_pixels(basins)
    a = basins.ravel()[near]
    b = basins.ravel()[far]
    widths = np.minimum(distance.ravel()[near], distance.ravel()[far])
    inside = np.flatnonzero((a > 0) & (b > 0))
    order = inside[np.argsort(-widths[inside], kind="stable")]
    _, firsts = np.unique(a[order].astype(np.int64) << 32 | b[order], return_index=True)
    order = order[np.sort(firsts)]
    return list(zip(a[order].tolist(), b[order].tolist(), widths[order].tolist(), strict=True))


def _join_basins(
    necks: list[tuple[int, int, float]], heights: list[float], areas: list[int], min_size: int
) -> NDArray[np.int32]:
    """The basin that each one is joined to."""
    owners = list(range(len(heights)))

    def owner(basin: int) -> int:
        while owners[basin] != basin:
            owners[basin] = owners[owners[basin]]
            basin = owners[basin]
        return basin

    for least_area in (0, min_size):  # a part's area is known once the wide necks are closed
        for a, b, width in necks:
            lower, higher = sorted((owner(a), owner(b)), key=heights.__getitem__)
            is_wide = width > min(_NECK_SHARE * heights[lower], heights[lower] - _NECK_PIXELS)
            is_small = min(areas[lower], areas[higher]) < least_area
            if lower != higher and (is_small if least_area else is_wide):
                owners[lower] = higher
                areas[higher] += areas[lower]
    return np.array([owner(basin) for basin in range(len(owners))], np.int32)
