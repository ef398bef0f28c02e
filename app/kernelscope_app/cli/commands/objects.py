"""Find, count and measure nuclei, or other objects from a few examples."""

import argparse
import functools
import os
from enum import Enum, auto
from pathlib import Path

from kernelscope.batch import object_finding
from kernelscope.batch.object_items import (
    Micrograph,
    announce_passed_over,
    boxes_for,
    is_result,
    items_for,
    masks_without_image,
    micrographs_in,
)
from kernelscope.batch.records import Record
from kernelscope.batch.running import Batch
from kernelscope.batch.segmenting import inputs_at_risk
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.features.extractors import EXTRACTORS
from kernelscope.io.annotations.masks import Pairing, pair_masks
from kernelscope.io.images.parts import once_each
from kernelscope.io.paths import first_bytes, is_image_folder
from kernelscope.io.writing import refuse_inputs
from kernelscope.segmentation.objects.settings import FindingSettings
from kernelscope.workflows import objects
from kernelscope.workflows.objects import BatchSpec, ObjectsSpec, Trained
from kernelscope.workflows.objects_exports import EXPORTS, MODEL_NAME, write_model
from kernelscope.workflows.steps import Evaluator, Source
from kernelscope_app.cli import batches, flags
from kernelscope_app.cli.reporting import Reported, Reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="where to write")
    add("--recursive", action="store_true", help="also search the subfolders")
    batches.add_page_argument(parser, default="all, with the labels as one stack")
    add(
        "--export",
        type=functools.partial(batches.export_list, EXPORTS),
        default=[],
        metavar="LIST",
        help=f"what to write for each image besides its labels: {', '.join(EXPORTS)} or all",
    )
    group = parser.add_argument_group("other objects than nuclei")
    add = group.add_mutually_exclusive_group().add_argument
    add("--examples", type=Path, metavar="FOLDER", help="learn from these images with masks")
    add("--model", type=Path, metavar="FILE", help="use a model that was saved")
    add("--masks", type=Path, metavar="FOLDER", help="only measure the objects of these masks")
    add(
        "--boxes",
        type=Path,
        action="append",
        default=[],
        metavar="FILE_OR_FOLDER",
        help="outline and measure these boxes, drawn or written by locate; may be repeated",
    )
    group.add_argument(
        "--save-model",
        type=Path,
        metavar="FILE",
        help=f"where to save what --examples taught (default: DIR/{MODEL_NAME})",
    )
    batches.add_batch_arguments(parser)
    flags.add_settings(parser, BatchSpec, without=["page"])


class _Pages(Enum):
    ONE = auto()
    EACH_IN_ITS_FILES = auto()
    ALL_AS_A_STACK = auto()


def _spec(options: argparse.Namespace) -> tuple[BatchSpec, _Pages]:
    is_all = batches.take_all_pages(options)
    values = flags.given_values(options, BatchSpec, objects.COMMAND)
    spec = BatchSpec().with_values(values)
    if is_all:
        return spec, _Pages.EACH_IN_ITS_FILES
    if "page" in options or spec.shared.reading.page > 1:
        # A page is one plane, unless --no-flat asks for the volume that it lies in.
        return spec.with_values({"flat": values.get("flat", True)}), _Pages.ONE
    return spec, _Pages.ALL_AS_A_STACK


def _refuse_wrong_call(options: argparse.Namespace, spec: ObjectsSpec) -> None:
    refuse = options.parser.error
    if options.save_model and not options.examples:
        refuse("--save-model needs --examples")
    tables = (object_finding.OBJECT_TABLE, object_finding.COUNT_TABLE)
    if options.save_model and options.save_model.name in tables:
        refuse(f"{options.save_model.name} is the name of a table; give --save-model another")
    if "grown" in options.export and spec.growth.grow == "none":
        refuse("--export grown needs --grow cells or --grow rings")


def _check_folders(options: argparse.Namespace) -> None:
    """Before any work, which could otherwise fail once for each image."""
    for flag, folder in (("--examples", options.examples), ("--masks", options.masks)):
        if folder and not folder.is_dir():
            problem = "is a file" if folder.exists() else "does not exist"
            raise InputError("missing", f"{folder} {problem}. {flag} takes a folder.")
    for place in (options.output, *options.output.parents):
        if os.path.isfile(place):
            raise InputError("unwritable", f"{place} is a file. -o takes a folder.")


def _tell(reporter: Reporter, notices: list[Notice]) -> None:
    """Those on the run as a whole, which belong to no input's record."""
    for notice in notices:
        reporter.say(f"{notice.level}: {notice.text}")


def _on_idle_flags(options: argparse.Namespace) -> list[Notice]:
    notices = []
    if "features" in options and not (options.examples or options.model):
        text = "--features says what examples are learned from, so without any it has no effect."
        notices.append(Notice("warning", "idle-flag", text))
    for name, setting in FindingSettings.declared().items():
        if options.masks and name in options and name != "flat":
            text = f"The masks give the objects, so {setting.flag} has no effect."
            notices.append(Notice("warning", "idle-flag", text))
        elif options.boxes and name in options and name != "channel":
            text = f"The boxes give the objects, so {setting.flag} has no effect."
            notices.append(Notice("warning", "idle-flag", text))
    return notices


def _images(options: argparse.Namespace, reporter: Reporter) -> list[Micrograph]:
    """Each image once. A folder without any is reported."""
    found: dict[str, Micrograph] = {}
    any_exists = any(map(os.path.exists, options.inputs))
    for given in options.inputs:
        try:
            if not any_exists:  # a slip of the hand must not empty an earlier run's tables
                first_bytes(given)
            for image in micrographs_in(given, options.recursive, options.masks):
                found.setdefault(os.path.abspath(image.path), image)
        except InputError as error:
            reporter.refuse("image", given, error)
    distinct = set(once_each(image.path for image in found.values()))
    found = {key: image for key, image in found.items() if image.path in distinct}
    # A pattern such as *.png also names the masks. One that is named alone is meant.
    images = [image for image in found.values() if not is_result(image.path)]
    if images and len(images) < len(found):
        announce_passed_over([image.path for image in found.values() if is_result(image.path)])
    return images or list(found.values())


def _is_export(path: Path) -> bool:
    """By its name, so that this command could write over it."""
    return any(path.name.casefold().endswith(export.suffix) for export in EXPORTS.values())


def _examples(options: argparse.Namespace) -> Pairing:
    """Without what an earlier run wrote among them, or a rerun would learn its own mistakes."""
    pairing = pair_masks(options.examples, recursive=options.recursive)
    output = options.output.resolve()
    results = [
        mask
        for _, mask in pairing.pairs
        if _is_export(mask) and mask.resolve().is_relative_to(output)
    ]
    if len(results) in (0, len(pairing.pairs)):
        return pairing
    text = f"Not learned from, being earlier results: {listed([mask.name for mask in results])}."
    return Pairing(
        pairs=[(image, mask) for image, mask in pairing.pairs if mask not in results],
        notices=[*pairing.notices, Notice("info", "earlier-results", text)],
    )


def _train(
    pairing: Pairing, spec: ObjectsSpec, saved: Path, folder: Path, reporter: Reporter
) -> None:
    """The model is saved, so that the batch's workers can load it."""
    reporter.expect(1)
    with reporter.record("examples", folder) as record:
        EXTRACTORS[spec.learning.features].require()
        trained = Evaluator()(
            objects.model_from(
                [],
                [pairing],
                spec.learning,
                spec.reading,
                measuring=spec.measuring,
                flat=spec.finding.flat,
            )
        )
        write_model(saved, trained)
        _describe(trained, saved, record)
    if "model" not in record.fields:
        reporter.finish()
        raise Reported


def _describe(trained: Trained, saved: Path, record: Record) -> None:
    model = trained.model
    held_out = model.held_out_
    record.notices += trained.notices
    record.fields |= {
        "images": list(trained.examples),
        "features": model.features,
        "diameter": round(model.diameter_, 1),
        "held_out": held_out and held_out._asdict(),
        "model": str(saved),
    }
    learned = counted(len(trained.examples), "image")
    lines = [f"{record.fields['examples']}: learned from {learned} -> {saved}"]
    if held_out:
        lines.append(
            f"  F1 on {counted(held_out.objects, 'held-out object')}: {held_out.f1:.2f} "
            f"({held_out.f1_untrained:.2f} without the examples)"
        )
    else:
        lines.append("  The examples are too few to hold some out, so there is no score.")
    record.text = "\n".join(lines)


def _check_model(options: argparse.Namespace) -> None:
    model = Evaluator()(objects.load_model.node(source=Source(options.model))).model
    if not options.scheduler:
        EXTRACTORS[model.features].require()


def run(options: argparse.Namespace) -> int:
    batches.make_paths_absolute_for_cluster(options)
    spec, pages = _spec(options)
    _refuse_wrong_call(options, spec.shared)
    _check_folders(options)
    reporter = Reporter(options.json, inputs=0)
    with reporter.watcher(""):
        images = _images(options, reporter)
    if not images:
        return reporter.finish()
    names = (object_finding.OBJECT_TABLE, object_finding.COUNT_TABLE)
    tables = [options.output / name for name in names]
    boxes = None
    if options.boxes:
        with reporter.required("boxes", options.boxes[0]):
            refuse_inputs(tables, options.boxes)
            boxes, on_files = boxes_for([image.path for image in images], options.boxes)
        _tell(reporter, on_files)
    reporter.expect(len(images))
    items, notices = items_for(images, spec, masks=options.masks, boxes=boxes)
    if options.masks and all(
        path.is_dir() and not is_image_folder(path) for path in options.inputs
    ):
        notices += masks_without_image(items, options.masks)
    _tell(reporter, notices + _on_idle_flags(options))

    model = options.model
    kinds = batches.export_kinds(EXPORTS, options.export)
    read = [*(image.path for image in images), *options.boxes]
    read += filter(None, [options.settings, options.model])
    check_outputs = functools.partial(
        batches.check_outputs,
        folder=options.output,
        items=items,
        suffixes=[EXPORTS[kind].suffix for kind in kinds],
    )
    check_outputs(tables, inputs=read)
    if options.examples:
        model = options.save_model or options.output / MODEL_NAME
        with reporter.required("examples", options.examples):
            pairing = _examples(options)
            read += [path for pair in pairing.pairs for path in pair]
            check_outputs([model, *tables], inputs=read)
        _train(pairing, spec.shared, saved=model, folder=options.examples, reporter=reporter)
    elif model:
        with reporter.required("model", model):
            _check_model(options)

    read += [mask for item in items for mask in item.files]
    folders = {(options.output / item.stem).parent for item in items}
    task = object_finding.ObjectsTask(
        spec=spec.shared,
        folder=options.output,
        kinds=kinds,
        model=model,
        all_pages=pages is not _Pages.ONE,
        files_by_page=pages is _Pages.EACH_IN_ITS_FILES,
        protected=inputs_at_risk(read, *folders),
    )
    batch = Batch(task, items, output=options.output, skip_done=options.skip_done)
    write_tables = functools.partial(object_finding.write_tables, batch, options.output)
    batches.run_batch(batch, options, reporter, write_tables)
    return reporter.finish()
