"""What the Locate workspace can write. No Qt."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kernelscope as ks
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.boxes import Example
from kernelscope.io.exports.segmentation_kinds import ExportKind
from kernelscope.io.paths import images_in
from kernelscope.localisation.settings import TrainSettings
from kernelscope.workflows.command_line import Folder, flags
from kernelscope_app.state.batch_job import batch_job
from kernelscope_app.state.jobs import Job
from kernelscope_app.ui.workspaces.locate.runs import LocateRuns

if TYPE_CHECKING:
    from kernelscope.localisation.detector import Detector

BATCH_KINDS = {
    "csv": ExportKind("detections.csv", "Table of objects (CSV)", "A row for each box."),
    "coco": ExportKind("detections.json", "COCO JSON", "For other tools."),
}
TITLES = {
    "detector.npz": "Detector (.npz)…",
    "detections.csv": "Found in all open images (CSV)…",
    "detections.json": "Found in all open images (COCO JSON)…",
    "boxes.json": "Drawn boxes (COCO JSON)…",
    "roc.csv": "ROC curve (CSV)…",
}


def writer(
    name: str, runs: LocateRuns, examples: Mapping[Path, Example], threshold: float
) -> Callable[[Path], list[Notice]]:
    """Writes what there is now, first searching any image that has not been."""
    detector, evaluation = runs.detector, runs.evaluation
    findings = {entry.file.path: entry.finding for entry in runs.entries.values()}

    def write(path: Path) -> list[Notice]:
        from kernelscope.io import writing
        from kernelscope.io.exports import boxes as box_export
        from kernelscope.io.models import detector as detector_file

        problems = []
        if name == "boxes.json":
            box_export.write_boxes(path, examples)
        elif name == "roc.csv" and evaluation:
            writing.write_csv(path, evaluation.ROC_COLUMNS, evaluation.roc.tolist())
        elif name == "detector.npz" and detector:
            detector_file.save_detector(detector, path)
        elif detector:
            found = []
            for image, known in findings.items():
                try:
                    finding = known or detector.locate(ks.read_image(image))
                    found.append(
                        box_export.Detections(image, finding.size, finding.objects(threshold))
                    )
                except InputError as error:
                    problems.append(error.notice)
            box_export.write_detections(path, detector.label, found)
        return problems

    return write


def folder_job(
    detector: "Detector",
    threshold: float,
    post: Callable[[Notice], None],
    source: Path,
    output: Path,
    kinds: list[str],
    skip: bool,
) -> Job:
    def prepare(_paths: list[Path]) -> Any:
        from kernelscope.batch.tasks import LocateTask
        from kernelscope.io.models.detector import save_detector

        save_detector(detector, saved := output / "detector.npz")
        return LocateTask(saved, threshold)

    def write(batch: Any) -> None:
        for kind in kinds:
            batch.write_detections(output / BATCH_KINDS[kind].suffix, detector.label)

    return batch_job(source, output, skip, prepare, write, post)


def command(
    detector: "Detector | None",
    images: list[Path],
    training: Mapping[Path, Example],
    values: Mapping[str, Any],
    folder: Folder,
) -> list[object]:
    """With a detector, the command that applies it; before that, the one that trains it."""
    from kernelscope.io.exports import boxes as box_export
    from kernelscope.io.models import detector as detector_file

    home = images[0].parent
    if detector:
        detector_file.save_detector(detector, saved := folder() / "detector.npz")
        inputs = [home] if set(images_in(home)) == set(images) else images
        threshold = f"--threshold={values['threshold']}"
        return ["locate", saved, *inputs, "-o", home / "detections.csv", threshold]
    box_export.write_boxes(boxes := folder() / "boxes.json", training)
    own = {name: value for name, value in values.items() if name != "threshold"}
    settings, homes = (
        flags("train", own, asdict(TrainSettings()), folder),
        {p.parent: 0 for p in training},
    )
    return ["train", *(homes or [home]), "--boxes", boxes, "-o", home / "detector.npz", *settings]
