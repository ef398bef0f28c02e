"""Finding all objects in an image, or the one at a click."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import row_bands
from kernelscope.core.notices import counted
from kernelscope.data.image import Image
from kernelscope.data.objects import Area, Patch
from kernelscope.data.tiles import Tile, tiles_of
from kernelscope.segmentation.objects import network
from kernelscope.segmentation.objects.assembly import (
    Assembly,
    at_size,
    candidates,
    typical_diameter,
)
from kernelscope.segmentation.objects.clicks import outline_at
from kernelscope.segmentation.objects.detection import Detection
from kernelscope.segmentation.objects.fields import INSIDE
from kernelscope.segmentation.objects.learning.descriptors import Channels
from kernelscope.segmentation.objects.learning.lesson import Lesson
from kernelscope.segmentation.objects.levels import Levels
from kernelscope.segmentation.objects.mosaic import Mosaic
from kernelscope.segmentation.objects.sampling import is_large, one_below_another, samples_of
from kernelscope.segmentation.objects.settings import LEAST_DIAMETER, FindingSettings
from kernelscope.segmentation.objects.sizing import best_survey, zoom_for
from kernelscope.segmentation.objects.views import View, candidate_views, views_of_channel

if TYPE_CHECKING:
    from kernelscope.segmentation.objects.model import ObjectModel

# In zoomed pixels.
_TILE_SIDE = 768  # the network takes 230 bytes a pixel, and a second look twice that
_TILE_MARGIN = 64
_SUGGESTION_SIDE = 96
_CLICK_REACH = 88

_MOST_TILE_SIDE = 4096  # in the image's own pixels
_MOST_SUGGESTIONS = 5
_LEAST_SUGGESTED_DOUBT = 0.002  # mean over the area; about one doubtful object in it
_MISJUDGED = 1.25  # objects this many times larger or smaller than expected are sought again


@dataclass(frozen=True, eq=False)
class PlaneSearch:
    """All that is decided before objects are sought. It holds no pixels, so tiles can share it."""

    channel: int | None
    levels: Levels
    diameter: float  # 0 if it is unknown
    is_estimate: bool
    assembly: Assembly
    is_noise: bool
    lesson: Lesson | None = None
    beside: tuple[tuple[int | None, Levels], ...] = ()  # each channel that the lesson sees
    is_given_tiles: bool = False  # if so, each image that it gets is one of `tiles` already

    @property
    def zoom(self) -> float:
        return zoom_for(self.diameter)

    @property
    def margin(self) -> int:
        return round(_TILE_MARGIN / self.zoom)

    def tiles(self, shape: tuple[int, int]) -> list[Tile]:
        widest = max(_MOST_TILE_SIDE, round(4 * _TILE_MARGIN / self.zoom))
        side = max(shape) if self.is_given_tiles else min(round(_TILE_SIDE / self.zoom), widest)
        return tiles_of(shape, side, margin=self.margin)

    def view(self, image: Image) -> View:
        return View(image, self.channel, self.levels)

    def fields(self, image: Image, area: Area) -> NDArray[np.float32]:
        if self.lesson is None:
            return network.careful_fields(self.view(image), area, self.zoom)
        channels = Channels(tuple(View(image, *each) for each in self.beside))
        return self.lesson.fields(self.view(image), channels, area, self.zoom)

    def corrected(self, found_diameter: float) -> PlaneSearch:
        """Itself, unless what it found shows that it misjudged the size."""
        ratio = found_diameter * self.zoom / network.WORKING_DIAMETER
        if self.is_estimate and found_diameter and not 1 / _MISJUDGED < ratio < _MISJUDGED:
            return replace(self, diameter=found_diameter)
        return self


def plane_search(image: Image, model: ObjectModel | None, settings: FindingSettings) -> PlaneSearch:
    """For an image with the model's channels."""
    if model is None:
        survey = best_survey(candidate_views(image, settings), settings.diameter)
        return PlaneSearch(
            channel=survey.view.channel,
            levels=survey.view.levels,
            diameter=survey.diameter,
            is_estimate=settings.diameter is None,
            assembly=Assembly(threshold=settings.threshold),
            is_noise=survey.is_noise,
        )

    lesson = model.lesson_
    if lesson.is_familiar:
        survey = best_survey(views_of_channel(image, lesson.channel, settings), settings.diameter)
        view = survey.view
        diameter = survey.diameter or lesson.diameter
        is_noise = survey.is_noise
    else:  # the network's idea of the size would mean nothing
        view = View.of(image, lesson.channel, lesson.is_inverted)
        diameter = settings.diameter or lesson.diameter
        is_noise = view.levels.is_bell_shaped and view.levels.is_grain
    threshold = lesson.assembly.threshold * settings.threshold / FindingSettings().threshold
    return PlaneSearch(
        channel=view.channel,
        levels=view.levels,
        diameter=diameter,
        is_estimate=lesson.is_familiar and settings.diameter is None,
        assembly=lesson.assembly._replace(threshold=threshold),
        is_noise=is_noise,
        lesson=lesson,
        beside=tuple((each.channel, each.levels) for each in Channels.beside(view).views),
    )


def settled_in_planes(
    samples: list[Image], model: ObjectModel | None, settings: FindingSettings
) -> PlaneSearch:
    """One search for all tiles or planes that the samples stand for."""
    image = one_below_another(samples)
    search = plane_search(image, model, settings)
    if search.is_estimate and not search.is_noise:
        with progress.unlisted():
            search = search.corrected(detect_with(search, image).diameter)
    return replace(search, is_estimate=False)


def detect(image: Image, model: ObjectModel | None, settings: FindingSettings) -> Detection:
    """With no model, the bundled network looks for nuclei."""
    image = model.fitted_to(image) if model else image
    with progress.stage("Size") as sizing:
        if is_large(image):
            search = settled_in_planes(samples_of(image), model, settings)
        else:
            search = plane_search(image, model, settings)
        sizing.detail = f"About {search.diameter:.0f} pixels across" if search.diameter else ""
    if search.is_noise:
        labels = np.zeros((image.height, image.width), np.int32)
        return Detection(labels, diameter=settings.diameter or 0.0, doubts=np.zeros(1, np.float32))
    with progress.stage("Objects") as finding:
        detection = detect_with(search, image)
        if (corrected := search.corrected(detection.diameter)) is not search:
            detection = detect_with(corrected, image)
        finding.detail = counted(len(detection.doubts) - 1, "object")
    return replace(
        detection,
        diameter=settings.diameter or detection.diameter,
        channel=search.view(image).channel_name if len(image.channel_names) > 1 else "",
    )


def detect_with(search: PlaneSearch, image: Image) -> Detection:
    """Its diameter is that of what was found."""
    shape = (image.height, image.width)
    tiles = search.tiles(shape)
    mosaic = Mosaic(shape)
    suggestions: list[tuple[float, Area]] = []
    doubted = occupied = 0.0
    for done, tile in enumerate(tiles):
        progress.advance(done / len(tiles), "Tiles")
        fields = search.fields(image, tile.area)
        seen = candidates(fields, search.assembly)
        kept = seen.without(~seen.passing(search.assembly))
        inside = fields[INSIDE]
        labels = at_size(kept.labels, inside, search.assembly.threshold, tile.area.shape)
        if image.valid is not None:
            labels = labels * image.valid[tile.area.window]
        mosaic.add(tile, labels, kept.doubts)

        # A dropped object is doubtful too, and so is a place that just fell short of being inside.
        doubt = np.where(seen.labels > 0, seen.doubts.take(seen.labels), _nearly_inside(inside))
        doubted += float(doubt.sum())
        occupied += float(np.maximum(seen.labels > 0, doubt).sum())
        suggestions += _most_doubtful(doubt, tile.area)

    labels, doubts = mosaic.finished()
    areas = np.zeros(len(doubts), np.intp)
    for rows in row_bands(*shape):
        areas += np.bincount(labels[rows].ravel(), minlength=len(doubts))
    diameter = max(typical_diameter(areas[1:]), LEAST_DIAMETER) if areas[1:].any() else 0.0
    return Detection(
        labels=labels,
        diameter=diameter,
        doubts=doubts,
        doubt=doubted / max(occupied, network.WORKING_DIAMETER**2),
        suggestions=tuple(
            area for _, area in sorted(suggestions, reverse=True)[:_MOST_SUGGESTIONS]
        ),
    )


def _nearly_inside(inside: NDArray[np.float32]) -> NDArray[np.float32]:
    """The probability, where it is broader than the rim of an object."""
    outside = np.where((inside > 0.1) & (inside < 0.5), inside, 0)
    return np.asarray(cv2.morphologyEx(outside, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)))


def _most_doubtful(doubt: NDArray[np.float32], area: Area) -> list[tuple[float, Area]]:
    """Squares that do not overlap, in the image's own pixels, each with its mean doubt."""
    side = _SUGGESTION_SIDE
    # Squared, so that one bad object outweighs a crowd of good ones.
    means = cv2.blur(np.square(doubt), (side // 2, side // 2), borderType=cv2.BORDER_CONSTANT)
    scale_y, scale_x = np.divide(area.shape, doubt.shape).tolist()
    found = []
    for _ in range(_MOST_SUGGESTIONS):
        _, most, _, (x, y) = cv2.minMaxLoc(means)
        if most < _LEAST_SUGGESTED_DOUBT:
            break
        means[Area(x, y, x + 1, y + 1).grown(side, doubt.shape).window] = 0
        x = int(x * scale_x)
        y = int(y * scale_y)
        square = Area(x, y, x + 1, y + 1).grown(round(side / 2 * scale_x), area.shape)
        found.append((most, square.shifted(area.x0, area.y0)))
    return found


def object_at(
    image: Image,
    model: ObjectModel | None,
    settings: FindingSettings,
    diameter: float,
    x: float,
    y: float,
) -> Patch | None:
    """The outline of an object that the user points at, which the model may have passed over."""
    if not (0 <= x < image.width and 0 <= y < image.height):
        return None
    image = model.fitted_to(image) if model else image
    search = plane_search(image, model, replace(settings, diameter=diameter or settings.diameter))
    clicked = Area(int(x), int(y), int(x) + 1, int(y) + 1)
    area = clicked.grown(round(_CLICK_REACH / search.zoom), image.pixels.shape)
    mask = outline_at(
        fields=search.fields(image, area),
        values=search.view(image).values(area, search.zoom),
        assembly=search.assembly,
        clicked=clicked.within(area),
        shape=area.shape,
    )
    return Patch.of(mask, area.x0, area.y0) if mask.any() else None
