"""Superpixels at the image's own size, with borders that follow its finest edges."""

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled, in_parallel, row_bands
from kernelscope.features.colour import each_channel

_COLOUR_NOISE = 100.0  # squared level difference below which position decides


def full_size_labels(
    labels: NDArray, small: NDArray[np.uint8], levels: NDArray[np.uint8], valid: NDArray | None
) -> tuple[NDArray[np.uint16], NDArray[np.int64]]:
    """Superpixel ids from 1 (0 where left out), and the area of each.

    `labels` and `small` are at the working size. Near a border, the 4×4 working pixels around
    each pixel vote for their superpixel, the nearer and the more alike the louder.
    """
    height, width = levels.shape[:2]
    ids, out = (labels + 1).astype(np.uint16), np.empty((height, width), np.uint16)
    padded_ids = np.pad(ids, 2, "edge")
    padded = np.pad(small, ((2, 2), (2, 2), (0, 0)), "edge").astype(np.float32)
    cells_y, near_y = _neighbourhoods(height, labels.shape[0])
    cells_x, near_x = _neighbourhoods(width, labels.shape[1])
    starts = np.searchsorted(cells_x, np.arange(labels.shape[1] + 2))
    window = np.ones((4, 4), np.uint8)
    mixed = cv2.dilate(padded_ids, window, anchor=(0, 0)) != cv2.erode(
        padded_ids, window, anchor=(0, 0)
    )
    areas = []

    def fill(rows: slice) -> None:
        if ids.shape == out.shape:
            out[rows] = ids[rows]
        else:
            top = max(0, rows.start - 1)
            guide = each_channel(lambda x: cv2.medianBlur(x, 3), levels[top : rows.stop + 1])
            guide = np.ascontiguousarray(guide[rows.start - top :])
            votes = np.zeros(ids.max() + 1, np.float32)
            _vote(
                guide, padded, padded_ids, mixed, cells_y[rows], near_y[rows], starts, near_x,
                votes, out[rows],
            )  # fmt: skip
        if valid is not None:
            out[rows] *= valid[rows]
        areas.append(np.bincount(out[rows].ravel(), minlength=ids.max() + 1))

    in_parallel(fill, row_bands(height, levels[0].size))
    return out, np.sum(areas, axis=0)[1:]


def _neighbourhoods(full: int, working: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each pixel along an axis: its first padded working pixel, and four nearness weights."""
    position = (np.arange(full) + 0.5) * (working / full) - 0.5
    before = np.floor(position).astype(np.int64)
    gaps = before[:, None] + np.arange(-1, 3) - position[:, None]
    return before + 1, np.exp(-0.5 * (gaps / 0.8) ** 2).astype(np.float32)


@compiled
def _vote(
    guide: NDArray,
    small: NDArray,
    ids: NDArray,
    mixed: NDArray,
    cells_y: NDArray,
    near_y: NDArray,
    starts: NDArray,
    near_x: NDArray,
    votes: NDArray,
    out: NDArray,
) -> None:
    for y in range(len(out)):
        top = np.uint32(cells_y[y])
        for left in range(len(starts) - 1):
            for x in range(np.uint32(starts[left]), np.uint32(starts[left + 1])):
                winner, most = ids[top, left], np.float32(0)
                if mixed[top, left]:
                    for i in range(4):
                        for j in range(4):
                            gap = np.float32(_COLOUR_NOISE)
                            for k in range(guide.shape[2]):
                                step = small[top + i, left + j, k] - np.float32(guide[y, x, k])
                                gap += step * step
                            label = ids[top + i, left + j]
                            votes[label] += near_y[y, i] * near_x[x, j] / (gap * gap)
                            if votes[label] > most:
                                winner, most = label, votes[label]
                    for i in range(4):
                        for j in range(4):
                            votes[ids[top + i, left + j]] = 0
                out[y, x] = winner
