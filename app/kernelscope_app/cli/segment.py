"""Split images into regions and write their labels."""

import argparse
from dataclasses import replace
from pathlib import Path

import kernelscope as ks
from kernelscope.files.export_kinds import DEFAULT_EXPORTS, EXPORT_KINDS
from kernelscope.files.finding import output_stems
from kernelscope.notices import Notice, counted
from kernelscope.segmentation.settings import (
    ADVANCED,
    DEFAULT_OPACITY,
    REGIONS,
    SOLVER,
    SegmentSettings,
)
from kernelscope_app.cli.options import add_settings, comma_list, page_number, share
from kernelscope_app.cli.reporting import Record, Reporter
from kernelscope_app.segment_request import NAMES, SegmentRequest, page_stem


def add_arguments(parser: argparse.ArgumentParser) -> None:
    unset = argparse.SUPPRESS  # so that a settings file's value is overridden only by a flag
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="where to write")
    add(
        "--page",
        type=lambda text: text if text == "all" else page_number(text),
        default=unset,
        metavar="N|all",
        help="page of a stack, from 1 (default: 1)",
    )
    add(
        "--channels",
        type=comma_list(),
        default=unset,
        metavar="LIST",
        help="channels to use, by name or by number from 1 (default: all)",
    )
    add(
        "--export",
        type=comma_list([*EXPORT_KINDS, "all"]),
        default=[],
        metavar="LIST",
        help="what to write besides the labels and the overlay: table, masks, tiff or all",
    )
    add("--features", choices=["colour"], default="colour", help="what describes a pixel")
    add("--opacity", type=share, default=DEFAULT_OPACITY, help="of the overlay, from 0 to 1")
    add_settings(parser, SegmentSettings, {"regions": REGIONS, **SOLVER, **ADVANCED})


def run(options: argparse.Namespace) -> int:
    stored = SegmentRequest.from_file(options.settings).values() if options.settings else {}
    given = {name: value for name, value in vars(options).items() if name in NAMES}
    all_pages = given.get("page") == "all"
    request = SegmentRequest.from_values(stored | given | ({"page": 1} if all_pages else {}))
    reporter = Reporter(options.json, inputs=0)
    paths = reporter.find_images(options.inputs)
    for path, stem in zip(paths, output_stems(paths), strict=True):
        page = last = request.page
        while page <= last:
            with reporter.record("image", path) as record:
                if stem != path.stem:
                    text = f"Another input has the same name, so this one is written as {stem}."
                    record.notices.append(Notice("info", "renamed", text))
                image = replace(request, page=page).read(path)
                if all_pages:
                    reporter.expect(image.pages - last)
                    last = image.pages
                name = page_stem(stem, page) if all_pages and last > 1 else stem
                _export(image, request.segment(image), name, paths, options, record)
            page += 1
    return reporter.finish()


def _export(
    image: "ks.Image",
    result: "ks.Segmentation",
    stem: str,
    inputs: list[Path],
    options: argparse.Namespace,
    record: Record,
) -> None:
    from kernelscope.files.segment_export import export_segmentation

    record.notices += result.notices
    asked = {*DEFAULT_EXPORTS, *options.export}
    kinds = [kind for kind in EXPORT_KINDS if asked & {kind, "all"}]
    written = export_segmentation(
        image, result.labels, options.output, stem, kinds, inputs, options.opacity
    )
    record.fields |= {
        "page": image.page,
        "pages": image.pages,
        "width": image.width,
        "height": image.height,
        "regions": result.regions,
        "method": result.method,
        "eigenvalues": result.eigenvalues.tolist(),
        "outputs": {kind: str(output) for kind, output in written.items()},
    }
    record.text = f"{image.path}: {counted(result.regions, 'region')} -> {written['labels']}"
