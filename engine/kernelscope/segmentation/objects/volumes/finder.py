"""A search that is settled once from samples, so that all tiles of an image are treated alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.image import Image
from kernelscope.data.volume import Volume
from kernelscope.segmentation.objects.detection import Detection
from kernelscope.segmentation.objects.finding import PlaneSearch, detect_with, settled_in_planes
from kernelscope.segmentation.objects.settings import LEAST_DIAMETER, FindingSettings
from kernelscope.segmentation.objects.volumes.assembly import Labels, diameter_of
from kernelscope.segmentation.objects.volumes.blocks import MARGIN
from kernelscope.segmentation.objects.volumes.linking import Joined
from kernelscope.segmentation.objects.volumes.search import (
    VolumeSearch,
    taught_search,
    untaught_search,
)
from kernelscope.segmentation.objects.volumes.sizing import channels_to_try

if TYPE_CHECKING:
    from kernelscope.segmentation.objects.model import ObjectModel

_SAMPLE_PLANES = 5


@dataclass(frozen=True, eq=False)
class Finder:
    """Call it on an image or a volume like its samples. It can be pickled."""

    search: PlaneSearch | VolumeSearch
    model: ObjectModel | None
    given_diameter: float | None

    @property
    def diameter(self) -> float:
        """In pixels of a plane; 0 if nothing was there to estimate it by."""
        if self.search.is_noise:
            return self.given_diameter or 0.0
        if isinstance(self.search, VolumeSearch):
            return self.search.sight.scale.diameter
        return self.search.diameter

    @property
    def margin(self) -> int:
        """The pixels that a tile needs around its core."""
        if isinstance(self.search, VolumeSearch):
            return math.ceil(MARGIN / self.search.sight.scale.zooms[-1])
        return self.search.margin

    def __call__(self, picture: Image | Volume) -> Detection:
        search = self.search
        if isinstance(picture, Volume):
            picture = self.model.fitted_to(picture) if self.model else picture
            detection = self._in_volume(picture)
        else:
            assert isinstance(search, PlaneSearch)
            picture = self.model.fitted_to(picture) if self.model else picture
            detection = _in_plane(search, picture)
        names = picture.channel_names
        channel = search.sight.channel if isinstance(search, VolumeSearch) else search.channel
        return replace(
            detection,
            diameter=self.given_diameter or detection.diameter,
            channel=names[channel] if len(names) > 1 and channel is not None else "",
        )

    def _in_volume(self, volume: Volume) -> Detection:
        if isinstance(self.search, VolumeSearch):
            labels, doubts = self.search.objects(volume)
        else:
            labels, doubts = _linked_planes(self.search, volume)
        if len(doubts) == 1:
            return Detection(labels, diameter=0.0, doubts=doubts)
        diameter = max(diameter_of(labels), LEAST_DIAMETER)
        return Detection(labels, diameter, doubts, doubt=float(doubts[1:].mean()))


def _in_plane(search: PlaneSearch, image: Image) -> Detection:
    if search.is_noise:
        labels = np.zeros((image.height, image.width), np.int32)
        return Detection(labels, diameter=0.0, doubts=np.zeros(1, np.float32))
    return detect_with(search, image)


def _linked_planes(search: PlaneSearch, volume: Volume) -> tuple[Labels, NDArray[np.float32]]:
    joined = Joined(volume.shape)
    for depth in range(len(volume.voxels)):
        progress.advance(depth / len(volume.voxels), "Planes")
        with progress.unlisted():
            found = _in_plane(search, volume.plane(depth))
        joined.add_plane(depth, found.labels, found.doubts)
    return joined.finished()


def settled(
    samples: Sequence[Image | Volume], model: ObjectModel | None, settings: FindingSettings
) -> Finder:
    """Fixes the channel, polarity, levels and diameter from parts of one image or volume."""
    images = [each for each in samples if isinstance(each, Image)]
    volumes = [each for each in samples if isinstance(each, Volume)]
    if model:
        images = [model.fitted_to(each) for each in images]
        volumes = [model.fitted_to(each) for each in volumes]
    search: PlaneSearch | VolumeSearch
    if images:
        search = settled_in_planes(images, model, settings)
    elif model is None:
        channels = channels_to_try(volumes[0], settings, every=False)
        search = untaught_search(volumes, channels, settings)
    elif model.volume_lesson_:
        search = taught_search(volumes, model.volume_lesson_, settings)
    elif not model.lesson_.processes:  # its flat examples were plain nuclei
        search = untaught_search(volumes, [model.lesson_.channel], settings)
    else:  # what flat examples taught applies to planes, whose outlines are then linked
        count = math.ceil(_SAMPLE_PLANES / len(volumes))
        planes = [
            volume.plane(int((index + 0.5) * len(volume.voxels) / count))
            for volume in volumes
            for index in range(count)
        ]
        search = settled_in_planes(planes, model, settings)
    return Finder(search, model, given_diameter=settings.diameter)
