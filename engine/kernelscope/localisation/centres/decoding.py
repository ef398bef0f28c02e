"""From one class's maps over a whole image to its boxes. All lengths are in patches."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.boxes import overlaps
from kernelscope.localisation.centres.targets import CENTRE, OFFSET, SIZE


def decode(maps: NDArray, sizes: NDArray, floor: float) -> tuple[NDArray, NDArray]:
    """Corners and raw scores, best first. `sizes` are those of the examples."""
    ys, xs = np.nonzero(maps[..., CENTRE] > floor)
    values = maps[ys, xs]
    size = usual_side(sizes) * np.exp(values[:, SIZE])
    centres = np.column_stack([xs, ys]) + 0.5 + values[:, OFFSET] * size
    boxes = np.column_stack([centres - size / 2, centres + size / 2, values[:, CENTRE]])
    boxes = boxes[np.argsort(-boxes[:, 4])]
    kept = []
    while len(boxes):
        iou, _ = overlaps(boxes[0, :4], boxes[:, :4])
        rivals = boxes[iou > 0.5]
        kept.append([*np.average(rivals[:, :4], axis=0, weights=rivals[:, 4]), boxes[0, 4]])
        boxes = boxes[iou < 0.3]
    found = np.reshape(kept, (-1, 5))
    return np.clip(found[:, :4], 0, np.tile(maps.shape[1::-1], 2)), found[:, 4]


def usual_side(sizes: NDArray) -> float:
    return float(np.exp(np.median(np.log(sizes).mean(1))))
