"""The search of a volume with settled levels and scale, block by block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.volume import Volume
from kernelscope.segmentation.objects.assembly import Assembly
from kernelscope.segmentation.objects.settings import FindingSettings
from kernelscope.segmentation.objects.volumes import network, sizing
from kernelscope.segmentation.objects.volumes.assembly import (
    UNTAUGHT,
    Labels,
    candidates,
    planes_at_size,
)
from kernelscope.segmentation.objects.volumes.blocks import (
    Block,
    Box,
    Scale,
    Shape,
    blocks_of,
    shape_of,
)
from kernelscope.segmentation.objects.volumes.fields import INSIDE, Grid
from kernelscope.segmentation.objects.volumes.lesson import VolumeLesson
from kernelscope.segmentation.objects.volumes.linking import Joined
from kernelscope.segmentation.objects.volumes.sizing import Sight

# Of a block's core, in zoomed voxels. A lesson's columns take more memory than the network.
_SIDE = 128
_TAUGHT_SIDE = 96

_CLEARLY_BETTER = 2.0  # the fit at another diameter, against that at the examples'


@dataclass(frozen=True, eq=False)
class VolumeSearch:
    sight: Sight
    assembly: Assembly
    is_noise: bool
    lesson: VolumeLesson | None = None
    channels: tuple[Sight, ...] = ()  # for the lesson, if there are several
    is_given_blocks: bool = False  # if so, each volume that it gets is one of `blocks` already

    def blocks(self, shape: Shape) -> list[Block]:
        side = _TAUGHT_SIDE if self.lesson and self.lesson.processes else _SIDE
        if self.is_given_blocks:
            side = max(self.sight.scale.zoomed(shape)) + 2
        return blocks_of(shape, self.sight.scale, side)

    def fields(self, volume: Volume, box: Box) -> Grid:
        values = self.sight.values(volume, box)
        if self.lesson is None:
            return network.fields(values)
        return self.lesson.fields(values, [each.values(volume, box) for each in self.channels])

    def objects(self, volume: Volume) -> tuple[Labels, NDArray[np.float32]]:
        """The labels, and each id's doubt."""
        joined = Joined(volume.shape)
        blocks = [] if self.is_noise else self.blocks(volume.shape)
        for done, block in enumerate(blocks):
            progress.advance(done / len(blocks), "Blocks")
            fields = self.fields(volume, block.box)
            seen = candidates(fields, self.assembly)
            kept = seen.without(~seen.passing(self.assembly))
            labels = at_size(kept.labels, fields, self.assembly.threshold, volume, block.box)
            joined.add_block(block, labels, kept.doubts)
        return joined.finished()


def at_size(zoomed: Labels, fields: Grid, threshold: float, volume: Volume, box: Box) -> Labels:
    labels = np.empty(shape_of(box), np.int32)
    for depth, plane in enumerate(planes_at_size(zoomed, fields[INSIDE], threshold, labels.shape)):
        labels[depth] = plane
    if volume.valid is not None:
        labels *= volume.valid[box]
    return labels


def untaught_search(
    volumes: Sequence[Volume], channels: list[int | None], settings: FindingSettings
) -> VolumeSearch:
    survey = sizing.best_survey(volumes, channels, settings.background, settings.diameter)
    assembly = UNTAUGHT._replace(threshold=settings.threshold)
    return VolumeSearch(survey.exposure.sight, assembly, is_noise=survey.is_noise)


def taught_search(
    volumes: Sequence[Volume], lesson: VolumeLesson, settings: FindingSettings
) -> VolumeSearch:
    background = "light" if lesson.is_inverted else "dark"
    anisotropy = volumes[0].anisotropy if sizing.has_depth_step(volumes[0]) else lesson.anisotropy
    scale = Scale(settings.diameter or lesson.diameter, anisotropy)
    (exposure,) = sizing.exposures(volumes, lesson.channel, scale, background)
    if lesson.is_familiar and not settings.diameter:
        survey = sizing.best_survey(volumes, [lesson.channel], background, diameter=None)
        # A process knows the objects at its examples' size, which may not be the commonest one.
        lead = _CLEARLY_BETTER if lesson.processes else 1.0
        if survey.fit > lead * sizing.look(exposure).fit:
            exposure = survey.exposure
            scale = exposure.sight.scale
    threshold = lesson.assembly.threshold * settings.threshold / FindingSettings().threshold
    return VolumeSearch(
        sight=exposure.sight,
        assembly=lesson.assembly._replace(threshold=threshold),
        is_noise=exposure.is_bell_shaped and sizing.look(exposure).is_noise,
        lesson=lesson,
        channels=sights_of_channels(volumes, scale) if lesson.processes else (),
    )


def sights_of_channels(volumes: Sequence[Volume], scale: Scale) -> tuple[Sight, ...]:
    count = len(volumes[0].channel_names)
    channels = range(count if count > 1 else 0)
    return tuple(sizing.exposures(volumes, each, scale, "dark")[0].sight for each in channels)
