"""Small pictures of rows: whole images, or objects with a little of their surroundings."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.data.image import Image
from kernelscope.data.objects import Area
from kernelscope.data.tables.origins import Origins
from kernelscope.render.channels import ChannelLook, default_looks, sample_values
from kernelscope.render.outlines import OBJECT_COLOUR, outline_mask
from kernelscope.render.pyramid import Pyramid, Viewport

_LARGE_QUANTILE = 0.9
_CONTEXT = 1.3  # the common field, over the length of a large object
# Over an object's own length: the largest must fit, and the smallest must still be seen.
_TIGHTEST_FIELD = 1.1
_WIDEST_FIELD = 4
_LEAST_FIELD = 12  # pixels
_OUTLINE_OPACITY = 0.4
_BRIGHT_QUANTILE = 0.9995
_MOST_GAIN = 4
_LEAST_GAIN = 1.2
_PLACEHOLDER_GREYS = (128, 90)  # the ground and the cross


def common_field(origins: Origins) -> float:
    """The side of the square, in an image's pixels, that most objects fit with some context.

    Objects are cut out with this one field, so that their thumbnails keep their relative sizes.
    """
    if origins.boxes is None or not len(origins.boxes):
        return 0.0
    x0, y0, x1, y1 = origins.boxes.T
    return _CONTEXT * float(np.quantile(np.maximum(x1 - x0, y1 - y0), _LARGE_QUANTILE))


def field_of(area: Area, common: float) -> int:
    length = max(area.shape)
    field = np.clip(common, _TIGHTEST_FIELD * length, _WIDEST_FIELD * length)
    return round(max(field, _LEAST_FIELD))


def brightened(image: Image) -> tuple[ChannelLook, ...]:
    """The looks for the objects of an image, which are all lit alike.

    An 8-bit image opens unstretched, and its objects are often too dim to judge when small.
    """
    looks = default_looks(image)
    if any((look.black, look.white) != (0, 255) for look in looks):
        return looks
    brightest = np.quantile(sample_values(image, list(range(len(looks)))), _BRIGHT_QUANTILE)
    white = max(float(brightest), 255 / _MOST_GAIN)
    if 255 / white < _LEAST_GAIN:
        return looks
    return tuple(look._replace(white=white) for look in looks)


def whole_thumbnail(
    pyramid: Pyramid, side: int, looks: Sequence[ChannelLook] = ()
) -> NDArray[np.uint8]:
    whole = Area(0, 0, pyramid.width, pyramid.height)
    return _rendered(pyramid, _viewport(whole, side), looks)


def part_thumbnail(
    pyramid: Pyramid,
    area: Area,
    mask: NDArray[np.bool_],
    *,
    field: int,
    side: int,
    looks: Sequence[ChannelLook] = (),
) -> NDArray[np.uint8]:
    """A square of `field` pixels around the area, with the mask outlined faintly."""
    if area.x0 >= pyramid.width or area.y0 >= pyramid.height:  # the file has shrunk since
        return placeholder(side)
    left, right = _span(area.x0, area.x1, field, pyramid.width)
    top, bottom = _span(area.y0, area.y1, field, pyramid.height)
    view = _viewport(Area(left, top, right, bottom), side)
    rgb = _rendered(pyramid, view, looks)
    framed_mask = np.pad(mask, 1)  # samples beyond it repeat its border
    over_mask = view._replace(left=view.left - area.x0 + 1, top=view.top - area.y0 + 1)
    edges = outline_mask(over_mask.sample(framed_mask))
    rgb[edges] = (1 - _OUTLINE_OPACITY) * rgb[edges] + _OUTLINE_OPACITY * np.array(OBJECT_COLOUR)
    return rgb


def placeholder(side: int) -> NDArray[np.uint8]:
    """A crossed-out square, for a picture that cannot be read."""
    ground, cross = _PLACEHOLDER_GREYS
    rgb = np.full((side, side, 3), ground, np.uint8)
    diagonal = np.arange(side)
    rgb[diagonal, diagonal] = cross
    rgb[diagonal, diagonal[::-1]] = cross
    return rgb


def _span(start: int, stop: int, field: int, limit: int) -> tuple[int, int]:
    """Centred on a range, but moved to lie within the image."""
    length = min(field, limit)
    first = min(max((start + stop - length) // 2, 0), limit - length)
    return first, first + length


def _viewport(area: Area, side: int) -> Viewport:
    step = max(area.shape) / side
    height, width = (max(1, round(length / step)) for length in area.shape)
    return Viewport(area.x0, area.y0, step, width, height)


def _rendered(pyramid: Pyramid, view: Viewport, looks: Sequence[ChannelLook]) -> NDArray[np.uint8]:
    # A pyramid's smallest level may still be several times a thumbnail, which would alias.
    finer = 2 if view.step > 1 else 1
    fine = Viewport(view.left, view.top, view.step / finer, view.width * finer, view.height * finer)
    rgb = cv2.cvtColor(pyramid.render(fine, looks), cv2.COLOR_RGBA2RGB)
    return np.asarray(cv2.resize(rgb, (view.width, view.height), interpolation=cv2.INTER_AREA))
