"""Locate outside the window: as a batch over a folder, and as a command."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.core.notices import InputError
from kernelscope.core.settings import Settings
from kernelscope.localisation.settings import SearchSettings
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.images import ImageReading
from kernelscope.workflows.locate import COMMAND, LocatePlan, Trained
from kernelscope.workflows.locate_exports import EXPORTS
from kernelscope.workflows.segment_exports import images_in
from kernelscope.workflows.steps import Evaluator, Input
from kernelscope_app.state.batch_job import BatchChoice, start_batch
from kernelscope_app.state.document import Item
from kernelscope_app.state.operations.locate import Training, detector_in_use, training
from kernelscope_app.state.session import Session

if TYPE_CHECKING:
    from kernelscope.batch.running import Batch
    from kernelscope.batch.task import Task


class _Searching(Settings):
    search: SearchSettings = SearchSettings()
    reading: ImageReading = ImageReading()


def apply_to_folder(session: Session, shown: Item, choice: BatchChoice) -> None:
    """On every plane, in the channels and axes of the shown image."""
    plan = LocatePlan(detector=detector_in_use(session))
    boxes = training(session)

    def prepare(_paths: list[Path], get: Evaluator) -> Task:
        from kernelscope.batch.locating import LocateTask

        saved = choice.output / "detector.npz"
        EXPORTS["detector"].run(saved, plan, get)
        return LocateTask(
            detector=saved,
            search=boxes.section.spec.search,
            reading=replace(boxes.readings[shown], page=1),
            all_pages=True,
        )

    def write_tables(batch: Batch, get: Evaluator) -> None:
        from kernelscope.batch.locating import write_found

        outputs = {kind: choice.output / EXPORTS[kind].suffix for kind in choice.kinds}
        write_found(batch, get(plan.detector).detector.classes, outputs)

    start_batch(session, choice, prepare, write_tables)


def command(
    boxes: Training, shown: Item, detector: Input[Trained] | None, get: Evaluator, folder: Folder
) -> list[object]:
    """With a detector, the command that applies it; before that, the one that trains it."""
    if detector is None:
        return _training_command(boxes, get, folder)
    # A command has one page and one choice of channels, so it takes the images that share them.
    reading = boxes.readings[shown]
    images = [item.path for item in boxes.files if boxes.readings[item] == reading]
    home = images[0].parent
    saved = folder() / "detector.npz"
    EXPORTS["detector"].run(saved, LocatePlan(detector=detector), get)
    inputs = [home] if set(images_in(home)) == set(images) else images
    settings = flags(COMMAND, _Searching(boxes.section.spec.search, reading), folder)
    return ["locate", saved, *inputs, "-o", home / "detections.csv", *settings]


def _training_command(boxes: Training, get: Evaluator, folder: Folder) -> list[object]:
    readings = {lesson.reading for _, lesson in boxes.lessons} or {ImageReading()}
    if len(readings) > 1:
        text = (
            "The boxes are on different pages or channels, which one command cannot say. "
            "Train here, and then copy the command that searches."
        )
        raise InputError("readings-differ", text)
    home = next(iter(boxes.files)).path.parent
    box_file = folder() / "boxes.json"
    EXPORTS["boxes"].run(box_file, LocatePlan(annotations=boxes.lessons), get)
    folders = list(dict.fromkeys(path.parent for path, _ in boxes.lessons)) or [home]
    settings = flags(COMMAND, replace(boxes.spec, reading=readings.pop()), folder)
    return [COMMAND, *folders, "--boxes", box_file, "-o", home / "detector.npz", *settings]
