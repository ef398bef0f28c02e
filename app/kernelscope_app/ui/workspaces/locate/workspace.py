"""The Locate workspace: box a few objects, train, and see what is found in every image."""

import functools
import shutil
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelscope.core.folders import made_folder
from kernelscope.core.notices import Notice, counted
from kernelscope.features.extractors import EXTRACTORS
from kernelscope.workflows.locate import COMMAND, EXPORTS, LocateSpec, load_detector
from kernelscope.workflows.steps import Evaluator, Node, Source
from kernelscope_app.state.document import NO_ITEM, Derivation, Item, Kind, Sections
from kernelscope_app.state.operations import locate, tables
from kernelscope_app.state.operations.locate import SearchWork, Training
from kernelscope_app.state.results import Request
from kernelscope_app.state.sections import LOCATE
from kernelscope_app.state.store import Status
from kernelscope_app.ui.shell.export_dialog import BatchDialog
from kernelscope_app.ui.shell.features_field import FeaturesField
from kernelscope_app.ui.shell.folder_tables import described_as_last_time
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.shell.workspace import BATCH, RUN, Command, FileStatus, Workspace
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.widgets.actions import Action
from kernelscope_app.ui.widgets.basic import column
from kernelscope_app.ui.workspaces.focus import zoom_to_focus
from kernelscope_app.ui.workspaces.locate.annotating import Annotating
from kernelscope_app.ui.workspaces.locate.canvas import Canvas, Shown
from kernelscope_app.ui.workspaces.locate.side_panel import SidePanel

if TYPE_CHECKING:
    from kernelscope.localisation.detector import Detector

_HINT = (
    "Drag to draw a box; click one to select it; Delete removes it. Ctrl+drag pans. "
    "Keys: Enter adds, Space selects, arrows move, Shift+arrows resize."
)
# The keys of its requests.
_TRAINING = "train detector"
_SHOWN = "search shown image"
_ALL = "search all images"


class LocateWorkspace(Workspace):
    id = "Locate"
    title = "Locate"
    kinds = (Kind.IMAGE,)
    settings_name = COMMAND
    side_panel: SidePanel

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._features = FeaturesField(services, self.id, LocateSpec)
        self._boxes = boxes = Annotating(self.session, lambda: services.switch_to(self.id))
        self._slider_drag = object()
        self.side_panel = panel = SidePanel(self._features)
        panel.edited.connect(self.edit)
        panel.empty.clicked.connect(lambda on: boxes.set_boxes((), "Mark Image", empty=on))
        panel.test.clicked.connect(lambda on: boxes.set_test([self.item], test=on))
        panel.threshold.sliderPressed.connect(self._begin_slider_drag)
        panel.threshold.valueChanged.connect(self._set_threshold)
        self.offered.add(Action(RUN, "Train", self._train_or_go_on), panel.train_button)
        self.offered.add(Action("load", "Load", self._browse_for_detector), panel.load_button)
        self.offered.add(Action(BATCH, "Apply", self._apply_to_folder, self._has_detector))
        self.offered.add(Action("sort", "Sort", self._sort, self._has_detector), panel.sort_button)
        more = [
            Action("import", "Import Boxes…", self._browse_for_boxes),
            Action("take", "Take the Found Boxes as Drawn", self._take_found, self._has_found),
            Action("hold out", "Keep Every Fourth Image for Testing", boxes.hold_out),
            Action("test", "Keep This Folder for Testing", lambda: boxes.set_folder_test(True)),
            Action("train on", "Train on This Folder", lambda: boxes.set_folder_test(False)),
        ]
        self.offered.add_to_menu(panel.boxes_button.menu(), more)
        self.offer_exports(panel.export_button, EXPORTS, lambda: locate.export_plan(self.session))

    @cached_property
    def _canvas(self) -> Canvas:
        """Built when first shown, so that the window starts quickly."""
        canvas = Canvas()
        self.setLayout(column(canvas))
        canvas.layers_changed.connect(self.services.refresh)
        canvas.viewer.hovered.connect(lambda at: self.services.show_status(_HINT if at else ""))
        tool = self._boxes.tool
        on_boxes = [
            Action("delete box", "Delete the Selected Box", tool.delete_selected),
            Action("relabel box", "Give the Selected Box This Class", tool.relabel_selected),
        ]
        self.offered.add_to_menu(canvas.viewer, on_boxes)
        return canvas

    @property
    def _training(self) -> Training:
        return locate.training(self.session)

    @property
    def _detector(self) -> "Detector | None":
        trained = self.store.latest(self._training.in_use)
        return trained.detector if trained else None

    @property
    def _threshold(self) -> float:
        return self._training.section.spec.search.threshold

    @property
    def _chosen_class(self) -> str:
        """That of a loaded detector, until the user chooses another."""
        section = self._training.section
        detector = self._detector
        if section.detector and detector and not section.spec.train.label:
            return detector.label
        return str(self._training.spec.label)

    def _search(self, item: Item) -> SearchWork:
        return locate.search_in(self.session, item, locate.detector_in_use(self.session))

    def _has_detector(self) -> bool:
        return self._detector is not None

    def _has_found(self) -> bool:
        search = self._search(self.item)
        return bool(self.store.current(search.finding) and self.store.latest(search.picture))

    def spec(self) -> LocateSpec:
        return self._training.section.spec.with_values({"label": self._chosen_class})

    def edit(self, values: Mapping[str, Any], label: str, gesture: object = None) -> None:
        self.document.change(NO_ITEM, LOCATE, values, label, gesture)

    def command(self) -> Command:
        detector = locate.detector_in_use(self.session)
        return functools.partial(locate.command, self._training, detector)

    def monitored_key(self) -> Hashable:
        return _TRAINING

    def viewer(self) -> ImageViewer:
        return self._canvas.viewer

    def first_sections(self, item: Item) -> Sections:
        is_first = not self.document.items_of(Kind.IMAGE)
        if is_first and (remembered := self._features.remembered):
            return {(NO_ITEM, LOCATE.id): self._training.section.with_values(remembered)}
        return {}

    def opened(self, items: Sequence[Item], whole_folders: bool) -> None:
        self._boxes.import_boxes_beside(items, whole_folders)

    def requests(self, front: Workspace) -> Iterable[Request]:
        """The shown image first; then the test images, their figures, and the rest."""
        if front is not self or not self.usable:
            return
        detector = locate.detector_in_use(self.session)
        search = self._search(self.item)
        shown: list[Node | None] = [search.picture, self._training.in_use, search.finding]
        if self._canvas.shows(Shown.UNCERTAINTY):
            shown.append(search.uncertainty)
        yield Request(
            key=_SHOWN,
            title=self.item.path.name,
            nodes=tuple(filter(None, shown)),
            shown=True,
            listed=detector is not None,
        )
        if self.store.status(self._training.trained) is Status.RUNNING:
            return
        marks = self._training.marks
        tests: list[Node | None] = []
        others: list[Node | None] = []
        for item in marks:
            search = locate.search_in(self.session, item, detector)
            (tests if marks[item].test else others).extend([search.picture, search.finding])
        yield Request(
            key=_ALL,
            title=f"Locate in {counted(len(marks), 'image')}",
            nodes=tuple(filter(None, [*tests, locate.evaluation(self.session), *others])),
            listed=detector is not None,
            stage="Locating" if detector else "Reading",
        )

    def refresh(self) -> None:
        search = self._search(self.item)
        marks = self._training.marks[self.item]
        picture = self.store.latest(search.picture)
        tool = self._boxes.tool
        tool.label = self._chosen_class
        if picture:
            size = (picture.image.width, picture.image.height)
            tool.show(self.item.id, size, marks.annotation.boxes)
        self._canvas.viewer.tool = tool if picture else None
        self._canvas.show_image(
            picture,
            finding=self.store.current(search.finding),
            uncertainty=self.store.current(search.uncertainty),
            threshold=self._threshold,
            has_detector=self._has_detector(),
            focus=self.session.pointing.focus_in(self.item.id),
        )
        if picture:
            zoom_to_focus(self._canvas.viewer, picture.image, self.session.pointing, self.item.id)
        evaluation = self.store.current(locate.evaluation(self.session))
        self._canvas.show_evaluation(evaluation, self._threshold)
        self.side_panel.show_training(self._training, tool.label)
        self.side_panel.show_marks(marks, loaded=picture is not None)
        self.side_panel.show_detector(self._describe_detector(), self._threshold)
        for node in (self._training.trained, search.finding):
            self._features.note(self.store.failure(node))

    def _describe_detector(self) -> str:
        if (detector := self._detector) is None:
            return ""
        features = EXTRACTORS[detector.features].title
        sentences = [f"Finds '{detector.label}' by {len(detector.weights):,} points ({features})."]
        if saved := self._training.section.detector:
            sentences.append(f"From {saved.name}.")
        fit = f"Width {detector.width:.3g}, noise {detector.noise:g}"
        auc = detector.facts.get("held_out_auc")
        sentences.append(f"{fit}; held-out AUC {auc:.2f}." if auc else f"{fit}.")
        return " ".join(sentences)

    def _search_failure(self, search: SearchWork) -> Notice | None:
        return self.store.failure(search.picture) or self.store.failure(search.finding)

    def _search_was_stopped(self) -> bool:
        return self._has_detector() and self.store.was_stopped(_ALL, _SHOWN)

    def standing_notices(self) -> list[Notice]:
        search = self._search(self.item)
        in_use = self._training.in_use
        status = self.store.status(in_use)
        failure = self._search_failure(search)
        notices = [failure] if failure else []
        if problems := self.notices_on(in_use, button="Train"):
            notices += problems
        elif self._search_was_stopped():
            text = "Stopped before all images were searched. Ctrl+R goes on."
            notices.append(Notice("warning", "stopped", text))
        elif status is Status.ABSENT and not self._training.classes:
            text = "Drag a box around each object in a few images, then press Train."
            notices.append(Notice("info", "invitation", text))
        if in_use.step.asked and status in (Status.RUNNING, Status.FAILED):
            return notices
        for result in (self.store.latest(in_use), self.store.current(search.finding)):
            notices += result.notices if result else ()
        return notices

    def file_status(self, item: Item) -> FileStatus:
        search = self._search(item)
        thumbnail = self.store.summary(search.picture)
        if self._search_failure(search):
            return FileStatus("Cannot be read", failed=True, thumbnail=thumbnail)
        marks = self._training.marks[item]
        boxes = len(marks.annotation.boxes)
        scores = self.store.summary(search.finding)
        if search.finding and scores is not None and self.store.is_current(search.finding):
            text = f"{(scores >= self._threshold).sum()} found"
            if marks.annotated:
                text += f" of {boxes}"
        elif marks.annotated:
            text = counted(boxes, "box") if boxes else "No object"
        else:
            text = "Not annotated"
        return FileStatus(f"Test: {text}" if marks.test else text, thumbnail=thumbnail)

    def _train_or_go_on(self) -> None:
        has_examples = bool(self._training.annotations(test=False))
        is_fresh = self.store.status(self._training.trained) is Status.FRESH
        only_search = not has_examples or (is_fresh and self._search_was_stopped())
        self.store.retry(_ALL, _SHOWN)
        if self._has_detector() and only_search:
            self.services.refresh()
            return
        if self._training.section.detector:
            self.edit({"detector": None, "label": self._chosen_class}, "Train")
        self.start(_TRAINING, f"Train '{self._chosen_class}'", self._training.trained)

    def _begin_slider_drag(self) -> None:
        self._slider_drag = object()

    def _set_threshold(self, percent: int) -> None:
        gesture = self._slider_drag if self.side_panel.threshold.isSliderDown() else None
        self.edit({"threshold": percent / 100}, "Change Threshold", gesture)

    def _take_found(self) -> None:
        finding = self.store.current(self._search(self.item).finding)
        if finding and (detector := self._detector):
            self._boxes.take_found(finding.objects(self._threshold), detector.label)

    def _sort(self) -> None:
        described = described_as_last_time(self.services.dialogs)
        tables.open_of_all_images(self.session, Derivation.BOXES, described)
        self.services.switch_to("Embed")

    def _browse_for_detector(self) -> None:
        self.services.dialogs.open_file("Load Detector", "*.npz", self._load_detector)

    def _browse_for_boxes(self) -> None:
        self.services.dialogs.open_files("Import Boxes", "*.xml *.json *.txt", self._import_boxes)

    def _import_boxes(self, paths: Sequence[Path]) -> None:
        self._boxes.import_boxes(self.document.items_of(Kind.IMAGE), sources=paths, whole=True)

    def _load_detector(self, path: Path) -> None:
        """From a copy, so that a later export under the same name changes nothing here."""

        def check_and_copy(get: Evaluator) -> Path:
            get(load_detector.node(source=Source(path)))
            return shutil.copyfile(path, made_folder() / path.name)

        def use(copy: Path) -> None:
            self.edit({"detector": copy}, "Load Detector")
            if not self.document.items_of(Kind.IMAGE):
                text = f"Now drop images to search with {path.name}."
                self.session.post(Notice("info", "detector-waiting", text))

        self.session.in_background(path.name, check_and_copy, use)

    def take(self, kind: str, paths: Sequence[Path], in_front: bool) -> bool:
        if kind == "detector" or (kind == "metric" and in_front):  # a metric is refused by name
            self._load_detector(paths[0])
        elif kind == "boxes":
            self._import_boxes(paths)
        else:
            return False
        self.services.switch_to(self.id)
        return True

    def _apply_to_folder(self) -> None:
        detector = self._detector
        assert detector
        BatchDialog(
            self,
            self.services.dialogs,
            offered={kind: each for kind, each in EXPORTS.items() if each.needs == "detections"},
            about=f"Finds '{detector.label}' in every image of a folder.",
            near=self.item.path.parent,
            then=functools.partial(locate.apply_to_folder, self.session),
        ).open()
