"""Finding and measuring the objects of an image or a volume, tile by tile.

Each tile's objects are found and kept on disk, those seen by two tiles are made one, and then
each is measured whole, while the labels are written.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from kernelscope.batch.tiled.choice import STREAMED_ENDINGS, TiledResult, is_tiled
from kernelscope.core.notices import InputError
from kernelscope.io.writing import refuse_inputs, refuse_unwritable
from kernelscope.workflows.objects import ObjectsSpec
from kernelscope.workflows.objects_exports import EXPORTS

__all__ = ["find_in_tiles", "is_tiled", "needing_whole"]


def _is_plain_mask(mask: Path) -> bool:
    """Whether it is a label image of one channel, in a format that is read by area."""
    from kernelscope.io.images.opening import open_image

    if mask.suffix.lower() not in (".tif", ".tiff", ".zarr"):
        return False
    try:
        return len(open_image(mask).channel_names) == 1
    except InputError:  # whoever reads it will say why
        return True


def needing_whole(
    kinds: Iterable[str], *, mask: Path | None = None, corrected: bool = False, boxes: bool = False
) -> list[str]:
    """What of a run cannot be done in tiles, in words for `choice.goes_in_tiles`."""
    pictures = (kind for kind in kinds if not EXPORTS[kind].suffix.endswith(STREAMED_ENDINGS))
    needs = [f"the export '{kind}'" for kind in pictures]
    if mask and not _is_plain_mask(mask):
        needs.append("a mask that is not a grey TIFF or OME-Zarr")
    if corrected:
        needs.append("corrections")
    if boxes:
        needs.append("boxes")
    return needs


def find_in_tiles(
    path: Path,
    spec: ObjectsSpec,
    *,
    model: Path | None,
    mask: Path | None,
    folder: Path,
    stem: str,
    kinds: Sequence[str],
    protected: Iterable[Path],
    processes: int | None = None,
    scheduler: str | None = None,
) -> TiledResult:
    """For the plane `spec.reading.page`, or the volume that it lies in."""
    from kernelscope.batch.tiled import finding, masks
    from kernelscope.batch.tiled.field import Field
    from kernelscope.batch.tiled.measuring import GROWN, TABLE, Measuring, trial
    from kernelscope.batch.tiled.run import notices_of_reading, running

    possible = [kind for kind in (*kinds, TABLE) if kind != GROWN or spec.growth.grow != "none"]
    outputs = {kind: folder / (stem + EXPORTS[kind].suffix) for kind in possible}
    refuse_inputs(outputs.values(), [path, *protected])
    refuse_unwritable([], [folder])
    field = Field.of(path, spec.reading, flat=spec.finding.flat, measuring=spec.measuring)
    units = trial(field, spec)
    with running(
        field,
        output=outputs[TABLE],
        settings=(spec.finding, field.spacing),
        files=(model, mask),
        processes=processes,
        scheduler=scheduler,
    ) as run:
        surveys = run.surveys()
        if mask:
            cores = field.cores()
            catalogue, notices = masks.catalogue_of(run, mask, cores)
            found = finding.Found(catalogue, cores, notices=tuple(notices))
        else:
            found = finding.find(run, surveys, model, spec.finding)
        result = Measuring(run, spec, found.catalogue, found.cores, units).write(outputs)
    notices = [*notices_of_reading(surveys), *found.notices, *result.notices]
    return replace(
        result,
        notices=tuple(dict.fromkeys(notices)),
        diameter=found.diameter,
        doubt=found.doubt,
        channel=found.channel,
    )
