"""The Segment workspace: regions, painted classes and their objects, for every open image."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelscope.core.notices import Notice, counted
from kernelscope.core.settings import Settings
from kernelscope.io.paths import output_stems
from kernelscope.workflows.segment import COMMAND, SegmentSpec
from kernelscope.workflows.segment_exports import page_stem
from kernelscope_app.state.batch_job import BatchChoice
from kernelscope_app.state.document import Derivation, Item, Kind, Sections
from kernelscope_app.state.operations import segment, segment_output, segment_pools, tables
from kernelscope_app.state.operations.pictures import is_too_large, viewed_layout
from kernelscope_app.state.operations.reading import other_pages
from kernelscope_app.state.operations.segment import SegmentState, SegmentWork
from kernelscope_app.state.results import Request
from kernelscope_app.state.sections import SEGMENT
from kernelscope_app.state.store import Status
from kernelscope_app.ui.shell.export_dialog import BatchDialog, ExportDialog
from kernelscope_app.ui.shell.features_field import FeaturesField
from kernelscope_app.ui.shell.folder_tables import described_as_last_time
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.shell.workspace import BATCH, EXPORT, RUN, Command, FileStatus, Workspace
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.widgets.actions import Action
from kernelscope_app.ui.widgets.basic import column
from kernelscope_app.ui.workspaces.focus import zoom_to_focus
from kernelscope_app.ui.workspaces.segment.brush import ToolBar
from kernelscope_app.ui.workspaces.segment.canvas import Canvas, describe_pixel
from kernelscope_app.ui.workspaces.segment.painting import Painting, styles_of
from kernelscope_app.ui.workspaces.segment.side_panel import SidePanel
from kernelscope_app.ui.workspaces.segment.view_choice import Mode, ToolKind

_PHOTOS = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
_COMPARISON = "comparison"  # in the keys of its requests
_WORKSPACE_FOR = {Derivation.EXAMPLES: "Learn", Derivation.PARTS: "Embed"}


class SegmentWorkspace(Workspace):
    id = "Segment"
    title = "Segment"
    kinds = (Kind.IMAGE,)
    settings_name = COMMAND
    side_panel: SidePanel

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._features = FeaturesField(services, self.id, SegmentSpec)
        self._canvas = Canvas(self.session)
        self._tools = ToolBar()
        self.side_panel = panel = SidePanel(self._features)
        self._painting = Painting(self.session, self._state, self._tools, panel.classes)
        self._slider_drag = object()
        self.setLayout(column(self._tools, (self._canvas, 1), spacing=0))
        self._canvas.viewer.hovered.connect(lambda at: self._describe_pixel(at, compared=False))
        self._canvas.second_viewer.hovered.connect(
            lambda at: self._describe_pixel(at, compared=True)
        )
        for signal in (self._tools.changed, panel.classes.chosen_changed, panel.view_changed):
            signal.connect(services.refresh)
        for button in self._tools.buttons:  # so that the keys act on the image
            button.clicked.connect(lambda: self._canvas.viewer.setFocus())
        panel.edited.connect(self.edit)
        panel.regions_chosen.connect(self._set_regions)
        panel.slider.sliderPressed.connect(self._begin_slider_drag)
        self._offer_actions()

    def _offer_actions(self) -> None:
        panel = self.side_panel
        self.offered.add(Action(RUN, "Segment", self._run_again), panel.run_button)
        self.offered.add(
            Action(EXPORT, "Export", self._export_images, self._is_sound), panel.export_button
        )
        self.offered.add(Action(BATCH, "Apply", self._apply_to_folder, self._can_apply))
        to_learn = functools.partial(self._send, Derivation.EXAMPLES)
        to_embed = functools.partial(self._send, Derivation.PARTS)
        more = [
            Action("load strokes", "Load Strokes…", self._browse_for_strokes, self._is_read),
            Action(
                "load classes", "Apply Saved Classes…", self._browse_for_classes, self._is_shown
            ),
            Action("clear", "Clear Strokes, Classes and Merges", self._painting.clear),
            Action(
                "clear page",
                "Clear Only This Plane's Strokes and Merges",
                self._painting.clear_page,
                self._is_marked_plane,
            ),
            Action(
                "share classes",
                "Apply These Classes to All Open Images",
                self._share_classes,
                self._has_classes,
            ),
            Action("unshare", "Stop Sharing Classes with This Image", self._unshare, self._shares),
            Action("to learn", "Inspect the Metric in Learn", to_learn, self._has_classes),
            Action("to embed", "Send the Regions to Embed", to_embed, self._is_read),
            Action("sort", "Sort the Regions into Kinds", self._sort, self._is_read),
        ]
        self.offered.add_to_menu(self._tools.more.menu(), more)

    def _state(self) -> SegmentState:
        work = segment.work_on(self.session, self.item)
        return SegmentState(self.store, work, with_matte=self._shows_cut_out)

    @property
    def _shows_cut_out(self) -> bool:
        return self.side_panel.view_choice.mode is Mode.CUT_OUT

    def _compared_state(self) -> SegmentState | None:
        work = segment.comparison_on(self.session, self.item)
        return SegmentState(self.store, work, with_matte=self._shows_cut_out) if work else None

    def _is_read(self) -> bool:
        return self._state().picture is not None

    def _is_sound(self) -> bool:
        state = self._state()
        return state.picture is not None and state.error is None

    def _is_too_large(self) -> bool:
        return bool(is_too_large(self.session, self.item))

    def _is_shown(self) -> bool:
        return self._is_read() or self._is_too_large()

    def _can_apply(self) -> bool:
        return self._state().work.pool is not None if self._is_too_large() else self._is_sound()

    def _has_classes(self) -> bool:
        return self._state().classes is not None

    def _is_marked_plane(self) -> bool:
        state = self._state()
        is_stack = state.picture is not None and state.picture.image.pages > 1
        return is_stack and bool(state.work.section.strokes or state.spec.cut.joins)

    def _shares(self) -> bool:
        section = self._state().work.section
        return bool(section.classes or section.pool)

    def spec(self) -> SegmentSpec:
        return self._state().spec.with_values({"joins": ()})

    def settings_to_keep(self, loaded: Settings) -> Iterable[str]:
        """Merges belong to their image, and so do its classes unless the file has some."""
        return ["joins"] if loaded.values()["styles"] else ["joins", "styles"]

    def edit(self, values: Mapping[str, Any], label: str, gesture: object = None) -> None:
        if self.usable:
            segment_pools.change(self.document, self.item, values, label, gesture)

    def command(self) -> Command:
        work = self._state().work
        return functools.partial(segment_output.command, work, is_too_large=self._is_too_large())

    def viewer(self) -> ImageViewer:
        return self._canvas.viewer

    def first_sections(self, item: Item) -> Sections:
        remembered = self._features.remembered
        return (
            {(item.id, SEGMENT.id): SEGMENT.default.with_values(remembered)} if remembered else {}
        )

    def _request(self, work: SegmentWork, name: str) -> Request:
        item = work.item
        shown = item is self.document.current
        shows_regions = work.section.compare or (shown and self._tools.tool.picks_regions)
        nodes = work.nodes_with_regions if shows_regions else work.nodes
        if shown and work.matte and self._shows_cut_out:
            nodes = (*nodes, work.matte)
        return Request(
            key=(name, item.id),
            title=item.path.name,
            nodes=nodes,
            shown=shown,
            follows_header=True,
            on_error=functools.partial(self._on_error, item),
        )

    def requests(self, front: Workspace) -> Iterable[Request]:
        """Every open image is segmented unasked, except while another workspace works on them."""
        are_rows = any(item.is_of_all_images for item in self.document.items)
        if front is not self and (Kind.IMAGE in front.kinds or are_rows):
            return
        for item in self.document.items_of(Kind.IMAGE):
            # A photo does not wait for its header. It has no pyramid, so one that is too large
            # is refused before it is decoded.
            too_large = is_too_large(self.session, item)
            if too_large or (too_large is None and item.path.suffix.lower() not in _PHOTOS):
                continue
            yield self._request(segment.work_on(self.session, item), self.id)
            if comparison := segment.comparison_on(self.session, item):
                yield self._request(comparison, _COMPARISON)

    def _on_error(self, item: Item, error: Notice) -> None:
        self._features.note(error)
        self.post_if_not_shown(item, error)

    def refresh(self) -> None:
        state = self._state()
        tool = self._tools.tool
        objects = state.class_counts.objects if state.class_counts else None
        self.side_panel.show_state(state, tool)
        self.side_panel.classes.show_classes(styles_of(state), state.work.section, objects)
        self.side_panel.classes.show_pool(state.work.pool)
        self._canvas.viewer.tool = self._painting.tool_for(state)
        pointing = self.session.pointing
        choice = self.side_panel.view_choice
        focus = pointing.focus_in(self.item.id)
        self._canvas.stack.show_item(self.item)
        self._canvas.show_states(state, self._compared_state(), choice, tool, focus)
        if state.picture:
            zoom_to_focus(self._canvas.viewer, state.picture.image, pointing, self.item.id)

    def standing_notices(self) -> list[Notice]:
        state = self._state()
        if self._is_too_large():
            return [_too_large(has_classes=state.work.pool is not None)]
        compared = self._compared_state()
        notices = [each.error for each in (state, compared) if each and each.error]
        if state.status is Status.STOPPED:
            is_shown = state.regions or state.classes
            what = "What is shown is out of date" if is_shown else "There are no regions yet"
            notices.append(Notice("warning", "stopped", f"Stopped. {what}; press Segment to run."))
        if state.advice:
            notices.append(state.advice)
        elif self._tools.tool in (ToolKind.BRUSH, ToolKind.FILL) and not state.work.classes:
            text = "Paint a stroke on the object, then choose Background and paint around it."
            notices.append(Notice("info", "paint-more", text))
        if others := other_pages(self.session, self.item, state.work.section.painted_pages):
            text = f"Strokes on other planes teach the classes too: {others}."
            notices.append(Notice("info", "strokes-on-other-page", text))
        return [*notices, *state.notices]

    def file_status(self, item: Item) -> FileStatus:
        if is_too_large(self.session, item):
            return FileStatus("Too large to hold")
        state = SegmentState(self.store, segment.work_on(self.session, item))
        thumbnail = self.store.summary(state.work.picture)
        text = _status_text(state, is_read=thumbnail is not None)
        return FileStatus(text, failed=state.error is not None, thumbnail=thumbnail)

    def _begin_slider_drag(self) -> None:
        self._slider_drag = object()

    def _set_regions(self, regions: int | None) -> None:
        gesture = self._slider_drag if self.side_panel.slider.isSliderDown() else None
        self.edit({"regions": regions}, "Change Regions", gesture)

    def _describe_pixel(self, position: tuple[int, int] | None, compared: bool) -> None:
        text = ""
        if position and self.usable:
            state = self._compared_state() if compared else self._state()
            text = describe_pixel(state, *position) if state else ""
        self.services.show_status(text)

    def _run_again(self) -> None:
        self.store.outdate(self.item.path)
        self.store.retry((self.id, self.item.id), (_COMPARISON, self.item.id))
        self.services.refresh()

    def _browse_for_strokes(self) -> None:
        load = self._painting.load_strokes
        self.services.dialogs.open_file("Load Strokes", "*.png *.tif *.tiff", load)

    def _browse_for_classes(self) -> None:
        self.services.dialogs.open_file("Apply Classes", "*.npz", self._apply_saved_classes)

    def _apply_saved_classes(self, path: Path) -> None:
        """To the shown image, and to all that have no strokes of their own."""
        chosen = [
            item.id
            for item in self.document.items_of(Kind.IMAGE)
            if item is self.document.current
            or not self.document.get(item.id, SEGMENT).painted_pages
        ]
        self._painting.apply_classes(path, chosen)

    def take(self, kind: str, paths: Sequence[Path], in_front: bool) -> bool:
        # A metric that has no table to go to is refused by name.
        stray_metric = kind == "metric" and in_front and not self.document.items_of(Kind.TABLE)
        if kind != "classes" and not stray_metric:
            return False
        self._apply_saved_classes(paths[0])
        self.services.switch_to(self.id)
        return True

    def _share_classes(self) -> None:
        segment_pools.share_classes(self.document, self.item)

    def _unshare(self) -> None:
        self.edit({"classes": None, "pool": None}, "Stop Sharing Classes")

    def _send(self, derivation: Derivation) -> None:
        tables.open_made_of(self.session, self.item, derivation)
        self.services.present(_WORKSPACE_FOR[derivation])

    def _sort(self) -> None:
        tables.open_regions(self.session, self.item, described_as_last_time(self.services.dialogs))
        self.services.switch_to("Embed")

    def _export_images(self) -> None:
        images = self.document.items_of(Kind.IMAGE)
        named = []
        for item, stem in zip(images, output_stems([item.path for item in images]), strict=True):
            if is_too_large(self.session, item):
                continue
            work = segment.work_on(self.session, item)
            page = work.section.spec.reading.page
            named.append((work, stem if page == 1 else page_stem(stem, page)))
        named.sort(key=lambda pair: pair[0].item != self.item)  # the shown one first

        def write(folder: Path, kinds: list[str], count: int) -> None:
            overlay = self.side_panel.overlay
            segment_output.start_export(
                self.session, named[:count], folder=folder, kinds=kinds, overlay=overlay
            )

        layout = viewed_layout(self.session, self.item)
        of_stack = "Of a stack, this writes the shown plane. Run > Apply to a Folder takes all."
        dialog = ExportDialog(
            self,
            self.services.dialogs,
            offered=segment_output.possible_exports(self._state()),
            stems=[stem for _, stem in named],
            then=write,
            about=of_stack if layout and layout.pages > 1 else "",
        )
        if self._shows_cut_out and "matte" in dialog.kinds:
            dialog.kinds["matte"].setChecked(True)
        dialog.open()

    def _apply_to_folder(self) -> None:
        state = self._state()

        too_large = self._is_too_large()

        def start(choice: BatchChoice) -> None:
            overlay = self.side_panel.overlay
            segment_output.apply_to_folder(
                self.session, state.work, choice, overlay, is_too_large=too_large
            )

        if too_large:
            offered = segment_output.exports_of_tiles(state.work)
        else:
            offered = segment_output.possible_exports(state, for_batch=True)
        what = "painted classes" if state.classes or too_large else "settings"
        name = self.item.path.name
        BatchDialog(
            self,
            self.services.dialogs,
            offered=offered,
            about=f"Applies the {what} of {name} to every plane and frame, with one table of all.",
            near=self.item.path.parent,
            then=start,
        ).open()


def _too_large(has_classes: bool) -> Notice:
    text = "This image is too large to hold, so it cannot be painted or split into regions here. "
    if has_classes:
        text += "Apply to a Folder classifies it tile by tile, if the classes are of pixels."
    else:
        text += (
            "Paint pixel classes on a smaller image and drop the saved classes here; "
            "Apply to a Folder then classifies it tile by tile."
        )
    return Notice("info", "too-large-to-hold", text)


def _status_text(state: SegmentState, is_read: bool) -> str:
    if state.error and state.error.code == "other-features":
        return "Does not fit the classes"
    if state.error:
        return "Failed" if is_read else "Cannot be read"
    if state.status is Status.STOPPED:
        return "Out of date" if state.region_count or state.class_counts else "Stopped"
    if state.status is not Status.FRESH:
        return "Segmenting…" if state.running and is_read else "Waiting…"
    if counts := state.class_counts:
        if counts.objects is not None:
            return counted(counts.objects, "object")
        return counted(counts.classes, "class")
    if state.region_count is None:
        return "Needs more strokes" if state.work.classes else "Waiting…"
    if state.spec.cut.joins and (result := state.automatic):
        return counted(int(result.lookup(result.regions).max()), "region")
    return counted(state.region_count, "region")
