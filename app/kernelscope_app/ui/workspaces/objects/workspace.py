"""The Objects workspace: find, correct and measure every object, in every open image."""

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelscope.batch.tiled.choice import STREAMED_ENDINGS
from kernelscope.core.notices import Notice, counted
from kernelscope.core.settings import Settings
from kernelscope.io.paths import output_stems
from kernelscope.workflows.exports import Export
from kernelscope.workflows.objects import COMMAND, BatchSpec, ObjectsSpec
from kernelscope.workflows.objects_exports import EXPORTS, MODEL_NAME
from kernelscope.workflows.steps import Node
from kernelscope_app.state.batch_job import BatchChoice
from kernelscope_app.state.document import NO_ITEM, Derivation, Item, Kind, Sections
from kernelscope_app.state.operations import objects, pictures, tables
from kernelscope_app.state.operations.objects import ObjectsWork
from kernelscope_app.state.operations.objects.classes import classes_node
from kernelscope_app.state.results import Request
from kernelscope_app.state.sections import OBJECTS
from kernelscope_app.state.store import Status
from kernelscope_app.ui.shell.export_dialog import BatchDialog, ExportDialog
from kernelscope_app.ui.shell.features_field import FeaturesField
from kernelscope_app.ui.shell.folder_tables import described_as_last_time
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.shell.workspace import BATCH, EXPORT, RUN, Command, FileStatus, Workspace
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.widgets.actions import Action
from kernelscope_app.ui.widgets.basic import column, panel
from kernelscope_app.ui.workspaces.objects import wording
from kernelscope_app.ui.workspaces.objects.correcting import Correcting
from kernelscope_app.ui.workspaces.objects.models import TRAINING, Models
from kernelscope_resources import SAMPLES

if TYPE_CHECKING:
    from kernelscope_app.ui.workspaces.objects.views import Views

# The keys of its requests.
_OPENING = "read the headers of images"
_PICTURING = "read the shown plane"
_FINDING = "find objects in shown image"
_MEASURING = "measure shown image"
_OTHERS = "find objects in other images"
_CLASSES = "classes of objects"

_OF_ONE_IMAGE = ("page", "axes", "channels", "corrections", "checked", "corrected_images")


class ObjectsWorkspace(Workspace):
    id = "Objects"
    title = "Objects"
    kinds = (Kind.IMAGE,)
    settings_name = COMMAND
    uses_masks = True

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._features = FeaturesField(services, self.id, ObjectsSpec)
        self._correcting = Correcting(services)
        self._models = Models(services, bring_to_front=lambda: services.switch_to(self.id))
        self._side = column()
        self.side_panel = panel(self._side)

    @cached_property
    def _views(self) -> "Views":
        """Built when first shown, so that the window starts quickly."""
        from kernelscope_app.ui.workspaces.objects.views import Views

        views = Views(self.services, self._features, self._correcting, self._models)
        side = views.side_panel
        self.setLayout(column(views.canvas))
        self._side.addWidget(side)
        side.edited.connect(self.edit)
        add = self.offered.add
        add(Action(RUN, "Find", self._run_again))
        add(Action("train", "Train", self._models.train, self._can_train), side.train_button)
        add(Action(EXPORT, "Export", self._export_images), side.export_button)
        add(Action("sort", "Sort", self._sort_into_kinds), side.sort_button)
        add(Action(BATCH, "Apply", self._apply_to_folder))
        self.offered.add_to_menu(side.model_button.menu(), self._models.model_actions())
        self.offered.add_to_menu(side.examples_button.menu(), self._models.example_actions())
        correcting = self._correcting
        more = [
            Action(
                "delete",
                "Delete the Selected Objects",
                correcting.delete_selected,
                enabled=lambda: len(correcting.selection) > 0,
            ),
            Action(
                "join",
                "Join the Selected Objects",
                correcting.join_selected,
                enabled=lambda: len(correcting.selection) > 1,
            ),
            Action(
                "split",
                "Split the Selected Objects Above This Plane",
                correcting.split_selected,
                enabled=lambda: len(correcting.selection) > 0 and self._work.is_volume,
            ),
            Action(
                "clear",
                "Clear This Image's Corrections",
                correcting.clear,
                enabled=lambda: bool(self._work.corrections.corrections),
            ),
        ]
        self.offered.add_to_menu(views.canvas.tools.more.menu(), more)
        return views

    def _work_on(self, item: Item) -> ObjectsWork:
        return objects.work_on(self.session, item, objects.model_in_use(self.session))

    @property
    def _work(self) -> ObjectsWork:
        return self._work_on(self.item)

    def _can_train(self) -> bool:
        return objects.teaching(self.session).has_examples

    def spec(self) -> BatchSpec:
        return BatchSpec(shared=objects.section_of(self.session).spec)

    def settings_to_keep(self, loaded: Settings) -> Iterable[str]:
        return _OF_ONE_IMAGE

    def edit(self, values: Mapping[str, Any], label: str) -> None:
        self.document.change(NO_ITEM, OBJECTS, values, label)

    def command(self) -> Command:
        from kernelscope_app.state.operations.objects import output as objects_output

        shown = self._work
        work = [each for each in objects.all_work(self.session) if each.is_read_like(shown)]
        output = objects_output.output_of(self.session, work)
        return functools.partial(objects_output.command, output)

    def monitored_key(self) -> Hashable:
        return TRAINING

    def viewer(self) -> ImageViewer | None:
        canvas = self._views.canvas
        return None if canvas.shows_overview else canvas.viewer

    def first_sections(self, item: Item) -> Sections:
        is_first = not self.document.items_of(Kind.IMAGE)
        if is_first and (remembered := self._features.remembered):
            return {(NO_ITEM, OBJECTS.id): objects.section_of(self.session).with_values(remembered)}
        return {}

    def opened(self, items: Sequence[Item], whole_folders: bool) -> None:
        if [item.path for item in items] == [SAMPLES["Nuclei"]]:
            self.services.switch_to(self.id)

    def take(self, kind: str, paths: Sequence[Path], in_front: bool) -> bool:
        if kind == "objects":
            self._models.load(paths[0])
        elif kind == "masks":
            self._models.offer_masks(paths)
        return kind in ("objects", "masks")

    def requests(self, front: Workspace) -> Iterable[Request]:
        """The shown image's objects, then their measurements, and then the other images."""
        work = self._work if front is self and self.usable else None
        is_held = work is not None and work.header is not None and not work.is_too_large
        self._correcting.follow(work if is_held else None)
        if work is None:
            table = tables.of_all_images(self.session, Derivation.OBJECTS)
            if table and Kind.TABLE in front.kinds:
                yield self._request_headers()
                if tables.is_read(self.session, table):
                    yield from self._request_others()  # for their counts in the list of files
            return
        if pictures.is_too_large(self.session, work.item) is None:  # the viewer opens it first
            return
        title = self.item.path.name
        header = objects.header_node(self.session, work.item)
        is_unreadable = self.store.failure(header) is not None
        nodes = (header, work.picture) if is_held or is_unreadable else (header,)
        yield Request(key=_PICTURING, title=title, nodes=nodes, shown=True, listed=False)
        detection = work.plan.detection if is_held and not work.problem else None
        wanted: list[Node | None] = [objects.model_node(self.session), detection]
        # The search of a volume takes long, and lets each plane that is turned to go ahead.
        gives_way = work.is_volume and not self.store.is_current(work.picture)
        yield Request(
            key=_FINDING,
            title=title,
            nodes=tuple(filter(None, wanted)),
            shown=not gives_way,
            follows_header=True,
        )
        yield self._request_headers()
        is_found = self._correcting.draft and self.store.is_current(work.plan.detection)
        if is_found and not self._correcting.is_busy:
            objects.free_stale_labels(self.store, work)
            yield Request(
                key=_MEASURING, title=title, nodes=(work.shown,), shown=True, listed=False
            )
        yield from self._request_others()
        if classes := classes_node(self.session):
            yield Request(key=_CLASSES, title="Classes", nodes=(classes,), shown=True, listed=False)

    def _request_headers(self) -> Request:
        images = self.document.items_of(Kind.IMAGE)
        nodes = tuple(objects.header_node(self.session, image) for image in images)
        return Request(key=_OPENING, title="Images", nodes=nodes, stage="Opening", listed=False)

    def _request_others(self) -> Iterable[Request]:
        shown = self.document.current
        every = objects.all_work(self.session)
        if not all(each.header or objects.failure_of(self.store, each) for each in every):
            return
        others = [each for each in every if each.item is not shown and not each.is_too_large]
        if others and self._models.training_status is not Status.RUNNING:
            yield Request(
                key=_OTHERS,
                title=counted(len(others), "other image"),
                nodes=tuple(each.picture if each.problem else each.shown for each in others),
                follows_header=True,
                stage="Finding objects",
            )

    def refresh(self) -> None:
        work = self._work
        self._views.show(work, was_stopped=self._was_stopped())
        for node in (objects.teaching(self.session).model, work.plan.detection):
            self._features.note(self.store.failure(node))

    def _was_stopped(self) -> bool:
        return self.store.was_stopped(_FINDING, _OTHERS)

    def standing_notices(self) -> list[Notice]:
        """A model that is out of date is told in the side panel: a notice would move the image."""
        work = self._work
        failure = objects.failure_of(self.store, work)
        notices = [failure] if failure else []
        if self._models.training_status in (Status.FAILED, Status.STOPPED):
            notices += self.notices_on(objects.teaching(self.session).model, button="Train")
        elif self._was_stopped():
            text = "Stopped before all objects were found. Ctrl+R goes on."
            notices.append(Notice("warning", "stopped", text))
        notices += wording.notices_on(work)
        picture = self.store.latest(work.picture)
        detection = None if failure else self.store.latest(work.plan.detection)
        measured = self._correcting.measured
        results = (picture and picture.image, detection, measured)
        for result in (self._models.in_use, *results):
            notices += result.notices if result else ()
        if measured and any(notice.code == wording.NO_SPACING for notice in notices):
            notices = [notice for notice in notices if notice.code != wording.NO_SPACING]
            notices.append(wording.on_missing_spacing(measured))
        return notices

    def file_status(self, item: Item) -> FileStatus:
        work = self._work_on(item)
        thumbnail = self.store.summary(work.picture)
        if objects.failure_of(self.store, work):
            lacking = "No mask" if objects.section_of(self.session).masks else "No boxes"
            text = lacking if work.problem else "Failed"
            is_unread = self.store.failure(work.header_node) or self.store.failure(work.picture)
            return FileStatus("Cannot be read" if is_unread else text, failed=True)
        if work.is_too_large:
            return FileStatus("Counted on export")
        tally = objects.tally_of(self.store, work)
        if tally is None:
            return FileStatus("Stopped" if self._was_stopped() else "Waiting…", thumbnail=thumbnail)
        text = wording.count_of(tally.count, self._models.finds_nuclei)
        if work.corrections.corrections:
            text += ", corrected" if objects.edits_of(work.corrections) else ", checked"
        if part := wording.part_of_file(work):
            text += f" ({part})"
        return FileStatus(text, thumbnail=tally.thumbnail if thumbnail is None else thumbnail)

    def _run_again(self) -> None:
        if not self._was_stopped():
            self.store.outdate(self.item.path)
        self.session.forget_plans(objects.MASK_LOOKUP)
        if table := tables.of_all_images(self.session, Derivation.OBJECTS):
            tables.read_again(self.session, table)
        self.store.retry(_FINDING, _OTHERS)
        self.services.refresh()

    def _sort_into_kinds(self) -> None:
        described = described_as_last_time(self.services.dialogs)
        tables.open_of_all_images(self.session, Derivation.OBJECTS, described)
        self.services.switch_to("Embed")

    def _possible_exports(self) -> dict[str, Export]:
        work = self._work
        return {
            kind: export
            for kind, export in EXPORTS.items()
            if export.is_possible(work.plan)
            and (not work.is_too_large or export.suffix.endswith(STREAMED_ENDINGS))
        }

    def _export_images(self) -> None:
        from kernelscope.batch.object_finding import COUNT_TABLE, OBJECT_TABLE
        from kernelscope_app.state.operations.objects import output as objects_output

        shown = self.item
        images = self.document.items_of(Kind.IMAGE)
        stems = output_stems([item.path for item in images])
        stems.insert(0, stems.pop(images.index(shown)))
        always = [OBJECT_TABLE, COUNT_TABLE]
        if objects.model_in_use(self.session):
            always.append(MODEL_NAME)

        def write(folder: Path, kinds: list[str], count: int) -> None:
            work = objects.all_work(self.session) if count > 1 else [self._work_on(shown)]
            output = objects_output.output_of(self.session, work)
            objects_output.export(self.session, output, folder, kinds)

        ExportDialog(
            self,
            self.services.dialogs,
            offered=self._possible_exports(),
            stems=stems,
            then=write,
            tables=always,
        ).open()

    def _apply_to_folder(self) -> None:
        from kernelscope_app.state.operations.objects import output as objects_output

        def start(choice: BatchChoice) -> None:
            output = objects_output.output_of(self.session, objects.all_work(self.session))
            objects_output.apply_to_folder(self.session, output, choice)

        BatchDialog(
            self,
            self.services.dialogs,
            offered=self._possible_exports(),
            about="Finds and measures the objects in every plane and frame of a folder's images, "
            "with these settings and your corrections. It writes a table of all objects and one "
            "of the counts.",
            near=self.item.path.parent,
            then=start,
        ).open()
