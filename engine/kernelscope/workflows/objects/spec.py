"""All the settings of Objects, for one image and for a batch."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.setting_kinds import Records
from kernelscope.core.settings import OWN_CONTROL, Settings, setting
from kernelscope.measurement.settings import FilterSettings, GrowthSettings, MeasureSettings
from kernelscope.segmentation.objects.settings import (
    CorrectionSettings,
    FindingSettings,
    LearningSettings,
)
from kernelscope.workflows.images import ImageReading
from kernelscope.workflows.objects_corrections import CorrectedImage

COMMAND = "objects"
Labels = NDArray[np.int32]


class ObjectsSpec(Settings):
    reading: ImageReading = ImageReading()
    finding: FindingSettings = FindingSettings()
    learning: LearningSettings = LearningSettings()
    corrections: CorrectionSettings = CorrectionSettings()
    measuring: MeasureSettings = MeasureSettings()
    filters: FilterSettings = FilterSettings()
    growth: GrowthSettings = GrowthSettings()


class BatchSpec(Settings):
    shared: ObjectsSpec = ObjectsSpec()  # its corrections name no image, and are never applied
    corrected_images: tuple[CorrectedImage, ...] = setting(
        (),
        Records(
            "images with their corrections, as Copy Command Line writes them",
            load=CorrectedImage.from_json,
            dump=CorrectedImage.to_json,
        ),
        title="Corrected images",
        help="The corrections of each image.",
        group=OWN_CONTROL,
    )


def for_batch(spec: ObjectsSpec, corrected: Iterable[CorrectedImage]) -> BatchSpec:
    """`corrected` may list every open image: those without a correction are dropped."""
    return BatchSpec(
        shared=replace(spec, corrections=CorrectionSettings()),
        corrected_images=tuple(each for each in corrected if each.corrections.corrections),
    )
