"""From gestures to corrections and the selection, on a draft of the shown image's labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import counted
from kernelscope.data.objects import KEEP, Area, Correction, Patch
from kernelscope.data.volume import Volume
from kernelscope.segmentation.objects.settings import CorrectionSettings
from kernelscope.workflows.steps import Evaluator
from kernelscope_app.state.jobs import Job
from kernelscope_app.state.operations import objects
from kernelscope_app.state.operations.objects import ObjectsWork, ShownObjects
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.workspaces.objects.tools import Gesture, Point, ToolKind

if TYPE_CHECKING:
    from kernelscope_app.state.draft import Draft

_DRAFTING = "draft of objects"  # the key of its job
_MOST_DELETED = 500  # of a selection, at once
_MOST_CHECKED_PIXELS = 10_000_000  # in one area, every object of which is stored
_SLOW_TO_STOP_PIXELS = 10_000_000  # past this, a click would notice the wait for measuring to stop
_NO_IDS = np.empty(0, np.int64)


class NothingDone(Exception):
    """Says why a gesture changed nothing."""


class Correcting:
    def __init__(self, services: Services) -> None:
        self._session = services.session
        self._store = services.session.store
        self._refresh = services.refresh
        self._work: ObjectsWork | None = None
        self._copying: NDArray | None = None  # the labels that a job is making a draft of
        self._clicks_waiting = 0
        self._expects_click = False
        self._centres: dict[int, Point] = {}  # of clicked objects, which the table may still lack
        self.draft: Draft | None = None
        self.selection: NDArray[np.int64] = _NO_IDS
        self.depth = 0  # of the plane on show, which lags behind the slider while it is read
        self.message = ""  # on the latest gesture

    # Following the document

    @property
    def is_busy(self) -> bool:
        """Whether the user waits, or is about to wait, for a job that measuring would delay."""
        return self._copying is not None or self._clicks_waiting > 0 or self._expects_click

    def aim(self, is_aiming: bool) -> None:
        """Say whether the pointer is over the image with Add."""
        is_large = self.draft is not None and self.draft.labels.size > _SLOW_TO_STOP_PIXELS
        expects_click = is_aiming and is_large and self.measured is not None
        if expects_click != self._expects_click:
            self._expects_click = expects_click
            self._refresh()

    def follow(self, work: ObjectsWork | None) -> None:
        """Called at each refresh; with None while no image is on show."""
        if _place(work) != _place(self._work):
            self._take(None)
            self.message = ""
        self._work = work
        detection = None
        if work and not (work.problem or self._store.failure(work.plan.detection)):
            detection = self._store.latest(work.plan.detection)
        if work is None or detection is None:
            self._take(None)
            return
        found = detection.labels
        if self.draft and self.draft.found.shape != found.shape:
            self._take(None)
        corrections = work.corrections.corrections
        if self._copying is not found and (self.draft is None or self.draft.found is not found):
            self._copy(found, corrections)
        if self.draft:
            self.draft.follow(corrections)

    def _take(self, draft: Draft | None) -> None:
        self._session.jobs.cancel(_DRAFTING)
        self._copying = None
        self._expects_click = False
        self.draft = draft
        self.select(_NO_IDS)

    def _copy(self, found: NDArray[np.int32], corrections: Sequence[Correction]) -> None:
        def copy(_job: Job) -> Draft:
            from kernelscope_app.state.draft import Draft

            return Draft(found, corrections)

        def on_end(job: Job, draft: Draft | None) -> None:
            if job.error:
                self._session.post(job.error)
            elif draft:
                self._take(draft)
                self._refresh()

        self._copying = found
        job = Job(_DRAFTING, "the objects", copy, on_end=on_end, interactive=True, listed=False)
        self._session.jobs.submit(job)

    @property
    def measured(self) -> ShownObjects | None:
        """The latest measurements of the draft's objects, which may lack the last corrections."""
        work = self._work
        shown = self._store.latest(work.shown) if work else None
        if not (work and shown and self.draft) or self._store.failure(work.shown):
            return None
        is_current = self._store.is_current(work.shown) and self._copying is None
        return shown if is_current or shown.found is self.draft.found else None

    def select(self, ids: NDArray[np.int64]) -> None:
        self.selection = ids
        self._centres = {}

    # What the user does

    def perform(self, gesture: Gesture) -> None:
        handlers = {
            ToolKind.SELECT: self._pick,
            ToolKind.ADD: self._add,
            ToolKind.CHECK: self._check,
        }
        handler = handlers.get(gesture.tool, self._edit)
        self._attempt(lambda draft: handler(draft, gesture))

    def delete_selected(self) -> None:
        self._attempt(self._delete_selected)

    def join_selected(self) -> None:
        self._attempt(self._join_selected)

    def split_selected(self) -> None:
        self._attempt(self._split_selected)

    def check_whole_image(self, checked: bool) -> None:
        def change(draft: Draft) -> None:
            height, width = draft.labels.shape[-2:]
            whole = Area(0, 0, width, height)
            if checked:
                self._keep(draft, whole, "Check Plane" if draft.labels.ndim == 3 else "Check Image")
            else:
                self._unmark([whole])

        self._attempt(change)

    def clear(self) -> None:
        self._mark(CorrectionSettings(), "Clear Corrections")

    def _attempt(self, action: Callable[[Draft], None]) -> None:
        self.message = ""
        try:
            if self.draft is None:
                raise NothingDone("There are no objects to work on yet.")
            action(self.draft)
        except NothingDone as reason:
            self.message = str(reason)
        self._refresh()

    @property
    def _marks(self) -> CorrectionSettings:
        assert self._work
        return self._work.corrections

    @property
    def _checked(self) -> list[Area]:
        assert self._work
        return self._work.checked_at(self.depth)

    def _mark(self, marks: CorrectionSettings, label: str) -> None:
        assert self._work
        self.select(_NO_IDS)
        objects.mark(self._session, self._work, marks, label)

    def _commit(self, corrections: Sequence[Correction], label: str) -> None:
        marks = self._marks
        self._mark(replace(marks, corrections=(*marks.corrections, *corrections)), label)

    def _pick(self, draft: Draft, gesture: Gesture) -> None:
        point = gesture.points[0]
        picked = draft.object_at(*point, self.depth)
        ids = np.array([picked]) if picked else _NO_IDS
        self.selection = np.setxor1d(self.selection, ids) if gesture.extends else ids
        self._centres[picked] = point

    def _edit(self, draft: Draft, gesture: Gesture) -> None:
        from kernelscope.segmentation.objects import corrections

        make, label, reason = {
            ToolKind.DELETE: (corrections.delete, "Delete", "There is no object there to delete."),
            ToolKind.JOIN: (
                corrections.join,
                "Join",
                "Nothing was joined. Drag a line that touches two or more objects.",
            ),
            ToolKind.SPLIT: (
                corrections.split,
                "Split",
                "Nothing was split. Drag a line right through an object, from outside to outside.",
            ),
            ToolKind.DRAW: (
                corrections.draw,
                "Draw",
                "Nothing was drawn. Drag a loop around an area that other objects leave free, or "
                "around most of one to replace it.",
            ),
        }[gesture.tool]
        correction = make(draft.labels, gesture.points, self.depth)
        if correction is None:
            raise NothingDone(reason)
        noun = "Objects" if len(correction.removed) > 1 else "Object"
        self._commit([correction], f"{label} {noun}")

    def _selected_patches(self, draft: Draft) -> list[Patch]:
        if len(self.selection) > _MOST_DELETED:
            raise NothingDone(
                f"{counted(len(self.selection), 'object')} are selected. To leave out more than "
                f"{_MOST_DELETED} at once, set a filter."
            )
        centres = {}
        if measured := self.measured:
            table = measured.table
            rows = table.loc[table["object"].isin(self.selection), ["object", "x", "y"]]
            centres = {int(label): (x, y) for label, x, y in rows.to_numpy().tolist()}
        centres |= self._centres
        ids = [label for label in self.selection.tolist() if label in centres]
        return list(filter(None, (draft.patch_of(label, *centres[label]) for label in ids)))

    def _join_selected(self, draft: Draft) -> None:
        from kernelscope.segmentation.objects import corrections

        joined = corrections.join_objects(draft.labels, self._selected_patches(draft))
        if joined is None:
            raise NothingDone("Select two or more objects to join, with Shift.")
        self._commit([joined], "Join Objects")

    def _split_selected(self, draft: Draft) -> None:
        from kernelscope.segmentation.objects import corrections

        tried = (
            corrections.split_above(each, self.depth) for each in self._selected_patches(draft)
        )
        splits = list(filter(None, tried))
        if not splits:
            raise NothingDone("No selected object is both in this plane and in the one above.")
        self._commit(splits, "Split Objects" if len(splits) > 1 else "Split Object")

    def _delete_selected(self, draft: Draft) -> None:
        # One correction each, since they may lie far apart.
        patches = self._selected_patches(draft)
        deletions = [Correction("delete", removed=(patch,)) for patch in patches]
        if not deletions:
            raise NothingDone("No object is selected. Click one with Select, or use Delete.")
        self._commit(deletions, "Delete Objects" if len(deletions) > 1 else "Delete Object")

    def _add(self, draft: Draft, gesture: Gesture) -> None:
        x, y = gesture.points[0]
        work = self._work
        assert work
        height, width = draft.labels.shape[-2:]
        if not (0 <= x < width and 0 <= y < height):
            raise NothingDone("That is outside the image.")
        if draft.object_at(x, y, self.depth):
            raise NothingDone("There is an object there already. Use Split or Draw to change it.")
        detection = self._store.latest(work.plan.detection)
        if detection is None:
            raise NothingDone("The image is still being read.")
        finding = work.spec.finding
        depth = self.depth
        get: Evaluator = self._store.evaluator()

        def outline(_job: Job) -> Patch | None:
            from kernelscope.segmentation.objects.finding import object_at
            from kernelscope.segmentation.objects.volumes.finding import object_in_volume_at

            model = get(work.plan.model).model if work.plan.model else None
            image = get(work.plan.image)
            if not isinstance(image, Volume):
                return object_at(image, model, finding, detection.diameter, x, y)
            found = object_in_volume_at(image, model, finding, detection.diameter, x, y, depth)
            if found is None:
                return None
            mask, (top, y0, x0) = found
            return Patch.of(mask, x=int(x0), y=int(y0), z=int(top))

        def on_end(job: Job, patch: Patch | None) -> None:
            self._clicks_waiting -= 1
            self.message = ""
            if job.error:
                self._session.post(job.error)
            if job.error or _place(work) != _place(self._work):
                self._refresh()
            else:
                self._attempt(lambda draft: self._put(draft, patch))

        self._clicks_waiting += 1
        self.message = "Outlining…"
        job = Job(object(), "the object", outline, on_end=on_end, interactive=True, listed=False)
        self._session.jobs.submit(job)

    def _put(self, draft: Draft, patch: Patch | None) -> None:
        from kernelscope.segmentation.objects import corrections

        correction = corrections.add(draft.labels, patch) if patch else None
        if correction is None:
            raise NothingDone("No object stands out there. Outline it with Draw.")
        self._commit([correction], "Add Object")

    def _check(self, draft: Draft, gesture: Gesture) -> None:
        ends = np.array([gesture.points[0], gesture.points[-1]])
        if len(gesture.points) == 1:
            x, y = gesture.points[0]
            checked = self._checked
            under = [area for area in checked if area.x0 <= x < area.x1 and area.y0 <= y < area.y1]
            if not under:
                raise NothingDone("Drag a rectangle over an area in which every object is right.")
            self._unmark(under[-1:])
            return
        corners = np.rint([*ends.min(axis=0), *ends.max(axis=0)]).astype(int).tolist()
        area = Area(*corners).grown(0, draft.labels.shape[-2:])
        if not all(area.shape):
            raise NothingDone("That rectangle holds nothing of the image.")
        self._keep(draft, area, "Check Area")

    def _keep(self, draft: Draft, area: Area, label: str) -> None:
        from kernelscope.segmentation.objects import corrections

        if area in self._checked:
            raise NothingDone("That area is checked already.")
        if area.shape[0] * area.shape[1] > _MOST_CHECKED_PIXELS:
            raise NothingDone(
                f"An area of over {_MOST_CHECKED_PIXELS // 10**6} megapixels cannot be checked at "
                "once. Drag over a smaller one with Check."
            )
        kept = corrections.keep(draft.labels, area, self.depth)
        marks = CorrectionSettings(
            corrections=(*self._marks.corrections, kept),
            # In a volume, the correction alone says which area of which plane is checked.
            checked=() if kept.has_depth else (*self._marks.checked, area),
        )
        self._mark(marks, label)

    def _unmark(self, areas: Sequence[Area]) -> None:
        def is_unmarked(each: Correction) -> bool:
            is_here = each.kind == KEEP and each.plane in (None, self.depth)
            return is_here and each.removed[0].area in areas

        marks = CorrectionSettings(
            corrections=tuple(each for each in self._marks.corrections if not is_unmarked(each)),
            checked=tuple(area for area in self._marks.checked if area not in areas),
        )
        self._mark(marks, "Uncheck Area")


def _place(work: ObjectsWork | None) -> tuple[int, int, bool] | None:
    return (work.item.id, work.page, work.is_volume) if work else None
