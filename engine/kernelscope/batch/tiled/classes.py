"""Applying saved pixel classes to an image, tile by tile."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from kernelscope.batch.tiled.choice import TiledResult
from kernelscope.segmentation.classes.model import PaintedClasses, SuperpixelModel
from kernelscope.workflows import segment
from kernelscope.workflows.images import image_of
from kernelscope.workflows.segment import SegmentSpec
from kernelscope.workflows.segment_exports import EXPORTS, write_exports
from kernelscope.workflows.steps import Evaluator, Source

_STREAMED = (".tif", ".ome.zarr", ".csv")


def needing_whole(
    kinds: Iterable[str], classes: PaintedClasses | None, *, strokes: bool = False
) -> list[str]:
    """What of a run cannot be done in tiles, in words for `choice.goes_in_tiles`."""
    needs = [f"the export '{k}'" for k in kinds if not EXPORTS[k].suffix.endswith(_STREAMED)]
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
    applied = segment.Applied.saved(segment.load_classes.node(source=Source(classes)))
    plan = segment.plan(image_of(Source(path), spec.reading), spec, applied=applied)
    get = Evaluator()
    table = "objects" if plan.objects else "table"
    outputs = write_exports(
        plan, get, kinds=[*kinds, table], folder=folder, stem=stem, protected=protected
    )
    count = len(get(plan.object_table or plan.region_table)["area_px"])
    return TiledResult(outputs=outputs, count=count, rows=outputs[table])
