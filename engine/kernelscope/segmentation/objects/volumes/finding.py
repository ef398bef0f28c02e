"""Finding all whole objects in a volume, or the one at a click."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kernelscope.core import progress
from kernelscope.core.notices import counted
from kernelscope.data.volume import Volume
from kernelscope.segmentation.objects.detection import Detection
from kernelscope.segmentation.objects.sampling import samples_of
from kernelscope.segmentation.objects.settings import FindingSettings
from kernelscope.segmentation.objects.volumes.assembly import candidates
from kernelscope.segmentation.objects.volumes.blocks import WORKING_DIAMETER, Scale, grown, shape_of
from kernelscope.segmentation.objects.volumes.fields import INSIDE
from kernelscope.segmentation.objects.volumes.finder import settled
from kernelscope.segmentation.objects.volumes.search import VolumeSearch, at_size

if TYPE_CHECKING:
    from kernelscope.segmentation.objects.model import ObjectModel

_CLICK_REACH = 2 * WORKING_DIAMETER
_LEAST_CLICK_THRESHOLD = 0.02


def detect_volume(
    volume: Volume, model: ObjectModel | None, settings: FindingSettings
) -> Detection:
    """With no model, the bundled network looks for nuclei. Labels are (depth, height, width)."""
    with progress.stage("Size") as sizing:
        finder = settled(samples_of(volume), model, settings)
        sizing.detail = f"About {finder.diameter:.0f} pixels across" if finder.diameter else ""
    with progress.stage("Objects") as finding:
        detection = finder(volume)
        finding.detail = counted(len(detection.doubts) - 1, "object")
    return detection


def object_in_volume_at(
    volume: Volume,
    model: ObjectModel | None,
    settings: FindingSettings,
    diameter: float,
    x: float,
    y: float,
    depth: int,
) -> tuple[NDArray[np.bool_], tuple[int, int, int]] | None:
    """The object that the user points at, which the model may have passed over.

    Gives its mask, and the z, y and x of the mask's corner.
    """
    if not all(0 <= at < side for at, side in zip((depth, y, x), volume.shape, strict=True)):
        return None
    settings = replace(settings, diameter=diameter or settings.diameter)
    finder = settled(samples_of(volume), model, settings)
    search = finder.search
    scale = Scale(finder.diameter or WORKING_DIAMETER, volume.anisotropy)
    if isinstance(search, VolumeSearch):
        scale = search.sight.scale
    clicked = np.array([depth, y, x], int)
    point = tuple(slice(at, at + 1) for at in clicked.tolist())
    box = grown(point, _CLICK_REACH / scale.zooms, volume.shape)
    corner = np.array([side.start for side in box])
    within = clicked - corner
    if isinstance(search, VolumeSearch):
        volume = model.fitted_to(volume) if model else volume
        fields = search.fields(volume, box)
        zoomed = ((within + 0.5) * fields.shape[1:] / shape_of(box)).astype(int)
        # The user says that there is an object, so a faint one will do.
        threshold = min(search.assembly.threshold, float(fields[INSIDE, *zoomed]) / 2)
        threshold = max(threshold, _LEAST_CLICK_THRESHOLD)
        found = candidates(fields, search.assembly._replace(threshold=threshold))
        labels = at_size(found.labels, fields, threshold, volume, box)
    else:
        valid = None if volume.valid is None else volume.valid[box]
        labels = finder(replace(volume, voxels=volume.voxels[box], valid=valid)).labels
    if not (label := labels[*within]):
        return None
    own = ndimage.find_objects(labels)[label - 1]
    top, row, column = (corner + [side.start for side in own]).tolist()
    return labels[own] == label, (top, row, column)
