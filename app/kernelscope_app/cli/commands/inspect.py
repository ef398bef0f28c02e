"""Say what is read from a file, and how."""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

import kernelscope as ks
from kernelscope.batch.records import Record
from kernelscope.core import progress
from kernelscope.core.notices import Notice, listed
from kernelscope.data.axes import DEPTH, TIME, Series
from kernelscope.data.image import fits_whole
from kernelscope.data.tables.settings import ROLES
from kernelscope.io.kinds import kind_of
from kernelscope.workflows.images import ImageReading
from kernelscope.workflows.rows.sources import table_of
from kernelscope.workflows.steps import Evaluator
from kernelscope.workflows.tables import TableSpec
from kernelscope_app.cli.flags import add_flags, spec_from
from kernelscope_app.cli.reporting import Reporter
from kernelscope_app.cli.table_flags import add_role_flags, table_spec_from

_SAMPLE_SIDE = 2048  # pixels read of a plane that cannot be held
_MOST_SERIES_LINES = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    add_flags(parser, ImageReading)
    add_flags(parser, TableSpec)
    add_role_flags(parser)


def run(options: argparse.Namespace) -> int:
    reporter = Reporter(options.json, inputs=len(options.files))
    for path in options.files:
        with reporter.record("file", path) as record:
            facts = _describe(path, options, record)
            lines = [f"  {name:<12} {fact}" for name, fact in facts.items()]
            record.text = "\n".join([str(path), *lines])
    return reporter.finish()


def _describe(path: Path, options: argparse.Namespace, record: Record) -> dict[str, str]:
    """Fills the record's fields, and gives the lines for people."""
    match kind_of(path):
        case "image":
            return _describe_image(path, spec_from(options, ImageReading), record)
        case "metric":
            return _describe_metric(path, record)
        case "detector":
            return _listing("detector", ks.load_detector(path).summary(), record)
        case "classes":
            classes = ks.load_classes(path)
            facts = {"features": classes.features, "channels": classes.channels}
            return _listing("classes", facts | {"classes": classes.names}, record)
        case "classifier":
            return _describe_classifier(path, record)
        case "project":
            return _describe_project(path, record)
        case "boxes":
            return _describe_boxes(path, record)
    spec = table_spec_from(options, TableSpec)
    if path.is_dir() and not spec.describing.describe:  # a deep description could take minutes
        spec = spec.with_values({"describe": "colour"})
    table = table_of(path, spec)
    return _describe_table(Evaluator()(table), record)


def _describe_image(path: Path, reading: ImageReading, record: Record) -> dict[str, str]:
    with progress.stage("Read"):
        source = ks.open_image(path, reading.axes)
        series = source.series_at(reading.page)
        area = _sampled_area(series)
        image = source.read(reading.page, area=area, channels=reading.channels)
    record.notices += image.notices
    if area is not None:
        text = "The range and the pixels left out are those of its middle; a whole plane is large."
        record.notices.append(Notice("info", "sampled", text))
    size = image.pixel_size
    ranges = image.intensity_range.tolist()
    record.fields |= {
        "kind": "image",
        "format": image.format,
        "width": series.width,
        "height": series.height,
        "dtype": image.pixels.dtype.name,
        "colour": image.is_colour,
        "channels": image.channel_names,
        "intensity_range": ranges,
        "page": image.page,
        "pages": image.pages,
        "pixel_size": size._asdict() if size else None,
        "left_out_pixels": 0 if image.valid is None else int(image.valid.size - image.valid.sum()),
        **_geometry(series),
        "series": [{"name": each.name, **_geometry(each)} for each in source.layout.series],
    }
    return {
        "format": f"{image.format}, {image.pixels.dtype.name}",
        "size": f"{series.width} x {series.height} pixels",
        "axes": _axes_text(series),
        "page": f"{image.page} of {image.pages}",
        "pixel size": f"{size.x:g} x {size.y:g} {size.unit}" if size else "not given",
        **_stack_lines(series),
        "channels": ", ".join(image.channel_names),
        "shown range": ", ".join(f"{low:g} to {high:g}" for low, high in ranges),
        **_series_lines(source.layout.series),
    }


def _sampled_area(series: Series) -> tuple[int, int, int, int] | None:
    if fits_whole(series.height, series.width, len(series.channel_names)):
        return None
    left = max(0, (series.width - _SAMPLE_SIDE) // 2)
    top = max(0, (series.height - _SAMPLE_SIDE) // 2)
    return left, top, left + _SAMPLE_SIDE, top + _SAMPLE_SIDE


def _geometry(series: Series) -> dict[str, Any]:
    return {
        "axes": series.axes,
        "shape": series.shape,
        "spacing": series.spacing._asdict() if series.spacing else None,
        "time_step": series.time_step,
        "levels": 1 + len(series.reduced_shapes),
    }


def _axes_text(series: Series) -> str:
    return f"{series.axes}, {' x '.join(map(str, series.shape))}"


def _stack_lines(series: Series) -> dict[str, str]:
    lines = {}
    spacing = series.spacing
    if DEPTH in series.page_axes:
        lines["z step"] = f"{spacing.z:g} {spacing.unit}" if spacing and spacing.z else "not given"
    if TIME in series.page_axes:
        lines["time step"] = f"{series.time_step:g} s" if series.time_step else "not given"
    if series.reduced_shapes:
        sizes = (f"{width} x {height}" for height, width in series.reduced_shapes)
        lines["pyramid"] = ", ".join(sizes)
    return lines


def _series_lines(all_series: tuple[Series, ...]) -> dict[str, str]:
    if len(all_series) == 1:
        return {}
    lines = {}
    first_page = 1
    for number, series in enumerate(all_series[:_MOST_SERIES_LINES], 1):
        name = f"{series.name}: " if series.name else ""
        lines[f"series {number}"] = f"{name}{_axes_text(series)}, from page {first_page}"
        first_page += series.pages
    if len(all_series) > _MOST_SERIES_LINES:
        lines["all series"] = f"{len(all_series):,}; --json lists them"
    return lines


def _describe_table(table: "ks.Table", record: Record) -> dict[str, str]:
    record.notices += table.notices
    columns = [
        {
            "name": c.name,
            "role": role,
            "type": "number" if c.is_numeric else "text",
            "gaps": int(c.missing_count),
        }
        for c, role in zip(table.columns, table.column_roles, strict=True)
    ]
    features = table.feature_names if table.having("feature") else []
    record.fields |= {
        "kind": "table",
        "format": table.format,
        "rows": len(table),
        "columns": columns,
        "feature_names": features,
        "label": table.label_column.name if table.label_column else None,
        "classes": table.class_names[:1000],
    }
    by_role = {role: [column.name for column in table.having(role)] for role in ROLES}
    lines = {role: listed(names, 30) for role, names in by_role.items() if names}
    return {"format": table.format, "size": table.summary(), **lines}


def _describe_metric(path: Path, record: Record) -> dict[str, str]:
    metric = ks.load_metric(path)
    found = {"kind": "metric", "method": metric.description, "label": metric.label}
    record.fields |= found | {"feature_names": metric.feature_names}
    return found | {"features": listed(metric.feature_names, 30)}


def _describe_classifier(path: Path, record: Record) -> dict[str, str]:
    from kernelscope.io.models.classifier import load_classifier

    classifier = load_classifier(path)
    facts = {
        "classes": classifier.class_names,
        "description": classifier.description,
        "measurements": classifier.measurements,
    }
    return _listing("classifier", facts, record)


def _listing(kind: str, facts: dict[str, Any], record: Record) -> dict[str, str]:
    record.fields |= {"kind": kind} | facts
    return {name.replace("_", " "): str(value) for name, value in ({"kind": kind} | facts).items()}


def _describe_boxes(path: Path, record: Record) -> dict[str, str]:
    from kernelscope.io.annotations.box_files import read_box_file

    entries = read_box_file(path, record.notices)
    classes = Counter(box.label for entry in entries for box in entry.boxes)
    return _listing("boxes", {"images": len(entries), "classes": dict(classes)}, record)


def _describe_project(path: Path, record: Record) -> dict[str, str]:
    from kernelscope_app.state.project_file import read_project

    project = read_project(path)
    record.notices += project.notices
    facts = {
        "files": [str(item.path) for item in project.contents.items],
        "missing": [
            str(item.path) for item in project.contents.items if item.path in project.missing
        ],
        "results": len(project.results),
    }
    return _listing("project", facts, record)
