"""Applying saved pixel classes to an image, tile by tile."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from kernelscope.batch.tiled.choice import STREAMED_ENDINGS, TiledResult, can_be_held
from kernelscope.core.notices import Notice
from kernelscope.data.axes import Series
from kernelscope.io.writing import refuse_inputs, refuse_unwritable
from kernelscope.measurement.settings import MeasureSettings
from kernelscope.segmentation.classes.model import PaintedClasses, SuperpixelModel
from kernelscope.workflows.segment import SegmentSpec
from kernelscope.workflows.segment_exports import EXPORTS

_PICTURES = ("labels", "overlay")  # PNG files that a command writes unasked


def _is_streamed(kind: str) -> bool:
    return EXPORTS[kind].suffix.endswith(STREAMED_ENDINGS)


def kinds_for(series: Series, kinds: Sequence[str]) -> tuple[str, ...]:
    """For an image too large to hold, a TIFF takes the place of the usual pictures."""
    if can_be_held(series, flat=True):
        return tuple(kinds)
    return tuple(dict.fromkeys("tiff" if kind in _PICTURES else kind for kind in kinds))


def needing_whole(
    kinds: Iterable[str], classes: PaintedClasses | None, *, strokes: bool = False
) -> list[str]:
    """What of a run cannot be done in tiles, in words for `choice.goes_in_tiles`."""
    needs = [f"the export '{kind}'" for kind in kinds if not _is_streamed(kind)]
    if strokes:
        needs.append("strokes")
    elif classes is None:
        needs.append("automatic regions")
    elif isinstance(classes.model, SuperpixelModel):
        needs.append("classes of superpixels (paint them with --classify pixels)")
    elif classes.model.deep_frame is not None:
        needs.append("deep features")
    return needs


def classify_in_tiles(
    path: Path,
    spec: SegmentSpec,
    *,
    classes: Path,
    folder: Path,
    stem: str,
    kinds: Sequence[str],
    protected: Iterable[Path],
    processes: int | None = None,
    scheduler: str | None = None,
) -> TiledResult:
    """For the plane `spec.reading.page`. The rows are its objects, or else its classes."""
    from kernelscope.batch.tiled.class_outputs import write_outputs
    from kernelscope.batch.tiled.classifying import classify
    from kernelscope.batch.tiled.field import Field
    from kernelscope.batch.tiled.run import running
    from kernelscope.io.models.classes import load_classes

    has_objects = spec.counting.objects is not None
    table = "objects" if has_objects else "table"
    possible = [kind for kind in (*kinds, table) if has_objects or EXPORTS[kind].needs != "objects"]
    outputs = {kind: folder / (stem + EXPORTS[kind].suffix) for kind in possible}
    refuse_inputs(outputs.values(), [path, *protected])
    refuse_unwritable([], [folder])
    saved = load_classes(classes).only_to_apply()
    field = Field.of(path, spec.reading, flat=True, measuring=MeasureSettings())
    with running(
        field,
        output=outputs[table],
        settings=spec,
        files=[classes],
        processes=processes,
        scheduler=scheduler,
    ) as run:
        result = write_outputs(run, classify(run, saved, spec), outputs)
    if can_be_held(field.source.layout.series_of(spec.reading.page), flat=True):
        return result
    text = "It is too large for a PNG or an overlay, so its classes are written as a TIFF."
    return replace(result, notices=(*result.notices, Notice("info", "no-pictures", text)))
