"""The measured objects of a plane or a volume, as the window holds them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import Notice
from kernelscope.data.image import PixelSize
from kernelscope.data.objects import Area
from kernelscope.data.volume import Volume
from kernelscope.segmentation.objects.detection import Detection
from kernelscope.workflows.steps import step
from kernelscope_app.state.operations.pictures import Picture

if TYPE_CHECKING:
    import pandas as pd

    from kernelscope.measurement.analysis import Analysis


@dataclass(frozen=True, eq=False)
class Tally:
    """What is still known of an image after its results were unloaded."""

    count: int
    gain: int  # of the corrections that the count includes
    doubt: float
    thumbnail: NDArray[np.uint8]
    whole: Area  # of the image


class ShownObjects(NamedTuple):
    """An analysis without its labels, so that those can be freed while it is still on show."""

    table: pd.DataFrame
    grown: NDArray[np.integer] | None
    spots: NDArray[np.float64] | None
    pixel_size: PixelSize | None
    z_step: float | None
    notices: tuple[Notice, ...]
    found: NDArray[np.int32]  # the detection's labels, whose ids the analysis has
    left_out: NDArray[np.int32]  # the ids of those that the filters leave out
    tally: Tally


def _left_out_ids(labels: NDArray[np.int32], analysis: Analysis) -> NDArray[np.int32]:
    from kernelscope.core.native import row_bands

    if not analysis.left_out:
        return np.empty(0, np.int32)
    rows, kept = (each.reshape(-1, labels.shape[-1]) for each in (labels, analysis.labels))
    ids = [np.unique(rows[band][rows[band] != kept[band]]) for band in row_bands(*rows.shape)]
    return np.unique(np.concatenate(ids))


@step("shown objects", summarise=lambda shown: shown.tally)
def show_objects(
    picture: Picture | Volume,
    detection: Detection,
    corrected: NDArray[np.int32],
    analysis: Analysis,
    gain: int,
) -> ShownObjects:
    from kernelscope.render.outlines import THUMBNAIL_SIDE, outline_thumbnail
    from kernelscope.render.pyramid import Pyramid

    labels = analysis.labels
    if isinstance(picture, Volume):
        middle = len(labels) // 2
        labels = labels[middle]
        picture = Picture(picture.plane(middle), Pyramid(picture.plane(middle)))
    levels = picture.pyramid.levels
    sharp_enough = [level for level in levels if max(level.shape[:2]) >= 2 * THUMBNAIL_SIDE]
    thumbnail = outline_thumbnail(sharp_enough[-1] if sharp_enough else levels[0], labels)
    tally = Tally(
        count=len(analysis.table),
        gain=gain,
        doubt=detection.doubt,
        thumbnail=thumbnail,
        whole=Area(0, 0, picture.image.width, picture.image.height),
    )
    return ShownObjects(
        table=analysis.table,
        grown=analysis.grown,
        spots=analysis.spots,
        pixel_size=analysis.pixel_size,
        z_step=analysis.z_step,
        notices=analysis.notices,
        found=detection.labels,
        left_out=_left_out_ids(corrected, analysis),
        tally=tally,
    )
