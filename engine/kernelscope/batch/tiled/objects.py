"""Finding and measuring the objects of an image or a volume, tile by tile."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from kernelscope.batch.tiled.choice import TiledResult, is_tiled
from kernelscope.workflows import objects
from kernelscope.workflows.images import image_of
from kernelscope.workflows.objects import ObjectsSpec
from kernelscope.workflows.objects_exports import EXPORTS, write_exports
from kernelscope.workflows.steps import Evaluator, Source

__all__ = ["find_in_tiles", "is_tiled", "needing_whole"]

_STREAMED = (".tif", ".ome.zarr", ".csv")


def needing_whole(
    kinds: Iterable[str], *, mask: Path | None = None, corrected: bool = False, boxes: bool = False
) -> list[str]:
    """What of a run cannot be done in tiles, in words for `choice.goes_in_tiles`."""
    needs = [f"the export '{k}'" for k in kinds if not EXPORTS[k].suffix.endswith(_STREAMED)]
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
    trained = objects.load_model.node(source=Source(model)) if model else None
    plan = objects.plan(image_of(Source(path), spec.reading), spec, model=trained, mask=mask)
    get = Evaluator()
    outputs = write_exports(
        plan, get, kinds=[*kinds, "table"], folder=folder, stem=stem, protected=protected
    )
    return TiledResult(outputs=outputs, count=len(get(plan.analysis).table), rows=outputs["table"])
