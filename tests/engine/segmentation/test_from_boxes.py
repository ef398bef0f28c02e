import numpy as np
import pytest

from kernelscope.data.image import as_image
from kernelscope.segmentation.objects.from_boxes import outline_boxes

Y, X = np.mgrid[:60, :80] + 0.5
BOX = np.array([[20, 10, 60, 50]])
ELLIPSE = np.hypot(X - 40, Y - 30) <= 20
SLANTED = np.hypot((X + Y - 70) / 38, (X - Y - 10) / 13) <= 1


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize(
    ("contrast", "dtype"),
    [([60], np.uint8), ([-60, 0, 30], np.uint8), ([0, 0, 0, 0, 70], np.uint16), ([60, 9], float)],
)
def test_the_outline_follows_the_image_and_not_the_ellipse(contrast, dtype):
    pixels = np.random.default_rng(0).normal(100 + SLANTED[..., None] * contrast, 4).astype(dtype)
    assert iou(ELLIPSE, SLANTED) < 0.65
    assert iou(outline_boxes(as_image(pixels), BOX) == 1, SLANTED) > 0.9


def test_a_large_box_is_outlined_at_a_smaller_size():
    shape = SLANTED.repeat(14, axis=0).repeat(14, axis=1)
    assert iou(outline_boxes(as_image(shape), 14 * BOX) == 1, shape) > 0.95


def test_without_evidence_it_is_the_ellipse():
    np.testing.assert_array_equal(outline_boxes(as_image(np.ones(X.shape)), BOX), ELLIPSE)
    noise = np.random.default_rng(0).normal(size=X.shape)
    assert iou(outline_boxes(as_image(noise), BOX) == 1, ELLIPSE) > 0.93


def test_neighbours_share_their_overlap_and_a_nested_box_keeps_its_own():
    boxes = np.array([[15, 25, 25, 35], [0, 10, 40, 50], [30, 10, 70, 50]])
    labels = outline_boxes(as_image(np.ones(X.shape)), boxes)
    assert labels[30, [14, 15, 24, 25, 34, 35]].tolist() == [2, 1, 1, 2, 2, 3]


def test_any_boxes_keep_their_objects_within_them_and_off_missing_pixels():
    rng = np.random.default_rng(0)
    pixels = rng.normal(5 * SLANTED)
    pixels[:15, :30] = np.nan
    image = as_image(pixels)
    starts = rng.uniform(-20, 90, (60, 2))
    boxes = np.hstack([starts, starts + rng.exponential(15, (60, 2))])
    boxes[:2] = [[0, 0, 80, 60], [40.1, 30.1, 40.2, 30.2]]
    labels = outline_boxes(image, boxes)
    assert labels[30, 40] == 2 and not labels[:15, :30].any()
    x0, y0, x1, y1 = boxes[labels[labels > 0] - 1].T
    x, y = X[labels > 0], Y[labels > 0]
    assert ((x > x0 - 1) & (x < x1 + 1) & (y > y0 - 1) & (y < y1 + 1)).all()
    assert not outline_boxes(image, np.empty((0, 4))).any()
