"""Superpixels at the image's own size, with borders that follow its finest edges."""

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled, in_parallel, row_bands
from kernelscope.features.colour import each_channel

_COLOUR_NOISE = 100.0  # squared level difference below which position decides
_VOTE_REACH = 0.8  # the standard deviation of a vote's weight, in working pixels


def full_size_labels(
    labels: NDArray, small: NDArray[np.uint8], levels: NDArray[np.uint8], valid: NDArray | None
) -> tuple[NDArray[np.uint16], NDArray[np.int64]]:
    """Superpixel ids from 1 (0 where left out), and the area of each.

    `labels` and `small` are at the working size. Near a border, the 4×4 working pixels around
    each pixel vote for their superpixel, with more weight if near and of a similar colour.
    """
    height, width = levels.shape[:2]
    ids = (labels + 1).astype(np.uint16)
    id_count = ids.max() + 1
    padded_ids = np.pad(ids, 2, "edge")
    padded_levels = np.pad(small, ((2, 2), (2, 2), (0, 0)), "edge").astype(np.float32)
    tops, weights_y = _neighbourhoods(height, labels.shape[0])
    lefts, weights_x = _neighbourhoods(width, labels.shape[1])
    starts = np.searchsorted(lefts, np.arange(labels.shape[1] + 2))
    mixed = _mixed_windows(padded_ids)
    out = np.empty((height, width), np.uint16)
    areas = []

    def fill(rows: slice) -> None:
        if ids.shape == out.shape:
            out[rows] = ids[rows]
        else:
            _vote(
                guide=_denoised(levels, rows),
                small=padded_levels,
                ids=padded_ids,
                mixed=mixed,
                tops=tops[rows],
                weights_y=weights_y[rows],
                starts=starts,
                weights_x=weights_x,
                votes=np.zeros(id_count, np.float32),
                out=out[rows],
            )
        if valid is not None:
            out[rows] *= valid[rows]
        areas.append(np.bincount(out[rows].ravel(), minlength=id_count))

    in_parallel(fill, row_bands(height, levels[0].size))
    return out, np.sum(areas, axis=0)[1:]


def _mixed_windows(ids: NDArray[np.uint16]) -> NDArray[np.bool_]:
    """Whether the 4×4 window with its top left corner at a pixel holds several ids."""
    window = np.ones((4, 4), np.uint8)
    highest = cv2.dilate(ids, window, anchor=(0, 0))
    lowest = cv2.erode(ids, window, anchor=(0, 0))
    return highest != lowest


def _denoised(levels: NDArray[np.uint8], rows: slice) -> NDArray[np.uint8]:
    """The 3×3 median of a band of rows. It may run one row past the band's end."""
    top = max(0, rows.start - 1)
    median = each_channel(lambda x: cv2.medianBlur(x, 3), levels[top : rows.stop + 1])
    return np.ascontiguousarray(median[rows.start - top :])


def _neighbourhoods(full: int, working: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each pixel along an axis: its first padded working pixel, and four nearness weights."""
    position = (np.arange(full) + 0.5) * (working / full) - 0.5
    before = np.floor(position).astype(np.int64)
    offsets = before[:, None] + np.arange(-1, 3) - position[:, None]
    return before + 1, np.exp(-0.5 * (offsets / _VOTE_REACH) ** 2).astype(np.float32)


@compiled
def _vote(
    guide: NDArray,
    small: NDArray,
    ids: NDArray,
    mixed: NDArray,
    tops: NDArray,
    weights_y: NDArray,
    starts: NDArray,
    weights_x: NDArray,
    votes: NDArray,
    out: NDArray,
) -> None:
    """Fill `out` with the winning ids. `votes` is scratch space, which is left at zero.

    The pixels from starts[left] to starts[left + 1] share the window whose left edge is `left`.
    """
    for y in range(len(out)):
        top = np.uint32(tops[y])
        for left in range(len(starts) - 1):
            for x in range(np.uint32(starts[left]), np.uint32(starts[left + 1])):
                winner = ids[top, left]
                most = np.float32(0)
                if mixed[top, left]:
                    for i in range(4):
                        for j in range(4):
                            dissimilarity = np.float32(_COLOUR_NOISE)
                            for k in range(guide.shape[2]):
                                step = small[top + i, left + j, k] - np.float32(guide[y, x, k])
                                dissimilarity += step * step
                            label = ids[top + i, left + j]
                            nearness = weights_y[y, i] * weights_x[x, j]
                            votes[label] += nearness / (dissimilarity * dissimilarity)
                            if votes[label] > most:
                                winner = label
                                most = votes[label]
                    for i in range(4):
                        for j in range(4):
                            votes[ids[top + i, left + j]] = 0
                out[y, x] = winner
