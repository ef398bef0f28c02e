"""The Locate workspace: ties the boxes, the detector, the view and the settings together."""

import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from kernelscope.core.notices import Notice, counted
from kernelscope.io.settings_file import write_settings
from kernelscope.localisation.settings import DEFAULT_THRESHOLD, FEATURES, TrainSettings
from kernelscope.workflows.command_line import Folder
from kernelscope.workflows.locate import read_train_settings, train_settings
from kernelscope_app.state.document import NO_FILE, OpenFile
from kernelscope_app.state.jobs import State
from kernelscope_app.ui.shell.export_dialog import BatchDialog
from kernelscope_app.ui.shell.features_field import FeaturesField
from kernelscope_app.ui.shell.workspace import FileStatus, Services, Workspace
from kernelscope_app.ui.viewer.image_view import ImageView
from kernelscope_app.ui.widgets.basic import add_action, column
from kernelscope_app.ui.workspaces.locate import exports, keeping
from kernelscope_app.ui.workspaces.locate.annotating import Annotating
from kernelscope_app.ui.workspaces.locate.canvas import Canvas
from kernelscope_app.ui.workspaces.locate.runs import TRAINING, LocateRuns
from kernelscope_app.ui.workspaces.locate.side_panel import SidePanel

_HINT = (
    "Drag to draw a box; click one to select it; Delete removes it. Ctrl+drag pans. "
    "Keys: Enter adds, Space selects, arrows move, Shift+arrows resize."
)


class LocateWorkspace(Workspace):
    title = "Locate"
    kinds = ("image",)
    side_panel: SidePanel

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.runs = LocateRuns(services.document, services.jobs, self._on_run)
        self.features = FeaturesField(services, self.title, FEATURES)
        self.features.model_ready.connect(self.runs.retry)
        self._first = self.features.remembered
        self.boxes, self.side_panel = Annotating(self, self.runs), SidePanel(self.features)
        self._drag = object()
        panel = self.side_panel
        self.export_button = panel.export_button
        panel.edited.connect(self._edit)
        panel.train_button.clicked.connect(self.run)
        panel.load_button.clicked.connect(
            lambda: self._browse("Load Detector", "*.npz", "detector")
        )
        panel.empty.clicked.connect(lambda on: self.boxes.set_boxes((), "Mark Image", on))
        panel.test.clicked.connect(lambda on: self.boxes.set_test(self.boxes.is_current, on))
        panel.threshold.sliderPressed.connect(lambda: setattr(self, "_drag", object()))
        panel.threshold.valueChanged.connect(self._set_threshold)
        self.more = {
            text: add_action(panel.boxes_button.menu(), text, action)
            for text, action in {
                "Import Boxes…": lambda: self._browse(
                    "Import Boxes", "*.xml *.json *.txt", "boxes"
                ),
                "Take the Found Boxes as Drawn": lambda: self.boxes.accept_found(
                    self.values["threshold"]
                ),
                "Keep Every Fourth Image for Testing": self.boxes.hold_out,
                "Keep This Folder for Testing": lambda: self.boxes.set_test(
                    self.boxes.is_nearby, True
                ),
                "Train on This Folder": lambda: self.boxes.set_test(self.boxes.is_nearby, False),
            }.items()
        }
        self.exports = self.offer_exports(exports.TITLES, self._export)

    @cached_property
    def canvas(self) -> Canvas:
        self.setLayout(column(canvas := Canvas(self.boxes.tool)))
        canvas.layers_changed.connect(self._on_run)
        canvas.view.hovered.connect(lambda at: self.services.show_status(_HINT if at else ""))
        add_action(canvas.view, "Delete the Selected Box", self.boxes.tool.delete_selected)
        add_action(
            canvas.view, "Give the Selected Box This Class", self.boxes.tool.relabel_selected
        )
        return canvas

    @property
    def values(self) -> dict[str, Any]:
        stored = dict(self.services.document.settings(NO_FILE, self.title))
        values = asdict(TrainSettings()) | {"threshold": DEFAULT_THRESHOLD} | self._first | stored
        detector = self.runs.detector
        fallback = [detector.label] if detector and self.runs.source else self.boxes.classes
        return values | {"label": values.get("label") or next(iter(fallback), "object")}

    def _fingerprint(self) -> str:
        boxes = [(key, each.boxes) for key, each in self.boxes.examples(test=False).items()]
        inputs = boxes, self.values["label"], train_settings(self.values)
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    def refresh(self) -> None:
        self.runs.sync()
        self.boxes.sync()
        self._show()

    def _on_run(self) -> None:
        self.revision = self.runs.trainings
        for run in (self.runs.training, self.runs.current):
            self.features.note(run.error if run else None)
        self._show()
        self.changed.emit()

    def _show(self) -> None:
        if not self.shown or (entry := self.runs.current) is None:
            return
        panel, values, marks = self.side_panel, self.values, self.boxes.marks[entry.file.id]
        self.runs.catch_up(
            "Uncertainty" in self.canvas.chosen, tests := self.boxes.examples(test=True)
        )
        if entry.loaded:
            image, self.boxes.tool.label = entry.loaded.image, values["label"]
            self.boxes.tool.show(entry.file, (image.width, image.height), marks.boxes)
        self.canvas.show_entry(entry, values["threshold"], self.runs.detector is not None)
        self.canvas.show_evaluation(self.runs.evaluation, values["threshold"])
        for each in (self.features.form, panel.advanced):
            each.show_values(values)
        panel.show_classes(self.boxes.classes, values["label"])
        panel.show_marks(marks, entry.loaded is not None)
        training = self.boxes.examples(test=False).values()
        boxes = sum(box.label == values["label"] for each in training for box in each.boxes)
        panel.counts.setText(
            f"Training: {counted(boxes, 'box')} in {counted(len(training), 'image')}.\n"
            f"Testing: {counted(len(tests), 'image')}."
        )
        panel.show_detector(self._about_detector(), values["threshold"])
        self.more["Take the Found Boxes as Drawn"].setEnabled(bool(entry.finding and entry.loaded))
        self.export_button.setEnabled(self.can_export())
        for name, action in self.exports.items():
            action.setEnabled(self._exportable(name))

    def _about_detector(self) -> str:
        if (detector := self.runs.detector) is None:
            return ""
        source = f" From {self.runs.source}." * bool(self.runs.source)
        auc = detector.facts.get("held_out_auc")
        return (
            f"Finds '{detector.label}' by {len(detector.weights):,} points "
            f"({FEATURES.options[detector.features]}).{source} Width {detector.width:.3g}, "
            f"noise {detector.noise:g}" + (f"; held-out AUC {auc:.2f}." if auc else ".")
        )

    def _edit(self, values: dict[str, Any], title: str, gesture: object = None) -> None:
        self.services.document.change(NO_FILE, self.title, values, title, gesture)

    def _set_threshold(self, percent: int) -> None:
        gesture = self._drag if self.side_panel.threshold.isSliderDown() else None
        self._edit({"threshold": percent / 100}, "Change Threshold", gesture)

    def _browse(self, title: str, patterns: str, kind: str) -> None:
        take = functools.partial(self.take, kind)
        self.services.dialogs.open_files(title, patterns, take, many=kind == "boxes")

    def take(self, kind: str, paths: Sequence[Path]) -> bool:
        if kind == "detector" or (kind == "metric" and self.shown):  # to be refused by name
            self.runs.load(paths[0])
            if not self.runs.entries:
                text = f"Now drop images to search with {paths[0].name}."
                self.services.notices.post(Notice("info", "detector-waiting", text))
        elif kind == "boxes":
            self.boxes.import_boxes(
                [entry.file for entry in self.runs.entries.values()], paths, True
            )
        else:
            return False
        self.wanted.emit()
        return True

    def opened(self, files: Sequence[OpenFile], whole_folders: bool) -> None:
        self.boxes.opened(files, whole_folders)

    def job_key(self) -> object:
        return TRAINING

    def run(self) -> None:
        examples, values = list(self.boxes.examples(test=False).values()), self.values
        current = self.runs.trained_on == self._fingerprint()
        if self.runs.detector and (not examples or (current and self.runs.interrupted)):
            self.runs.retry()
            self._on_run()
        else:
            if self._first:  # so that a project keeps it
                self._edit({"features": values["features"]}, "Change Features")
            self.runs.train(examples, values["label"], train_settings(values), self._fingerprint())

    def standing_notices(self) -> list[Notice]:
        runs, entry = self.runs, self.runs.current
        notices = (
            [entry.error]
            if entry and entry.error and not self.services.is_missing(entry.file)
            else []
        )
        if runs.training and runs.training.error:
            return [*notices, runs.training.error]
        if entry is None or runs.busy:
            return notices
        if runs.training and runs.training.state is State.STOPPED:
            notices.append(Notice("warning", "stopped", "Training was stopped. Press Train."))
        elif runs.trained_on and runs.trained_on != self._fingerprint():
            text = "The boxes or settings have changed since training. Press Train again."
            notices.append(Notice("warning", "out-of-date", text))
        elif runs.interrupted:
            text = "Stopped before all images were searched. Ctrl+R goes on."
            notices.append(Notice("warning", "stopped", text))
        elif not runs.detector and not self.boxes.classes:
            text = "Drag a box around each object in a few images, then press Train."
            notices.append(Notice("info", "invitation", text))
        return [*notices, *runs.notices, *(entry.finding.notices if entry.finding else ())]

    def file_status(self, file: OpenFile) -> FileStatus | None:
        if (entry := self.runs.entries.get(file.id)) is None:
            return None
        marks = self.boxes.marks[file.id]
        text = counted(len(marks.boxes), "box") if marks.boxes else "No object"
        if entry.finding:
            stored = self.services.document.settings(NO_FILE, self.title)
            found = (entry.finding.scores >= stored.get("threshold", DEFAULT_THRESHOLD)).sum()
            text = f"{found} found" + f" of {len(marks.boxes)}" * marks.annotated
        elif not marks.annotated:
            text = "Not annotated"
        text = "Test: " * marks.test + text
        return FileStatus(
            "Cannot be read" if entry.error else text, bool(entry.error), entry.thumbnail
        )

    def image_view(self) -> ImageView:
        return self.canvas.view

    def _exportable(self, name: str) -> bool:
        if name == "boxes.json":
            return any(marks.annotated for marks in self.boxes.marks.values())
        return (self.runs.evaluation if name == "roc.csv" else self.runs.detector) is not None

    def can_export(self) -> bool:
        return any(map(self._exportable, exports.TITLES))

    def _export(self, name: str) -> None:
        paths = {key: entry.file.path for key, entry in self.runs.entries.items()}
        examples = {paths[key]: each for key, each in self.boxes.examples(test=None).items()}
        write = exports.writer(name, self.runs, examples, self.values["threshold"])
        self.save_in_background(name, write)

    def can_batch(self) -> bool:
        return self.runs.detector is not None

    def batch(self) -> None:
        if not ((detector := self.runs.detector) and (entry := self.runs.current)):
            return

        def start(source: Path, output: Path, kinds: list[str], skip: bool) -> None:
            common = detector, self.values["threshold"], self.services.notices.post
            self.services.jobs.submit(exports.folder_job(*common, source, output, kinds, skip))

        about, near = (
            f"Finds '{detector.label}' in every image of a folder.",
            entry.file.path.parent,
        )
        BatchDialog(self, self.services.dialogs, exports.BATCH_KINDS, about, near, start).open()

    def command(self) -> Callable[[Folder], list[object]]:
        paths = {key: entry.file.path for key, entry in self.runs.entries.items()}
        training = {paths[key]: each for key, each in self.boxes.examples(test=False).items()}
        return functools.partial(
            exports.command, self.runs.detector, [*paths.values()], training, self.values
        )

    def results(self) -> dict[str, Callable[[], bytes]]:
        return keeping.results(self.runs)

    def restore(self, results: Mapping[str, bytes]) -> None:
        keeping.restore(self.runs, results)

    def write_settings(self, path: Path) -> None:
        write_settings(path, "train", self.values)

    def load_settings(self, path: Path) -> None:
        self._edit(read_train_settings(path), "Load Settings")
