"""Say what is read from a file, and how."""

import argparse
from pathlib import Path

import kernelscope as ks
from kernelscope_app.cli.options import comma_list, page_number
from kernelscope_app.cli.reporting import Record, Reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--page", type=page_number, default=1, metavar="N", help="page of a stack")
    parser.add_argument("--channels", type=comma_list(), metavar="LIST", help="channels to read")


def run(options: argparse.Namespace) -> int:
    reporter = Reporter(options.json, len(options.files))
    for path in options.files:
        with reporter.record("file", path) as record:
            _describe_image(ks.read_image(path, options.page, options.channels), record)
    return reporter.finish()


def _describe_image(image: "ks.Image", record: Record) -> None:
    size, ranges = image.pixel_size, image.intensity_range.tolist()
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
        "pixel_size": size and size._asdict(),
        "left_out_pixels": 0 if image.valid is None else int(image.valid.size - image.valid.sum()),
    }
    lines = {
        "format": f"{image.format}, {image.pixels.dtype.name}",
        "size": f"{image.width} x {image.height} pixels",
        "page": f"{image.page} of {image.pages}",
        "pixel size": f"{size.x:g} x {size.y:g} {size.unit}" if size else "not given",
        "channels": ", ".join(image.channel_names),
        "shown range": ", ".join(f"{low:g} to {high:g}" for low, high in ranges),
    }
    record.text = "\n".join([str(image.path), *(f"  {k:<12} {v}" for k, v in lines.items())])
