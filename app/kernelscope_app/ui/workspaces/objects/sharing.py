"""What the tab shares with the table of all objects: the selection, and the classes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kernelscope_app.state.operations.objects.classes import ObjectClasses, classes_node
from kernelscope_app.state.selection import Place, SelectedObjects
from kernelscope_app.state.session import Session
from kernelscope_app.ui.workspaces.objects.correcting import Correcting

if TYPE_CHECKING:
    from kernelscope_app.state.draft import Draft


class Sharing:
    def __init__(self, session: Session, correcting: Correcting) -> None:
        self._session = session
        self._correcting = correcting
        self._place: Place | None = None
        self._draft: Draft | None = None
        self.classes: ObjectClasses | None = None

    def follow(self, places: list[Place]) -> None:
        """Called at each refresh, with the shown plane or with all those of the shown volume."""
        place = places[0]
        draft = self._correcting.draft
        has_arrived = place != self._place or self._draft is None
        is_found_anew = not has_arrived and draft is not None and draft is not self._draft
        self._place = place
        self._draft = draft
        if draft:
            self._share_selection(places, has_arrived)
        self._follow_classes(is_found_anew)

    def _share_selection(self, places: list[Place], has_arrived: bool) -> None:
        pointing = self._session.pointing
        shared = pointing.selected.at(*places)
        if has_arrived:
            self._correcting.select(shared)
        elif not np.array_equal(np.sort(self._correcting.selection), shared):
            pointing.selected = SelectedObjects(dict.fromkeys(places, self._correcting.selection))

    def _follow_classes(self, is_found_anew: bool) -> None:
        """A correction keeps the other objects' numbers, so their classes stay on show."""
        store = self._session.store
        node = classes_node(self._session)
        if node is None or store.failure(node):
            self.classes = None
        elif store.is_current(node) or is_found_anew:
            self.classes = store.current(node)
