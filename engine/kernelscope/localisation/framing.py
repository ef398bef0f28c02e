"""How far a detector zooms each image, so that objects have the size that it learned.

Under a microscope or from the air, a larger image holds more objects of the same size in pixels.
In a photo of one subject, a larger image holds the same object, larger.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.boxes import Example
from kernelscope.data.image import MAX_PIXELS, Image
from kernelscope.features.levels import to_rgb
from kernelscope.localisation.heads import View
from kernelscope.localisation.settings import PHOTO, PIXELS

# Objects grow with the photo if they span more than this share of its width or height. In training
# sets, cars span 0.06, red cells 0.2, white cells 0.4, and pedestrians and kangaroos 0.7.
_PHOTO_SPAN = 0.52

# An object's size is the root of its box's area.
_PHOTO_PIXELS = 240_000  # photos are brought to this area, unless all examples are far smaller
_MOST_PHOTO_PIXELS = 4_000_000  # or up to this, if the smallest class needs it
_SMALL_IN_PHOTO = 48
_WORKABLE_SIZES = (20, 160)  # objects that keep their pixels are zoomed into this range
_MOST_ZOOM = 4.0

_FAR_LARGER = 6  # times the area of the largest training photo


@dataclass(frozen=True)
class Framing:
    scale: str  # PIXELS or PHOTO
    object_size: float  # of a typical object of the smallest class, once it is zoomed
    zoom: float = 1.0  # of every image, for PIXELS
    pixels: int = _PHOTO_PIXELS  # the area of every zoomed image, for PHOTO
    largest_example: int = MAX_PIXELS  # its area

    def zoom_of(self, size: tuple[int, int]) -> float:
        return self.zoom if self.scale == PIXELS else math.sqrt(self.pixels / math.prod(size))

    def zoomed(self, size: tuple[int, int]) -> tuple[int, int]:
        width, height = (max(1, round(side * self.zoom_of(size))) for side in size)
        return width, height

    def view(self, image: Image) -> View:
        size = (image.width, image.height)
        zoomed = self.zoomed(size)
        if zoomed == size:
            return View(to_rgb(image), image.valid)
        if math.prod(zoomed) > MAX_PIXELS:
            raise InputError(
                "too-large",
                f"The objects are so small that the image must be enlarged {self.zoom:.2g} times, "
                f"past the limit of {MAX_PIXELS // 10**6} megapixels. Crop it into parts.",
            )
        interpolation = cv2.INTER_AREA if self.zoom_of(size) < 1 else cv2.INTER_CUBIC
        rgb = np.asarray(cv2.resize(to_rgb(image), zoomed, interpolation=interpolation), np.uint8)
        if image.valid is None:
            return View(rgb)
        valid = image.valid.astype(np.uint8)
        return View(rgb, cv2.resize(valid, zoomed, interpolation=cv2.INTER_NEAREST_EXACT) > 0)

    def notices(self, size: tuple[int, int]) -> list[Notice]:
        """On searching an image of this size."""
        if self.scale == PIXELS or math.prod(size) < _FAR_LARGER * self.largest_example:
            return []
        text = (
            "This image is far larger than the examples, and its objects are taken to be larger "
            "too. If they keep their size in pixels, train again with 'Object size' set to that "
            "(--scale pixels)."
        )
        return [Notice("info", "scaled-with-photo", text)]


def choose_framing(
    examples: Sequence[Example], classes: Sequence[str], scale: str
) -> tuple[Framing, Notice]:
    """The framing for the boxes of `classes`, and a notice that says which it is."""
    measures = [_boxes_and_images(examples, name) for name in classes]
    span = _typical_span(examples, classes)
    is_photo = span > _PHOTO_SPAN if scale == "auto" else scale == PHOTO
    if is_photo:
        share = min(np.median(boxes.prod(1) / images.prod(1)) for boxes, images in measures)
        largest = max(math.prod(example.size) for example in examples)
        needed = max(min(_PHOTO_PIXELS, 2 * largest), _SMALL_IN_PHOTO**2 / share)
        stepped = _PHOTO_PIXELS * _stepped(math.sqrt(needed / _PHOTO_PIXELS)) ** 2
        pixels = min(round(stepped), _MOST_PHOTO_PIXELS)
        object_size = math.sqrt(share * pixels)
        framing = Framing(PHOTO, object_size, pixels=pixels, largest_example=largest)
        choice, other = "grow with the photo", PIXELS
    else:
        sizes = [math.sqrt(np.median(boxes.prod(1))) for boxes, _ in measures]
        zoom = _workable_zoom(min(sizes), max(sizes))
        framing = Framing(PIXELS, object_size=min(sizes) * zoom, zoom=zoom)
        choice, other = "keep their size in pixels in larger images", PHOTO
    text = f"Objects span about {span:.0%} of their image, and are taken to {choice}."
    if scale == "auto":
        text += f" If they do not, change 'Object size' (--scale {other})."
    return framing, Notice("info", "scale", text)


def _typical_span(examples: Sequence[Example], classes: Sequence[str]) -> float:
    """Each image counts once, so that one photo of a distant herd does not decide."""
    spans = []
    for example in examples:
        corners = np.vstack([example.corners(name) for name in classes])
        if len(corners):
            shares = (corners[:, 2:] - corners[:, :2]) / example.size
            spans.append(np.median(shares.max(1)))
    return float(np.mean(spans))


def _boxes_and_images(examples: Sequence[Example], label: str) -> tuple[NDArray, NDArray]:
    """The width and height of each box of a class, and those of its image."""
    corners = [example.corners(label) for example in examples]
    boxes = np.vstack(corners)
    counts = [len(each) for each in corners]
    return boxes[:, 2:] - boxes[:, :2], np.repeat([each.size for each in examples], counts, axis=0)


def _workable_zoom(smallest: float, largest: float) -> float:
    """1 if every class has a workable size. The smallest class comes first where not all can."""
    low, high = _WORKABLE_SIZES
    for_largest = min(1.0, high / largest)
    return _stepped(min(max(for_largest, low / smallest), _MOST_ZOOM))


def _stepped(zoom: float) -> float:
    """In half octaves, so that one more box seldom changes it and features can be reused."""
    return 2 ** (round(2 * math.log2(zoom)) / 2)
