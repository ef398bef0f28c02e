"""What the Locate workspace can write. No Qt."""

from collections.abc import Callable, Mapping
from pathlib import Path

import kernelscope as ks
from kernelscope.localisation.boxes import Example
from kernelscope.notices import InputError, Notice
from kernelscope_app.workspaces.locate.runs import LocateRuns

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
        from kernelscope.files import box_export, detector_file, writing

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
