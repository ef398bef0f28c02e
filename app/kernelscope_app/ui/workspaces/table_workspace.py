"""What Learn and Embed share: the shown table."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtWidgets import QWidget

from kernelscope.core.notices import Notice, counted
from kernelscope.data.tables.origins import Origins
from kernelscope_app.state.document import Derivation, Item, Kind
from kernelscope_app.state.operations import row_places, tables
from kernelscope_app.state.operations.tables import ShownTable, TableWork
from kernelscope_app.state.selection import SelectedObjects
from kernelscope_app.state.store import Status
from kernelscope_app.ui.shell.workspace import FileStatus, Workspace
from kernelscope_app.ui.workspaces.source_section import SourceSection

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table


class TableWorkspace(Workspace):
    kinds = (Kind.TABLE,)
    _shared: tuple[SelectedObjects, Origins] | None = None  # as this workspace last knew them

    @property
    def table_work(self) -> TableWork:
        return tables.work_on(self.session, self.item)

    @property
    def shown_table(self) -> ShownTable | None:
        return self.store.latest(self.table_work.shown)

    @property
    def table(self) -> "Table | None":
        shown = self.shown_table
        return shown.table if shown else None

    def has_table(self) -> bool:
        return self.table is not None

    def choose_roles(self, chosen: dict[str, str]) -> None:
        if shown := self.shown_table:
            tables.choose_roles(self.session, self.item, shown, chosen)

    def reading_problems(self) -> list[Notice]:
        shown = self.table_work.shown
        if self.store.status(shown) is Status.STOPPED:
            text = "Stopped before the table was read. Ctrl+R reads it."
            return [Notice("warning", "stopped", text)]
        failure = self.store.failure(shown)
        return [failure] if failure else []

    def read_again(self) -> None:
        tables.read_again(self.session, self.item)
        self.services.refresh()

    @cached_property
    def _source(self) -> SourceSection:
        return SourceSection(self.services)

    def source_section(self) -> QWidget:
        """For the side panel. `refresh_source` keeps it up to date."""
        return self._source

    def refresh_source(self) -> None:
        self._source.show_source(self.table_work, self.shown_table)

    def open_row(self, row: int) -> None:
        """Show a row in its image, in the tab that found it."""
        table = self.table
        if table is None or table.origins is None:
            return
        item = self.item
        self.share_selection(np.array([row]))
        self._shared = None  # so that the row is selected here too, on coming back
        self.services.show_status("")
        with self.document.quiet():
            row_places.show_row(self.session, item, table.origins, row)
            if workspace_id := row_places.workspace_for(item):
                self.services.switch_to(workspace_id)

    def _origins_of_objects(self) -> Origins | None:
        table = self.table if self.usable else None
        return table.origins if table and self.item.derivation is Derivation.OBJECTS else None

    def share_selection(self, rows: NDArray) -> None:
        """With the Objects tab, if the table is its own."""
        if origins := self._origins_of_objects():
            self.session.pointing.selected = SelectedObjects.of_rows(origins, np.asarray(rows))
            self._shared = self.session.pointing.selected, origins

    def shared_selection(self) -> NDArray | None:
        """The rows of the objects that are selected in Objects; None if they are as before."""
        origins = self._origins_of_objects()
        selected = self.session.pointing.selected
        if origins is None or self._shared == (selected, origins):
            return None
        self._shared = selected, origins
        return selected.rows_in(origins)

    def file_status(self, item: Item) -> FileStatus:
        shown = tables.work_on(self.session, item).shown
        if self.store.failure(shown):
            return FileStatus("Cannot be read", failed=True)
        if (rows := self.store.summary(shown)) is not None:
            return FileStatus(counted(rows, "row"))
        return FileStatus("Stopped" if self.store.status(shown) is Status.STOPPED else "Reading…")
