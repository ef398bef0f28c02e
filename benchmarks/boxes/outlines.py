"""Outlines from boxes, beside the inscribed ellipse and OpenCV's GrabCut.

Each true mask gives a box, and the score is the mean IoU of each box's outline with that mask. The
boxes are exact, or have each side moved by a normal error of 6% of their size, as a detector's do.
The images are the examples of each look of nuclei and every second GrabCut photo, none of which
the method was tuned on. GrabCut runs five iterations on each box with a margin of half its size.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from common import parser, row, scribbles
from numpy.typing import NDArray
from scipy import ndimage
from skimage.segmentation import relabel_sequential

import kernelscope as ks
from kernelscope.data.image import Image, as_image
from kernelscope.features.levels import to_rgb
from kernelscope.segmentation.objects.from_boxes import outline_boxes

LOOKS = ("crowded", "mixed", "histology", "tissue", "phase")
BOX_ERROR = 0.06
PHOTO_STRIDE = 3  # GrabCut takes seconds for a whole photo
MOST_BOXES = 25  # of an image, which are scored; GrabCut is given only those

Case = tuple[Image, NDArray]
Method = Callable[[Image, NDArray, NDArray], NDArray]  # image, boxes, the scored ones -> labels


def nuclei(folder: Path) -> Iterator[Case]:
    for mask in sorted(folder.glob("examples/*.masks.png")):
        image = ks.read_image(mask.with_name(mask.name.replace(".masks", "")))
        yield image, relabel_sequential(ks.read_labels(mask).astype(int))[0]


def photos(data: Path) -> Iterator[Case]:
    smaller = np.s_[::PHOTO_STRIDE, ::PHOTO_STRIDE]
    for path, _, truth in list(scribbles(data))[1::2]:
        yield as_image(ks.read_image(path).pixels[smaller]), (truth[smaller] == 255).astype(int)


def boxes_of(truth: NDArray, error: float) -> NDArray:
    exact = np.array([[x.start, y.start, x.stop, y.stop] for y, x in ndimage.find_objects(truth)])
    sizes = np.tile(exact[:, 2:] - exact[:, :2], 2)
    moved = np.rint(exact + np.random.default_rng(0).normal(0, error, exact.shape) * sizes)
    return np.clip(moved, 0, truth.shape[::-1] * 2).astype(int)


def ours(image: Image, boxes: NDArray, _scored: NDArray) -> NDArray:
    return outline_boxes(image, boxes)


def ellipses(image: Image, boxes: NDArray, _scored: NDArray) -> NDArray:
    """On a blank image the ellipses are all there is, and they share their pixels as ours do."""
    return outline_boxes(as_image(np.zeros((image.height, image.width))), boxes)


def grabcut(image: Image, boxes: NDArray, scored: NDArray) -> NDArray:
    rgb = to_rgb(image)
    labels = np.zeros(rgb.shape[:2], int)
    cv2.setRNGSeed(0)
    for index in scored:
        x0, y0, x1, y1 = boxes[index].tolist()
        margin = max(x1 - x0, y1 - y0, 8) // 2
        left, top = max(x0 - margin, 0), max(y0 - margin, 0)
        window = np.s_[top : y1 + margin, left : x1 + margin]
        mask = np.zeros(labels[window].shape, np.uint8)
        box = (x0 - left, y0 - top, x1 - x0, y1 - y0)
        models = np.zeros((1, 65)), np.zeros((1, 65))
        try:
            cv2.grabCut(rgb[window].copy(), mask, box, *models, 5, cv2.GC_INIT_WITH_RECT)
        except cv2.error:  # the box leaves it no background, or no object
            mask[:] = cv2.GC_PR_FGD
        labels[window][mask == cv2.GC_PR_FGD] = index + 1
    return labels


def score(method: Method, cases: list[Case], error: float) -> tuple[float, float]:
    """The mean IoU, and the milliseconds for a box."""
    ious = []
    seconds = 0.0
    outlined = 0
    for image, truth in cases:
        boxes = boxes_of(truth, error)
        scored = np.random.default_rng(0).permutation(len(boxes))[:MOST_BOXES]
        started = time.perf_counter()
        labels = method(image, boxes, scored)
        seconds += time.perf_counter() - started
        outlined += len(scored if method is grabcut else boxes)
        for number in scored + 1:
            found, true = labels == number, truth == number
            ious.append(np.sum(found & true) / np.sum(found | true))
    return float(np.mean(ious)), 1000 * seconds / outlined


def main() -> None:
    data = parser(__doc__).parse_args().data
    sets = {look: list(nuclei(data / "nuclei" / look)) for look in LOOKS}
    for name, cases in (sets | {"photos": list(photos(data))}).items():
        for kind, error in (("exact", 0.0), ("inexact", BOX_ERROR)):
            (iou, time_taken), (of_ellipse, _), (of_grabcut, grabcut_time) = (
                score(method, cases, error) for method in (ours, ellipses, grabcut)
            )
            row(
                f"Outlines of {kind} boxes, {name}",
                f"IoU {iou:.2f} in {time_taken:.1f} ms a box; ellipse {of_ellipse:.2f}; "
                f"GrabCut {of_grabcut:.2f} in {grabcut_time:.0f} ms",
            )


if __name__ == "__main__":
    main()
