"""The detector in use: loading one, its thresholds, and applying it to a folder."""

import functools
import shutil
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QWidget

from kernelscope.core.folders import made_folder
from kernelscope.core.notices import Notice, listed
from kernelscope.workflows.locate import load_detector
from kernelscope.workflows.locate_exports import EXPORTS
from kernelscope.workflows.steps import Evaluator, Source
from kernelscope_app.state import locate_output
from kernelscope_app.state.document import NO_ITEM, Item, Kind
from kernelscope_app.state.operations import locate
from kernelscope_app.state.sections import LOCATE
from kernelscope_app.ui.shell.export_dialog import BatchDialog
from kernelscope_app.ui.shell.services import Services


class Detecting:
    def __init__(self, services: Services) -> None:
        self._session = services.session
        self._document = services.session.document
        self._dialogs = services.dialogs
        self._slider_drag = object()

    def browse(self) -> None:
        self._dialogs.open_file("Load Detector", "*.npz", self.load)

    def load(self, path: Path) -> None:
        """From a copy, so that a later export under the same name changes nothing here."""

        def check_and_copy(get: Evaluator) -> Path:
            get(load_detector.node(source=Source(path)))
            return shutil.copyfile(path, made_folder() / path.name)

        def use(copy: Path) -> None:
            self._document.change(NO_ITEM, LOCATE, {"detector": copy}, "Load Detector")
            if not self._document.items_of(Kind.IMAGE):
                text = f"Now drop images to search with {path.name}."
                self._session.post(Notice("info", "detector-waiting", text))

        self._session.in_background(path.name, check_and_copy, use)

    def begin_slider_drag(self) -> None:
        self._slider_drag = object()

    def set_threshold(self, name: str, threshold: float, dragging: bool) -> None:
        """Of that class; but a detector of one class has only the common threshold."""
        by_class = dict(self._document.get(NO_ITEM, LOCATE).spec.search.thresholds)
        values: dict[str, Any] = {"thresholds": by_class}
        detector = locate.shown_detector(self._session)
        if detector and len(detector.classes) == 1:
            by_class.pop(detector.label, None)
            values["threshold"] = threshold
        else:
            by_class[name] = threshold
        gesture = self._slider_drag if dragging else None
        self._document.change(NO_ITEM, LOCATE, values, "Change Threshold", gesture)

    def apply_to_folder(self, parent: QWidget, shown: Item) -> None:
        detector = locate.shown_detector(self._session)
        assert detector
        BatchDialog(
            parent,
            self._dialogs,
            offered={kind: each for kind, each in EXPORTS.items() if each.needs == "detections"},
            about=f"Finds {listed(detector.classes)} in every plane of a folder's images.",
            near=shown.path.parent,
            then=functools.partial(locate_output.apply_to_folder, self._session, shown),
        ).open()
