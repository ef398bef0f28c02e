"""Say what is read from a file, and how."""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

import kernelscope as ks
from kernelscope.batch.records import Record
from kernelscope.core.notices import listed
from kernelscope.data.tables.settings import ROLES
from kernelscope.io.kinds import kind_of
from kernelscope.workflows.images import ImageReading, image_of
from kernelscope.workflows.rows.sources import table_of
from kernelscope.workflows.steps import Evaluator, Source
from kernelscope.workflows.tables import TableSpec
from kernelscope_app.cli.flags import add_flags, spec_from
from kernelscope_app.cli.reporting import Reporter
from kernelscope_app.cli.table_flags import add_role_flags, table_spec_from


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
            image = image_of(Source(path), spec_from(options, ImageReading))
            return _describe_image(Evaluator()(image), record)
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


def _describe_image(image: "ks.Image", record: Record) -> dict[str, str]:
    size = image.pixel_size
    ranges = image.intensity_range.tolist()
    record.notices += image.notices
    record.fields |= {
        "kind": "image",
        "format": image.format,
        "width": image.width,
        "height": image.height,
        "dtype": image.pixels.dtype.name,
        "colour": image.is_colour,
        "channels": image.channel_names,
        "intensity_range": ranges,
        "page": image.page,
        "pages": image.pages,
        "pixel_size": size._asdict() if size else None,
        "left_out_pixels": 0 if image.valid is None else int(image.valid.size - image.valid.sum()),
    }
    return {
        "format": f"{image.format}, {image.pixels.dtype.name}",
        "size": f"{image.width} x {image.height} pixels",
        "page": f"{image.page} of {image.pages}",
        "pixel size": f"{size.x:g} x {size.y:g} {size.unit}" if size else "not given",
        "channels": ", ".join(image.channel_names),
        "shown range": ", ".join(f"{low:g} to {high:g}" for low, high in ranges),
    }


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

    entries = read_box_file(path)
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
