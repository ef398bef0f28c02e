"""The Locate workspace: box a few objects, train, and see what is found in every image."""

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kernelscope.core.notices import Notice
from kernelscope.workflows.images import ImageReading
from kernelscope.workflows.locate import COMMAND, LocateSpec, Tally
from kernelscope.workflows.locate_exports import EXPORTS
from kernelscope_app.state import locate_output
from kernelscope_app.state.box_review import fully_boxed
from kernelscope_app.state.document import NO_ITEM, Derivation, Item, Kind, Sections
from kernelscope_app.state.operations import locate, tables
from kernelscope_app.state.operations.box_outlines import outline_boxes
from kernelscope_app.state.operations.locate import Training
from kernelscope_app.state.operations.pictures import is_too_large
from kernelscope_app.state.operations.reading import change_reading, reading_of
from kernelscope_app.state.results import Request
from kernelscope_app.state.sections import LOCATE, READING
from kernelscope_app.state.store import Status
from kernelscope_app.ui.shell.features_field import FeaturesField
from kernelscope_app.ui.shell.folder_tables import described_as_last_time
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.shell.workspace import BATCH, RUN, Command, FileStatus, Workspace
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.widgets.actions import Action
from kernelscope_app.ui.widgets.basic import column
from kernelscope_app.ui.workspaces.focus import zoom_to_focus
from kernelscope_app.ui.workspaces.locate import wording
from kernelscope_app.ui.workspaces.locate.annotating import Annotating
from kernelscope_app.ui.workspaces.locate.canvas import Canvas, Shown
from kernelscope_app.ui.workspaces.locate.class_table import KEYS, ClassRow
from kernelscope_app.ui.workspaces.locate.classes import Classes
from kernelscope_app.ui.workspaces.locate.detecting import Detecting
from kernelscope_app.ui.workspaces.locate.review_bar import on_key
from kernelscope_app.ui.workspaces.locate.reviewing import Reviewing
from kernelscope_app.ui.workspaces.locate.right_click import RightClick
from kernelscope_app.ui.workspaces.locate.searching import Searching
from kernelscope_app.ui.workspaces.locate.side_panel import SidePanel
from kernelscope_app.ui.workspaces.locate.wording import HINT

_TRAINING = "train detector"  # the key of that request


class LocateWorkspace(Workspace):
    id = "Locate"
    title = "Locate"
    kinds = (Kind.IMAGE,)
    settings_name = COMMAND
    side_panel: SidePanel

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._features = FeaturesField(services, self.id, LocateSpec)
        self._classes = Classes(self.session)
        self._boxes = Annotating(self.session, lambda: services.switch_to(self.id))
        self._tallies: Mapping[Item, Tally] = {}  # as of the last refresh
        self._detecting = Detecting(services)
        self._searching = Searching(self.session)
        self.side_panel = SidePanel(self._features)
        self._connect_panel()
        self._offer_actions()

    def _connect_panel(self) -> None:
        panel = self.side_panel
        panel.edited.connect(self.edit)
        panel.source.edited.connect(
            lambda values, title: change_reading(self.session, self.item, values, title)
        )
        panel.classes.chosen.connect(self._choose_class)
        panel.classes.renamed.connect(self._classes.rename)
        panel.classes.ticked.connect(self._boxes.set_fully_boxed)
        panel.empty.clicked.connect(self._boxes.set_empty)
        panel.test.clicked.connect(lambda on: self._boxes.set_test([self.item], test=on))
        panel.threshold.sliderPressed.connect(self._detecting.begin_slider_drag)
        panel.threshold.valueChanged.connect(self._set_threshold)
        for place in range(KEYS):
            on_key(panel, str(place + 1), functools.partial(self._on_class_key, place))
        on_key(panel, "Ctrl+T", self._train_or_go_on)

    def _offer_actions(self) -> None:
        panel = self.side_panel
        boxes = self._boxes
        add = self.offered.add
        add(Action(RUN, "Train", self._train_or_go_on), panel.train_button)
        add(Action("load", "Load", self._detecting.browse), panel.load_button)
        add(Action(BATCH, "Apply", self._apply_to_folder, self._has_detector))
        add(Action("sort", "Sort", self._sort, self._has_boxes), panel.sort_button)
        add(Action("outline", "Outline", self._outline, self._has_boxes), panel.outline_button)
        add(Action("add class", "Add Class", self._add_class), panel.add_button)
        classes = self._classes
        more = [
            Action("import", "Import Boxes…", self._browse_for_boxes),
            Action(
                "unreject", "Forget This Image's Rejections", boxes.unreject, boxes.has_rejected
            ),
            None,
            Action("rename class", "Rename the Class", panel.classes.rename_chosen),
            Action("remove class", "Remove the Unused Class", classes.remove, classes.can_remove),
            None,
            Action("hold out", "Keep Every Fourth Image for Testing", boxes.hold_out),
            Action("test", "Keep This Folder for Testing", lambda: boxes.set_folder_test(True)),
            Action("train on", "Train on This Folder", lambda: boxes.set_folder_test(False)),
            None,
            Action("channels", "Use These Channels in All Images", boxes.share_channels),
        ]
        self.offered.add_to_menu(panel.boxes_button.menu(), more)
        self.offer_exports(panel.export_button, EXPORTS, lambda: locate.export_plan(self.session))

    @cached_property
    def _canvas(self) -> Canvas:
        """Built when first shown, so that the window starts quickly."""
        canvas = Canvas(self.session)
        self.setLayout(column(canvas))
        canvas.layers_changed.connect(self.services.refresh)
        canvas.viewer.hovered.connect(lambda at: self.services.show_status(HINT if at else ""))
        RightClick(canvas.viewer)
        tool = self._boxes.tool
        on_boxes = [
            Action("delete box", "Delete the Selected Box", tool.delete_selected),
            Action("relabel box", "Give the Selected Box This Class", tool.relabel_selected),
        ]
        self.offered.add_to_menu(canvas.viewer, on_boxes)
        return canvas

    @cached_property
    def _reviewing(self) -> Reviewing:
        canvas = self._canvas
        return Reviewing(self.session, self._boxes.tool, canvas.viewer, canvas.review_bar)

    @property
    def _training(self) -> Training:
        return locate.training(self.session)

    def _has_detector(self) -> bool:
        return locate.shown_detector(self.session) is not None

    def _has_boxes(self) -> bool:
        return self._has_detector() or bool(self._training.classes)

    def spec(self) -> LocateSpec:
        train = replace(self._training.spec, reading=reading_of(self.session, self.item))
        return replace(self._training.section.spec, train=train)

    def edit(self, values: Mapping[str, Any], label: str) -> None:
        """A settings file's page and channels, if it chooses any, hold for all open images."""
        own = {name: values[name] for name in values if name not in ImageReading.declared()}
        reading = ImageReading(**{name: values[name] for name in values.keys() - own.keys()})
        self.document.change(NO_ITEM, LOCATE, own, label)
        for_all = {item.id: reading.changed_values() for item in self._training.files}
        self.document.change_many(READING, for_all, label)

    def command(self) -> Command:
        detector = locate.detector_in_use(self.session)
        return functools.partial(locate_output.command, self._training, self.item, detector)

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
        if front is not self or not self.usable:
            return ()
        return self._searching.requests(self.item, self._canvas.shows(Shown.UNCERTAINTY))

    def refresh(self) -> None:
        search = self._searching.of(self.item)
        training = self._training
        settings = training.section.spec.search
        detector = locate.shown_detector(self.session)
        picture = self.store.latest(search.picture)
        finding = self.store.current(search.finding) if detector else None
        self._tallies = locate.tallies(self.session)
        counts = {item: tally.counts(settings) for item, tally in self._tallies.items()}

        canvas = self._canvas
        tool = self._boxes.tool
        tool.label = self._classes.chosen
        tool.colours = self._classes.colours
        is_editable = picture is not None
        if picture:
            self._boxes.show(picture.image, finding, offer=canvas.shows(Shown.FOUND))
        canvas.viewer.tool = tool if is_editable else None
        canvas.stack.show_item(self.item)
        canvas.show_image(
            picture,
            finding=finding,
            uncertainty=self.store.current(search.uncertainty),
            sentence=wording.totals(list(counts.values()), images=len(training.files)),
            has_detector=detector is not None,
            focus=self.session.pointing.focus_in(self.item.id),
        )
        if picture:
            zoom_to_focus(canvas.viewer, picture.image, self.session.pointing, self.item.id)
        canvas.show_evaluation(self.store.current(locate.evaluation(self.session)), settings)
        self._reviewing.refresh(is_searched=finding is not None and canvas.shows(Shown.FOUND))

        panel = self.side_panel
        panel.show_training(training, self._classes.names)
        panel.show_image(picture.image if picture else None, training.readings[self.item])
        is_test = training.files[self.item].test
        panel.show_marks(training.shown_marks(self.item), is_test=is_test, editable=is_editable)
        panel.classes.show_classes(self._class_rows(counts.get(self.item, {})), tool.label)
        panel.show_detector(detector, training, chosen_class=tool.label)
        for node in (training.trained, search.finding):
            self._features.note(self.store.failure(node))

    def _class_rows(self, found: Mapping[str, int]) -> list[ClassRow]:
        marks = self._training.shown_marks(self.item)
        drawn = wording.drawn_counts(marks)
        colours = self._classes.colours
        full = fully_boxed(marks, list(colours) if marks.holds_nothing else self._training.sought)
        return [
            ClassRow(name, colour, drawn[name], found.get(name), is_full=name in full)
            for name, colour in colours.items()
        ]

    def standing_notices(self) -> list[Notice]:
        of_detector = self.notices_on(self._training.in_use, button="Train")
        return self._searching.notices(self.item, of_detector)

    def file_status(self, item: Item) -> FileStatus:
        search = self._searching.of(item)
        thumbnail = self.store.summary(search.picture)
        if self._searching.failure(item):
            return FileStatus("Cannot be read", failed=True, thumbnail=thumbnail)
        if is_too_large(self.session, item):
            return FileStatus("Too large to search")
        marks = self._training.shown_marks(item)
        tally = self._tallies.get(item)
        found = tally.counts(self._training.section.spec.search) if tally else None
        full = fully_boxed(marks, list(found or ()))
        text = wording.file_state(self._training.files[item], marks, found, full)
        return FileStatus(text, thumbnail=thumbnail)

    def _train_or_go_on(self) -> None:
        has_examples = bool(self._training.lessons)
        is_fresh = self.store.status(self._training.trained) is Status.FRESH
        only_search = not has_examples or (is_fresh and self._searching.was_stopped())
        self._searching.retry()
        if self._has_detector() and only_search:
            self.services.refresh()
            return
        if self._training.section.detector:
            self.edit({"detector": None}, "Train")
        sought = self._training.sought
        title = f"Train '{sought[0]}'" if len(sought) == 1 else "Train all classes"
        self.start(_TRAINING, title, self._training.trained)

    def _choose_class(self, name: str) -> None:
        self._classes.choose(name)
        self.services.refresh()

    def _on_class_key(self, place: int) -> None:
        if place < len(names := self._classes.names):
            self._choose_class(names[place])
            self._reviewing.act(self._boxes.tool.relabel_selected)

    def _add_class(self) -> None:
        self._classes.add()
        self.side_panel.classes.rename_chosen()

    def _set_threshold(self, percent: int) -> None:
        dragging = self.side_panel.threshold.isSliderDown()
        self._detecting.set_threshold(self._classes.chosen, percent / 100, dragging=dragging)

    def _outline(self) -> None:
        outline_boxes(self.session)
        self.services.switch_to("Objects")

    def _sort(self) -> None:
        described = described_as_last_time(self.services.dialogs)
        tables.open_of_all_images(self.session, Derivation.BOXES, described)
        self.services.switch_to("Embed")

    def _browse_for_boxes(self) -> None:
        self.services.dialogs.open_files(
            "Import Boxes", "*.xml *.json *.txt *.csv", self._import_boxes
        )

    def _import_boxes(self, paths: Sequence[Path]) -> None:
        self._boxes.import_boxes(self.document.items_of(Kind.IMAGE), sources=paths, whole=True)

    def take(self, kind: str, paths: Sequence[Path], in_front: bool) -> bool:
        if kind == "detector" or (kind == "metric" and in_front):  # a metric is refused by name
            self._detecting.load(paths[0])
        elif kind == "boxes":
            self._import_boxes(paths)
        else:
            return False
        self.services.switch_to(self.id)
        return True

    def _apply_to_folder(self) -> None:
        self._detecting.apply_to_folder(self, self.item)
