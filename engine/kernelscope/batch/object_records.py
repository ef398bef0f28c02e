"""What a batch of objects says of each plane or volume, and its row in the table of counts."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from kernelscope.batch import pages
from kernelscope.batch.object_items import Own
from kernelscope.batch.records import Record
from kernelscope.batch.running import Batch
from kernelscope.batch.tiled.choice import TiledResult
from kernelscope.core.notices import Notice, counted
from kernelscope.data.axes import TIME, UNNAMED, Layout
from kernelscope.data.image import PixelSize
from kernelscope.data.volume import Volume
from kernelscope.io.writing import write_csv
from kernelscope.workflows import objects
from kernelscope.workflows.objects import ObjectsPlan, ObjectsSpec
from kernelscope.workflows.objects.frames import place_of
from kernelscope.workflows.objects_exports import columns_of
from kernelscope.workflows.steps import Evaluator

_COUNT_COLUMNS = (
    *("image", "count", "page", "pages", "diameter_px", "doubt", "corrections", "left_out"),
    *("channel", "pixel_size_um", "warnings", "error", "name", "path", "labels"),
)
# These follow where some image has them. `planes` are those of a volume.
_STACK_COLUMNS = ("series", "frame", "time", "frames", "planes", "z_step_um", "axes")
_OF_EACH_ROW = ("series", "frame", "time")  # also in the table of objects


def add_position(record: Record, layout: Layout, page: int, spec: ObjectsSpec) -> None:
    """Before the work, so that a frame that fails is known too."""
    series = layout.series_of(page)
    record.fields |= {"page": page, "pages": layout.pages}
    if spec.reading.axes:
        record.fields["axes"] = spec.reading.axes
    record.fields |= place_of(layout, page, spec.measuring.time_step)
    if series.size(TIME) > 1:
        record.fields["frames"] = series.size(TIME)
        if record.fields["time"] is None:
            text = "The file gives no time between frames, so `time` is blank. Use --time-step 30s."
            record.notices.append(Notice("warning", "no-time-step", text))
    if series.size(UNNAMED) > 1 and not spec.reading.axes:
        text = (
            f"The file does not say what its {series.size(UNNAMED):,} pages are, so they are kept "
            "apart. For whole objects use --axes depth, and for a time series --axes time."
        )
        record.notices.append(Notice("warning", "unnamed-axes", text))


def add_result(record: Record, plan: ObjectsPlan, get: Evaluator) -> None:
    image = get(plan.image)
    detection = get(plan.detection)
    analysis = get(plan.analysis)
    count = len(analysis.table)
    _add_notices(record, objects.notices_of(image, detection, analysis))
    height, width = analysis.labels.shape[-2:]
    record.fields |= {
        "page": image.page,
        "objects": count,
        "pages": image.pages,
        "width": width,
        "height": height,
        "diameter": round(detection.diameter, 1) or None,
        "doubt": None if plan.mask or plan.boxes else round(detection.doubt, 3),
        "left_out": analysis.left_out,
        "channel": detection.channel or None,
        "pixel_size": _as_field(analysis.pixel_size),
    }
    if isinstance(image, Volume):
        record.fields |= {"planes": image.shape[0], "z_step": analysis.z_step}
    if plan.mask:
        record.fields["mask"] = str(plan.mask)
    record.table = _shared_columns(record, count) | columns_of(analysis.table)


def add_tiled_result(record: Record, result: TiledResult, shape: tuple[int, int, int]) -> None:
    planes, height, width = shape
    _add_notices(record, list(result.notices))
    record.fields |= {
        "objects": result.count,
        "width": width,
        "height": height,
        "diameter": round(result.diameter, 1) or None,
        "doubt": None if result.doubt is None else round(result.doubt, 3),
        "corrections": 0,
        "left_out": result.left_out,
        "channel": result.channel or None,
        "pixel_size": _as_field(result.pixel_size),
    }
    if planes > 1:
        record.fields |= {"planes": planes, "z_step": result.z_step}
    record.table = _shared_columns(record, rows=1)
    record.table_file = str(result.rows)


def add_outputs(record: Record, written: Mapping[str, Path], folder: Path) -> None:
    """Last, since it also words the result."""
    fields = record.fields
    fields["outputs"] = {kind: str(path) for kind, path in written.items()}
    output = next(iter(written.values()), folder)
    record.text = f"{_place(fields)}: {_sentence(fields)} -> {output}"


def _add_notices(record: Record, notices: list[Notice]) -> None:
    said = {"pages", *(notice.code for notice in record.notices)}
    record.notices += [notice for notice in notices if notice.code not in said]


def _as_field(size: PixelSize | None) -> dict[str, Any] | None:
    return size._asdict() if size else None


def _rounded(value: float) -> float:
    return float(f"{value:.10g}")


def _shared_columns(record: Record, rows: int) -> dict[str, list]:
    names = ["image", "page", *(name for name in _OF_EACH_ROW if name in record.fields)]
    return {name: [record.fields[name]] * rows for name in names}


def _place(fields: dict[str, Any]) -> str:
    """Such as 'movie.tif, frame 3 of 31'."""
    parts = [fields["image"]]
    if "series" in fields:
        parts.append(f"series {fields['series']}")
    if "frame" in fields:
        parts.append(f"frame {fields['frame']} of {fields['frames']}")
    if fields["pages"] > fields.get("frames", 1) * fields.get("planes", 1):
        parts.append(f"page {fields['page']}")
    return ", ".join(parts)


def _sentence(fields: dict[str, Any]) -> str:
    """Such as '31 objects in DAPI, about 24 px across, after 2 corrections'."""
    parts = [counted(fields["objects"], "object")]
    if fields["channel"]:
        parts[0] += f" in {fields['channel']}"
    if "planes" in fields:
        parts[0] += f" through {fields['planes']:,} planes"
    if fields["objects"] and fields["diameter"]:
        parts.append(f"about {fields['diameter']:.0f} px across")
    if fields["corrections"]:
        parts.append(f"after {counted(fields['corrections'], 'correction')}")
    if fields["left_out"]:
        parts.append(f"not counting {fields['left_out']:,} that the filters left out")
    return ", ".join(parts)


def _texts(record: Record, level: str) -> str:
    return " ".join(notice.text for notice in record.notices if notice.level == level)


def _count_row(record: Record, folder: Path, is_finished: bool) -> dict[str, Any]:
    fields = record.fields
    row = {name: fields[name] for name in ("page", "pages", *_STACK_COLUMNS) if name in fields}
    if not record.ok:
        return row | {"error": _texts(record, "error")}
    is_written = is_finished or record.kept is None
    labels = is_written and fields["outputs"].get("labels", fields["outputs"].get("ome-zarr"))
    if "z_step" in fields:
        row["z_step_um"] = fields["z_step"] and _rounded(fields["z_step"])
    row |= {name: fields[name] for name in ("doubt", "corrections", "left_out", "channel")}
    return row | {
        "count": fields["objects"],
        "diameter_px": fields["diameter"],
        "pixel_size_um": fields["pixel_size"] and _rounded(fields["pixel_size"]["x"]),
        "warnings": _texts(record, "warning"),
        "labels": Path(labels).relative_to(folder).as_posix() if labels else None,
    }


def _count_rows(batch: Batch, folder: Path) -> Iterator[dict[str, Any]]:
    for item, records, is_finished in batch.outcomes():
        source = {
            "image": str(item.path),
            "name": cast(Own, item.own).name,
            "path": os.path.abspath(item.path),
        }
        for record in records:
            yield source | _count_row(record, folder, is_finished)
        if not is_finished:
            yield source | {"error": pages.NOT_FINISHED.text}


def write_counts(batch: Batch, path: Path) -> None:
    """A row for every image, frame or page, whatever became of it."""
    rows = list(_count_rows(batch, path.parent))
    used = {name for row in rows for name in row}
    header = [*_COUNT_COLUMNS, *(name for name in _STACK_COLUMNS if name in used)]
    write_csv(path, header, ([row.get(name) for name in header] for row in rows))
