"""The tab's widgets, tied to each other and shown from the session."""

from numpy.typing import NDArray

from kernelscope.data.axes import DEPTH
from kernelscope.measurement.units import time_step_of, typed_length
from kernelscope_app.state.operations import objects
from kernelscope_app.state.operations.objects import ObjectsWork, Tally
from kernelscope_app.state.operations.objects.frames import Frames
from kernelscope_app.state.operations.pictures import Picture
from kernelscope_app.state.operations.reading import change_reading
from kernelscope_app.state.store import Status
from kernelscope_app.ui.shell.features_field import FeaturesField
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.workspaces.focus import zoom_to_focus
from kernelscope_app.ui.workspaces.objects import wording
from kernelscope_app.ui.workspaces.objects.canvas import Canvas, Scene
from kernelscope_app.ui.workspaces.objects.correcting import Correcting
from kernelscope_app.ui.workspaces.objects.models import Models
from kernelscope_app.ui.workspaces.objects.overview import Tile
from kernelscope_app.ui.workspaces.objects.sharing import Sharing
from kernelscope_app.ui.workspaces.objects.side_panel import SidePanel
from kernelscope_app.ui.workspaces.objects.suggestions import Suggestions
from kernelscope_app.ui.workspaces.objects.tools import GestureTool, ToolKind

_SUGGESTION_CONTEXT = 1.6  # times its size is in view


class Views:
    def __init__(
        self, services: Services, features: FeaturesField, correcting: Correcting, models: Models
    ) -> None:
        self._services = services
        self._session = services.session
        self._store = services.session.store
        self._correcting = correcting
        self._models = models
        self._sharing = Sharing(services.session, correcting)
        self._work: ObjectsWork | None = None
        self._frames = Frames(services.session, on_change=services.refresh)
        self._picture: Picture | None = None
        self._pointer: tuple[int, int] | None = None
        self._told = ""  # the latest of Correcting's messages that was shown
        self._suggestions = Suggestions()
        self.canvas = canvas = Canvas(services.session)
        self.side_panel = side = SidePanel(features)
        self._tool = GestureTool(correcting.perform, correcting.delete_selected, pan=canvas.pan)
        canvas.viewer.hovered.connect(self._on_hover)
        canvas.view_changed.connect(services.refresh)
        canvas.image_opened.connect(self._open)
        canvas.tools.changed.connect(self._on_tool)
        canvas.measures.selected.connect(self._on_rows)
        canvas.measures.activated.connect(lambda label: self._reveal([label], close_up=True))
        canvas.time.changed.connect(services.refresh)
        canvas.time.pressed.connect(self._measure_or_stop)
        canvas.time.plot.frame_chosen.connect(lambda time: self._turn_to(time=time))
        side.refused.connect(self._session.post)
        side.is_right.clicked.connect(correcting.check_whole_image)
        side.suggest_button.clicked.connect(self._suggest_next)

    # Showing

    def show(self, work: ObjectsWork, was_stopped: bool) -> None:
        before, self._work = self._work, work
        if before is None or (before.item, before.reading) != (work.item, work.reading):
            self.canvas.leave_overview()
            self._tool.cancel()
        if before is None or before.place != work.place:
            self._suggestions.current = None
        if self._session.pointing.wants_zoom(work.item.id):
            self.canvas.leave_overview()
        self._take_picture(work, before)
        self._sharing.follow(work.places)
        self.canvas.legend.show_classes(self._sharing.classes, work.places)
        every = objects.all_work(self._session)
        tallies = [objects.tally_of(self._store, each) for each in every]
        self._show_heading(work, tallies, was_stopped)
        self._show_side_panel(work)
        if self.canvas.shows_overview:
            tiles = [self._tile(each, tally) for each, tally in zip(every, tallies, strict=True)]
            self.canvas.show_tiles(tiles, current=work.item.id)
        else:
            self._show_image(work)

    def _take_picture(self, work: ObjectsWork, before: ObjectsWork | None) -> None:
        """Within a volume, a plane and its sections stay on show until the next has been read."""
        picture = None if work.is_too_large else self._store.latest(work.picture)
        stays = before and work.is_volume and before.is_volume and before.place == work.place
        if picture or not stays or self._store.failure(work.picture):
            self._picture = picture
            self._correcting.depth = work.depth

    def _show_heading(
        self, work: ObjectsWork, tallies: list[Tally | None], was_stopped: bool
    ) -> None:
        are_nuclei = self._models.finds_nuclei
        counts = [tally.count for tally in tallies if tally]
        own = objects.tally_of(self._store, work)
        measured = self._correcting.measured
        state = "Stopped" if was_stopped else f"Finding {'nuclei' if are_nuclei else 'objects'}…"
        if objects.failure_of(self._store, work):
            state = "No result"
        elif work.is_too_large:
            state = "Too large to search here"
        remarks = []
        if counts and len(tallies) > 1:
            remarks.append(f"{own.count:,} in this one" if own else f"This one: {state.lower()}")
        if work.is_volume and work.series:
            remarks.append(f"whole, through {work.series.size(DEPTH):,} planes")
        if part := wording.part_of_file(work):
            remarks.append(f"on {part}" if not work.is_volume else part)
        if own and measured and len(measured.left_out):
            remarks.append(f"{len(measured.left_out):,} more left out by the filters")
        if self._models.training_status is Status.RUNNING:
            remarks.append("training…")
        self.canvas.show_heading(
            wording.total_of(counts, len(tallies), are_nuclei) if counts else state,
            remark=", ".join(remarks),
            several_images=len(tallies) > 1,
        )

    def _tile(self, work: ObjectsWork, tally: Tally | None) -> Tile:
        failure = objects.failure_of(self._store, work)
        return Tile(
            work.item.id,
            work.item.path.name,
            count=tally.count if tally else None,
            doubt=tally.doubt if tally and (work.is_volume or not self._is_right(work)) else 0.0,
            failure=failure.text if failure else "",
            corrected=bool(work.corrections.corrections),
            thumbnail=tally.thumbnail if tally else None,
        )

    def _is_right(self, work: ObjectsWork) -> bool:
        tally: Tally | None = self._store.summary(work.shown)
        return tally is not None and tally.whole in work.checked_at(work.depth)

    def _show_side_panel(self, work: ObjectsWork) -> None:
        side = self.side_panel
        detection = self._store.current(work.plan.detection)
        side.show_settings(objects.section_of(self._session), work, detection)
        self._suggestions.follow(work, detection, self._correcting.measured)
        models = self._models
        words = wording.model_words(objects.teaching(self._session), models.in_use, models.is_stale)
        side.show_teaching(words, self._suggestions.title, is_right=self._is_right(work))
        side.suggest_button.setEnabled(bool(self._suggestions.places))
        side.is_right.setEnabled(self._correcting.draft is not None)

    def _show_image(self, work: ObjectsWork) -> None:
        correcting = self._correcting
        picture = self._picture
        draft = correcting.draft
        self._tool.kind = self.canvas.tools.tool
        self.canvas.viewer.tool = self._tool if picture else None
        scene = Scene(
            picture,
            labels=draft.section(correcting.depth) if draft else None,
            measured=correcting.measured,
            selection=correcting.selection,
            checked=work.checked_at(correcting.depth),
            depth=correcting.depth,
            is_only_shown=work.is_too_large,
            suggested=self._suggestions.areas_at(correcting.depth),
            focus=self._session.pointing.focus_in(work.item.id),
        )
        if classes := self._sharing.classes:
            members = classes.members_in(work.places)
            scene = scene._replace(members=members, class_colours=classes.colours)
        self.canvas.show_scene(scene)
        self.canvas.stack.show_item(work.item)
        is_outlined = draft and work.is_volume and self.canvas.tools.outlines.isChecked()
        measuring = work.spec.measuring
        self.canvas.stack.show_labels(
            draft.labels if draft and is_outlined else None,
            z_step=typed_length("z_step", measuring.z_step) if measuring.z_step else None,
            time_step=time_step_of(None, measuring.time_step),
        )
        self._show_frames(work)
        if picture:
            zoom_to_focus(self.canvas.viewer, picture.image, self._session.pointing, work.item.id)
        if self._pointer or correcting.message != self._told:
            self._on_hover(self._pointer)

    def _show_frames(self, work: ObjectsWork) -> None:
        if work.header is None:
            return
        frames = self._frames.follow(work)
        self.canvas.time.setVisible(bool(frames))
        if frames and work.series and work.position:
            step = time_step_of(work.series.time_step, work.spec.measuring.time_step)
            now = work.position.time
            self.canvas.time.show_frames(frames, now, step, is_running=self._frames.is_running)

    # What the user does

    def _measure_or_stop(self) -> None:
        if self._frames.is_running:
            self._frames.stop()
        else:
            self._frames.measure()
        self._services.refresh()

    def _on_hover(self, position: tuple[int, int] | None) -> None:
        """Why a gesture did nothing stays in the status line until the next one."""
        self._pointer = position
        self._told = self._correcting.message
        parts = [self._told]
        draft = self._correcting.draft
        object_id = draft.object_at(*position, self._correcting.depth) if position and draft else 0
        picture = self._picture
        tool = self._tool.kind.value
        if position and picture:
            measured = self._correcting.measured
            parts.append(wording.describe_pixel(picture.image, *position, object_id, measured))
            parts.append("" if self._told else tool.help)
        self._correcting.aim(position is not None and self._tool.kind is ToolKind.ADD)
        self.canvas.light(object_id if tool.lights else 0)
        self._services.show_status(wording.SEPARATOR.join(filter(None, parts)))

    def _on_tool(self) -> None:
        self._correcting.message = ""
        self._tool.cancel()
        self._services.refresh()
        self.canvas.viewer.setFocus()  # so that the keys act on the image
        if self._pointer is None:
            self._services.show_status(self._tool.kind.value.help)

    def _on_rows(self, ids: NDArray) -> None:
        self._correcting.select(ids)
        self._services.refresh()
        self._reveal(ids)

    def _reveal(self, ids: NDArray | list[int], close_up: bool = False) -> None:
        if (depth := self.canvas.depth_of(ids)) is not None:
            self._turn_to(depth=depth)
        self.canvas.reveal(ids, close_up)

    def _open(self, item_id: int) -> None:
        self.canvas.leave_overview()
        self._session.document.select(item_id)
        self.canvas.viewer.setFocus()

    def _turn_to(self, **along: int) -> None:
        if work := self._work:
            change_reading(self._session, work.item, {"page": work.page_at(**along)}, "Change Page")

    def _suggest_next(self) -> None:
        """Through the places, and then back to the whole image."""
        place = self._suggestions.step()
        self.canvas.leave_overview()
        self._services.refresh()
        if place is None:
            self.canvas.viewer.fit()
            return
        if self._work and self._work.is_volume:
            self._turn_to(depth=place.depth)
        self.canvas.go_to(place.area, _SUGGESTION_CONTEXT)
