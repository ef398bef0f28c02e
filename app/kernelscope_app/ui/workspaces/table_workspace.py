"""What Learn and Embed share: the shown table."""

from typing import TYPE_CHECKING

from kernelscope.core.notices import Notice, counted
from kernelscope_app.state.document import Item, Kind
from kernelscope_app.state.operations import tables
from kernelscope_app.state.operations.tables import ShownTable, TableWork
from kernelscope_app.state.store import Status
from kernelscope_app.ui.shell.workspace import FileStatus, Workspace

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table


class TableWorkspace(Workspace):
    kinds = (Kind.TABLE,)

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
        self.store.retry(tables.reading_key(self.item))
        self.services.refresh()

    def file_status(self, item: Item) -> FileStatus:
        shown = tables.work_on(self.session, item).shown
        if self.store.failure(shown):
            return FileStatus("Cannot be read", failed=True)
        if (rows := self.store.summary(shown)) is not None:
            return FileStatus(counted(rows, "row"))
        return FileStatus("Stopped" if self.store.status(shown) is Status.STOPPED else "Reading…")
