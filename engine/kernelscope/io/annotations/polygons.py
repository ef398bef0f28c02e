"""From outlines to labels. A pixel belongs to an outline if its centre lies inside."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import compiled
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.io.annotations.mask import LARGEST_ID, Mask

_NAME_WITH_ID = re.compile(r"(?:object-)?([0-9]{1,9})")
_UNREPORTED_OVERHANG = 1.0  # pixels
_FARTHEST = 1e9  # pixels


class Outline(NamedTuple):
    name: str
    points: NDArray[np.float64]  # (n, 2) x, y of all rings; a ring within a ring is a hole
    ends: NDArray[np.int64]  # of each ring among the points
    bounds: tuple[float, float, float, float]  # x0, y0, x1, y1

    @classmethod
    def of(cls, name: str, rings: Sequence[NDArray]) -> "Outline":
        """Raises `ValueError` unless the rings hold points."""
        points = np.concatenate(rings, dtype=np.float64)
        x, y = points.T
        bounds = (float(x.min()), float(y.min()), float(x.max()), float(y.max()))
        if not all(abs(bound) < _FARTHEST for bound in bounds):
            raise ValueError("a coordinate is not a position in an image")
        return cls(name, points, np.cumsum([len(ring) for ring in rings]), bounds)


@dataclass
class Drawing:
    """What a file of outlines holds."""

    objects: list[Outline] = field(default_factory=list)
    regions: list[Outline] = field(default_factory=list)  # within which the objects were outlined
    planes: set[tuple[int, ...]] = field(default_factory=set)  # of a stack, that objects lie on
    without_area: int = 0  # lines, points and text
    damaged: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def to_mask(drawing: Drawing, name: str, size: tuple[int, int], image_name: str) -> Mask:
    notices = [*drawing.notices, *_omissions(drawing, name)]
    outlines = drawing.objects
    labels = np.zeros(size, np.int32)
    if not outlines:
        return Mask(labels, notices)
    bounds = np.array([outline.bounds for outline in outlines])
    notices += _check_fit(bounds, name, size, image_name)

    ids = _ids(outlines)
    box_areas = (bounds[:, 2:] - bounds[:, :2]).prod(axis=1)
    lost = []
    overlapping = 0
    # Small ones first, so that an object within another keeps its pixels.
    for index in np.argsort(box_areas, kind="stable").tolist():
        progress.checkpoint()
        outline = outlines[index]
        filled, taken = _fill(labels, outline.points, outline.ends, ids[index])
        overlapping += taken > 0
        if not filled:
            lost.append(outline.name or f"number {index + 1}")
    if overlapping:
        text = f"Outlines overlap in {name} ({overlapping:,}). The smaller keeps the shared pixels."
        notices.append(Notice("info", "outlines-overlap", text))
    if lost:
        text = f"Outlines in {name} with no pixel of their own were left out: {listed(lost)}."
        notices.append(Notice("warning", "outlines-dropped", text))
    if not drawing.regions:
        return Mask(labels, notices)
    known = (labels > 0).view(np.uint8)
    for region in drawing.regions:
        _fill(known, region.points, region.ends, 1)
    return Mask(labels, notices, known.view(np.bool_))


def _omissions(drawing: Drawing, name: str) -> list[Notice]:
    notices = []
    if drawing.damaged:
        text = f"Outlines in {name} are damaged: {listed(drawing.damaged)}. Export them again."
        if not drawing.objects:
            raise InputError("bad-mask", text)
        notices.append(Notice("warning", "outlines-damaged", f"{text} The others are used."))
    if drawing.without_area:
        count = drawing.without_area
        text = f"Lines, points and text in {name} enclose nothing, and were left out ({count:,})."
        notices.append(Notice("warning", "not-outlines", text))
    if len(drawing.planes) > 1:
        text = (
            f"The outlines in {name} were drawn on {len(drawing.planes):,} planes of a stack, and "
            "are all used on this one. Save each plane's outlines apart."
        )
        notices.append(Notice("warning", "outlines-on-planes", text))
    return notices


def _check_fit(bounds: NDArray, name: str, size: tuple[int, int], image_name: str) -> list[Notice]:
    """Outlines state no image size, but those of a larger image give themselves away."""
    height, width = size
    starts, ends = bounds[:, :2], bounds[:, 2:]
    outside = ((ends <= 0) | (starts >= (width, height))).any(axis=1)
    overhang = np.maximum(-starts, ends - (width, height)).max(axis=1)
    right, bottom = ends.max(axis=0)
    if outside.mean() >= 0.5:
        text = (
            f"The outlines in {name} reach to ({right:.0f}, {bottom:.0f}), but {image_name} is "
            f"{width} × {height} pixels. Export outlines that were drawn on this image, in pixels."
        )
        raise InputError("wrong-size", text)
    if count := int((overhang > _UNREPORTED_OVERHANG).sum()):
        text = (
            f"{name} has {counted(count, 'outline')} reaching beyond {image_name}, which is "
            f"{width} × {height} pixels. What lies outside was cut off."
        )
        return [Notice("warning", "outlines-clipped", text)]
    return []


def _ids(outlines: Sequence[Outline]) -> list[int]:
    """The ids in the names, with new ones after them for outlines that have none of their own."""
    ids = []
    used = {0}
    for outline in outlines:
        match = _NAME_WITH_ID.fullmatch(outline.name)
        stated = int(match[1]) if match else 0
        if match and stated == 0:  # counted from 0, so these are no ids
            return list(range(1, len(outlines) + 1))
        ids.append(0 if stated in used or stated > LARGEST_ID else stated)
        used.add(ids[-1])
    new_ids = iter(range(max(used) + 1, max(used) + 1 + len(ids)))
    return [each or next(new_ids) for each in ids]


@compiled
def encloses(points: NDArray, ends: NDArray, x: float, y: float) -> bool:
    inside = False
    start = 0
    for end in ends:
        for i in range(start, end):
            x0, y0 = points[i - 1 if i > start else end - 1]
            x1, y1 = points[i]
            if (y0 < y) != (y1 < y) and x0 + (y - y0) * (x1 - x0) / (y1 - y0) < x:
                inside = not inside
        start = end
    return inside


@compiled
def _fill(labels: NDArray, points: NDArray, ends: NDArray, value: int) -> tuple[int, int]:
    """Give `value` to the free pixels inside. Returns their count, and that of the others inside.

    A centre exactly on the outline is inside on the right and at the bottom, as in ImageJ.
    """
    height, width = labels.shape
    left = min(max(int(np.floor(points[:, 0].min())), 0), width)
    top = min(max(int(np.floor(points[:, 1].min())), 0), height)
    right = min(max(int(np.ceil(points[:, 0].max())), left), width)
    bottom = min(max(int(np.ceil(points[:, 1].max())), top), height)

    # Along a row, each edge that is crossed switches between outside and inside.
    switches = np.zeros((bottom - top, right - left + 1), np.bool_)
    start = 0
    for end in ends:
        for i in range(start, end):
            x0, y0 = points[i - 1 if i > start else end - 1]
            x1, y1 = points[i]
            first_row = max(int(np.floor(min(y0, y1) + 0.5)), top)
            end_row = min(int(np.floor(max(y0, y1) + 0.5)), bottom)
            for row in range(first_row, end_row):
                crossing = x0 + (row + 0.5 - y0) * (x1 - x0) / (y1 - y0)
                column = min(max(int(np.floor(crossing + 0.5)), left), right)
                switches[row - top, column - left] ^= True
        start = end

    filled = 0
    taken = 0
    for row in range(top, bottom):
        inside = False
        for column in range(left, right):
            inside ^= switches[row - top, column - left]
            if inside and labels[row, column]:
                taken += 1
            elif inside:
                labels[row, column] = value
                filled += 1
    return filled, taken
