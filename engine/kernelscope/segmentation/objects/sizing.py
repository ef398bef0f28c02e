"""A first look at an image: in which view the nuclei are, and how large they are."""

from typing import NamedTuple

import cv2
import numpy as np

from kernelscope.core import progress
from kernelscope.data.objects import Area
from kernelscope.segmentation.objects import network
from kernelscope.segmentation.objects.assembly import Assembly, candidates, typical_diameter
from kernelscope.segmentation.objects.levels import compressed, levelled
from kernelscope.segmentation.objects.settings import LEAST_DIAMETER
from kernelscope.segmentation.objects.views import View

_ZOOMS = (1.0, 0.5, 0.25, 0.125, 0.0625)
_SIDE = 208  # of the zoomed window that is looked at
_LEAST_SIDE = 40  # an image is not zoomed to less
_SURE = 0.12  # an object with this much doubt counts 1 / e
_THUMBNAIL_SIDE = 512
_LEAST_EVIDENCE = 4.0  # for objects in an image whose histogram is that of noise


class Survey(NamedTuple):
    view: View
    diameter: float  # 0 if nothing was seen
    evidence: float  # about the number of sure objects that were seen

    @property
    def is_noise(self) -> bool:
        """Enlarged, any grain would pass for nuclei."""
        return self.evidence < _LEAST_EVIDENCE and self.view.levels.is_bell_shaped


def zoom_for(diameter: float) -> float:
    """1 if the diameter is unknown."""
    return network.WORKING_DIAMETER / max(diameter, LEAST_DIAMETER) if diameter else 1.0


def best_survey(views: list[View], diameter: float | None) -> Survey:
    if diameter and len(views) == 1 and not views[0].levels.is_bell_shaped:
        return Survey(views[0], diameter, evidence=0.0)
    surveys = [_survey(view, diameter) for view in views]
    return max(surveys, key=lambda survey: survey.evidence * survey.diameter)


def _survey(view: View, diameter: float | None) -> Survey:
    if diameter:
        return _look(view, zoom_for(diameter))._replace(diameter=diameter)
    longer_side = max(view.whole.shape)
    zooms = [zoom for zoom in _ZOOMS if zoom == 1 or longer_side * zoom >= _LEAST_SIDE]
    return max((_look(view, zoom) for zoom in zooms), key=lambda survey: survey.evidence)


def _look(view: View, zoom: float) -> Survey:
    progress.checkpoint()
    area = _busiest_area(view, side=round(_SIDE / zoom))
    found = candidates(network.fields(view, area, zoom), Assembly())
    if len(found.areas) == 1:
        return Survey(view, diameter=0.0, evidence=0.0)
    weights = np.exp(-found.doubts[1:] / _SURE)
    diameter = typical_diameter(found.areas[1:], weights) / zoom
    return Survey(view, diameter, evidence=float(weights.sum()))


def _busiest_area(view: View, side: int) -> Area:
    """The square with the most contrast, so that a sparse field's few nuclei are in it."""
    height, width = view.whole.shape
    if max(height, width) <= side:
        return view.whole
    stride = max(1, min(max(height, width) // _THUMBNAIL_SIDE + 1, min(height, width)))
    pixels = view.image.pixels[::stride, ::stride]
    if view.channel is not None:
        pixels = pixels[..., view.channel, None]
    grey = compressed(levelled(pixels, view.levels).mean(2))
    detail = np.abs(cv2.GaussianBlur(grey, (0, 0), 1.0) - cv2.blur(grey, (15, 15)))
    box = max(1, side // stride)
    busyness = cv2.blur(detail**2, (box, box), borderType=cv2.BORDER_CONSTANT)
    row, column = np.unravel_index(busyness.argmax(), busyness.shape)
    x0 = int(np.clip(column * stride - side // 2, 0, max(0, width - side)))
    y0 = int(np.clip(row * stride - side // 2, 0, max(0, height - side)))
    return Area(x0, y0, min(x0 + side, width), min(y0 + side, height))
