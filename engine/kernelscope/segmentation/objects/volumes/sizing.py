"""A first look at a volume: its channel, polarity and levels, and how large its objects are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from kernelscope.core import progress
from kernelscope.data.volume import Volume
from kernelscope.segmentation.objects.assembly import typical_diameter
from kernelscope.segmentation.objects.levels import compressed, levels_of, plausible_polarities
from kernelscope.segmentation.objects.settings import LEAST_DIAMETER, FindingSettings
from kernelscope.segmentation.objects.views import candidate_views
from kernelscope.segmentation.objects.volumes import network
from kernelscope.segmentation.objects.volumes.assembly import (
    UNTAUGHT,
    Labels,
    candidates,
    widest_areas,
)
from kernelscope.segmentation.objects.volumes.blocks import (
    WORKING_DIAMETER,
    Box,
    Scale,
    blocks_of,
    resampled,
    shape_of,
)
from kernelscope.segmentation.objects.volumes.fields import Grid

_DIAMETERS = (8.0, 15.0, 28.0, 52.0, 100.0, 190.0)  # that are tried, in pixels
_SIDE = 64  # of the zoomed block that is looked at
_SURE = 0.1  # an object with this much doubt counts 1 / e
_LEAST_EVIDENCE = 0.4  # for objects in a volume whose histogram is that of noise
_SAMPLE_VOXELS = 500_000
_PEAK_VOXELS = 30  # this many are more than a hot pixel
_BRIGHTEST = 2.0  # a sparse volume's few objects are no brighter than this, when levelled
_REFINEMENTS = 3
_MISJUDGED = 1.12  # objects this many times larger or smaller than expected are sought again
_FLATTENED = 1.4  # and so are objects this much wider than deep, if the step in depth is unknown
_MOST_ANISOTROPY = 12.0


class Sight(NamedTuple):
    """How the network is to see a volume."""

    channel: int | None  # None takes the mean of all
    scale: Scale
    background: float  # the raw value that becomes 0
    extent: float  # from there to the raw value that becomes 1; negative if objects are dark

    def values(self, volume: Volume, box: Box) -> Grid:
        shape = self.scale.zoomed(shape_of(box))
        values = resampled(volume, self.channel, box, shape, offset=self.background)
        return compressed(values / np.float32(self.extent))


class Exposure(NamedTuple):
    sight: Sight
    is_bell_shaped: bool  # whether the histogram is like that of noise
    busiest: tuple[Volume, Box]


class Survey(NamedTuple):
    exposure: Exposure
    seen: Scale  # of the objects that were seen
    evidence: float  # about the number of sure objects
    fit: float  # compares looks at different scales

    @property
    def is_noise(self) -> bool:
        return self.exposure.is_bell_shaped and self.evidence < _LEAST_EVIDENCE


def exposures(
    volumes: Sequence[Volume], channel: int | None, scale: Scale, background: str
) -> list[Exposure]:
    """One, unless it is unclear whether the background is dark."""
    first = volumes[0].voxels[0] if channel is None else volumes[0].voxels[0, ..., channel]
    finite = first[np.isfinite(first)]
    offset = float(np.median(finite)) if finite.size else 0.0  # so that a blank is exactly 0
    places = [
        (volume, block.core)
        for volume in volumes
        for block in blocks_of(volume.shape, scale, _SIDE, margin=0)
    ]
    rows, extremes, contrasts = [], [], []
    for volume, box in places:
        progress.checkpoint()
        # Never enlarged, since noise is read from neighbours.
        shape = tuple(np.minimum(scale.zoomed(shape_of(box)), shape_of(box)).tolist())
        values = resampled(volume, channel, box, shape, offset)
        lines = values.reshape(-1, shape[2])
        stride = (values.size * len(places) // _SAMPLE_VOXELS) | 1
        rows.append(lines[::stride].flatten())
        rank = min(_PEAK_VOXELS, values.size - 1)
        extremes.append(np.partition(values.ravel(), [rank, -1 - rank])[[rank, -1 - rank]])
        contrasts.append(values.std())
    sample = np.concatenate(rows)[None, :, None]
    polarities = [background == "light"]
    if background == "auto":
        polarities = plausible_polarities(sample, valid=None)
    found = []
    for is_inverted in polarities:
        levels = levels_of(sample, valid=None, is_inverted=is_inverted)
        peak = float(np.min(extremes) if is_inverted else np.max(extremes))
        extent = max(levels.extent, (peak - levels.background[0]) / _BRIGHTEST, key=abs)
        sight = Sight(channel, scale, offset + levels.background[0], extent)
        found.append(Exposure(sight, levels.is_bell_shaped, places[np.argmax(contrasts)]))
    return found


def channels_to_try(volume: Volume, settings: FindingSettings, every: bool) -> list[int | None]:
    middle = volume.plane(len(volume.voxels) // 2)
    views = candidate_views(middle, settings, every_channel=every)
    return list(dict.fromkeys(view.channel for view in views))


def has_depth_step(volume: Volume) -> bool:
    return volume.spacing is not None and volume.spacing.z is not None


def best_survey(
    volumes: Sequence[Volume], channels: list[int | None], background: str, diameter: float | None
) -> Survey:
    """Estimates the diameter unless it is given, and the step in depth unless it is known."""
    volume = volumes[0]
    widest = max(*volume.shape[1:], _DIAMETERS[0])
    diameters = [diameter] if diameter else [each for each in _DIAMETERS if each <= widest]
    surveys = [
        look(exposure)
        for channel in channels
        for each in diameters
        for exposure in exposures(volumes, channel, Scale(each, volume.anisotropy), background)
    ]
    best = max(surveys, key=lambda survey: survey.fit)
    for _ in range(_REFINEMENTS):
        sight = best.exposure.sight
        scale = sight.scale
        if not diameter and not 1 / _MISJUDGED < best.seen.diameter / scale.diameter < _MISJUDGED:
            scale = scale._replace(diameter=best.seen.diameter)
        if not has_depth_step(volume) and best.seen.anisotropy > _FLATTENED * scale.anisotropy:
            scale = scale._replace(anisotropy=min(best.seen.anisotropy, _MOST_ANISOTROPY))
        if scale == sight.scale or best.is_noise:
            break
        (exposure,) = exposures(volumes, sight.channel, scale, background_of(sight))
        best = look(exposure)
    return best


def background_of(sight: Sight) -> str:
    return "light" if sight.extent < 0 else "dark"


def look(exposure: Exposure) -> Survey:
    volume, box = exposure.busiest
    scale = exposure.sight.scale
    found = candidates(network.fields(exposure.sight.values(volume, box), looks=1), UNTAUGHT)
    found = found.without(found.areas < UNTAUGHT.least_area)
    if len(found.areas) == 1:
        return Survey(exposure, seen=scale, evidence=0.0, fit=0.0)
    weights = np.exp(-np.square(found.doubts[1:] / _SURE, dtype=float))
    areas = widest_areas(found.labels)
    zoomed_diameter = typical_diameter(areas, weights)
    zoom = found.labels.shape[2] / shape_of(box)[2]
    seen = Scale(
        diameter=max(zoomed_diameter / zoom, LEAST_DIAMETER),
        anisotropy=scale.anisotropy * flattening(found.labels),
    )
    # Specks and fragments are many, but they are not of the size that was sought.
    misfits = np.log(2 * np.sqrt(areas / np.pi) / WORKING_DIAMETER)
    fit = float(weights @ np.exp(-np.square(misfits / 0.5))) * scale.diameter
    return Survey(exposure, seen, evidence=float(weights.sum()), fit=fit)


def flattening(labels: Labels) -> float:
    """How many times wider than deep a typical object is, of those whose depth shows."""
    ratios = [
        np.sqrt(np.prod(shape_of(box)[1:])) / shape_of(box)[0]
        for box in ndimage.find_objects(labels)
        if box is not None and box[0].start > 0 and box[0].stop < len(labels)
    ]
    return float(np.median(ratios)) if ratios else 1.0
