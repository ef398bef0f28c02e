"""The maps, the gallery, the grid and the image, with the one selection that they share.

The gallery and the grid *list* all rows, those of the last lasso, or a shelf. A click selects
among the listed rows, and leaves the list as it is.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from kernelscope.core.notices import counted
from kernelscope_app.ui.tables.row_identity import RowIdentity, carried
from kernelscope_app.ui.tables.row_pictures import RowPictures
from kernelscope_app.ui.tables.rows import NO_ROWS, RowClasses, Shelf
from kernelscope_app.ui.viewer.looks import Looks
from kernelscope_app.ui.widgets.basic import column
from kernelscope_app.ui.workspaces.embed.arrangement import Arrangement
from kernelscope_app.ui.workspaces.embed.image_pane import ImagePane
from kernelscope_app.ui.workspaces.embed.maps_pane import MapsPane, Pane
from kernelscope_app.ui.workspaces.embed.rows_pane import RowsPane

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.render.colouring import Colouring

__all__ = ["Canvas", "Pane"]


class Canvas(QWidget):
    selection_changed = Signal()
    row_opened = Signal(int)
    shelf_closed = Signal()  # by the user, by a lasso, or by another table

    def __init__(self) -> None:
        super().__init__()
        self._table: Table | None = None
        self._identity: RowIdentity | None = None  # of the last table, also while there is none
        self._selected = NO_ROWS
        self._current: int | None = None  # the selected row whose image is shown
        self._lassoed: NDArray | None = None
        self._shelf: Shelf | None = None
        self._classes: RowClasses | None = None
        self._looks: Looks | None = None  # found once the canvas is in its window
        self.pictures = RowPictures(self)
        self._maps = MapsPane(self.pictures, self._describe)
        self._rows = RowsPane(self.pictures, self._describe)
        self._image = ImagePane(self.pictures)
        self._arrangement = Arrangement(self._maps, self._rows, self._image)
        self.setLayout(column(self._arrangement))
        self.setFocusProxy(self._rows)
        self.scatters = self._maps.scatters
        self.gallery = self._rows.gallery
        self.preview = self._rows.grid
        for scatter in self.scatters:
            scatter.selected.connect(self._on_lasso)
            scatter.clicked.connect(self._on_map_click)
            scatter.opened.connect(self.row_opened)
        self.gallery.picked.connect(self._set_selection)
        self.gallery.opened.connect(self.row_opened)
        self.preview.rows_selected.connect(self._set_selection)
        self.preview.row_chosen.connect(self.row_opened)
        self._image.clicked.connect(self._on_click)
        self._image.opened.connect(self.row_opened)
        self._rows.closed.connect(self._list_all)

    @property
    def selection(self) -> NDArray[np.intp]:
        return self._selected if self._table else NO_ROWS

    @property
    def _row_count(self) -> int:
        return len(self._table) if self._table else 0

    def show_heading(self, sentence: str, remark: str = "") -> None:
        self._arrangement.show_heading(sentence, remark)

    def show_table(self, table: "Table | None") -> None:
        """The selection and the list stay with their rows, if this is the same table anew."""
        before = self._table
        if table is before:
            return
        self._table = table
        is_same = bool(table and self._identity and self._identity.are_rows_of(table))
        self.preview.show_table(table, same_rows=is_same and before is not None)
        self.pictures.show_origins(table.origins if table else None)
        if is_same and before is not None:
            self._identity = RowIdentity.of(table) if table else None
            self._mark()
            return
        shelf = self._shelf
        is_related = is_same or table is None or self._carry_to(table)
        self._classes = None
        self.gallery.show_classes(None)
        self._list(from_top=not is_related)
        self._mark()
        if table:
            self._identity = RowIdentity.of(table)
            self._arrangement.make_room_for_pictures(table.origins)
        self.selection_changed.emit()
        if shelf and not self._shelf:
            self.shelf_closed.emit()

    def _carry_to(self, table: "Table") -> bool:
        """Whether any row could be found again."""
        has_any = len(self._selected) or self._shelf or self._lassoed is not None
        new_rows = self._identity.rows_in(table) if self._identity and has_any else None
        self._current = None
        if new_rows is None:
            self._selected = NO_ROWS
            self._lassoed = self._shelf = None
            return False
        self._selected = np.sort(carried(self._selected, new_rows))
        if self._lassoed is not None:
            lassoed = carried(self._lassoed, new_rows)
            self._lassoed = lassoed if len(lassoed) else None
        if self._shelf:
            sections = [(title, carried(rows, new_rows)) for title, rows in self._shelf.sections]
            self._shelf = self._shelf._replace(sections=sections)
        return True

    def show_maps(self, panes: Sequence[Pane], colouring: "Colouring | None") -> None:
        self._maps.show_maps(panes, colouring)
        self._maps.mark(self.selection)
        self._arrangement.make_room_for_maps(len(panes))

    def show_classes(self, classes: RowClasses | None) -> None:
        if classes and len(classes.given) != self._row_count:  # made for the table before
            classes = None
        if classes is self._classes:
            return
        self._classes = classes
        self.gallery.show_classes(classes)
        self.preview.show_classes(classes)
        self._image.show_rows(self._selection_mask(), self._shown_row(), classes)

    def show_shelf(self, shelf: Shelf | None) -> None:
        """It is listed until it is closed or a lasso replaces it."""
        if shelf is self._shelf or (shelf and shelf.is_like(self._shelf)):
            return
        if shelf and shelf.rows.max(initial=-1) >= self._row_count:  # made for the table before
            return
        self._shelf = shelf
        self._lassoed = None
        self._list()
        self._reveal_single_row()

    def select(self, rows: NDArray, filtered: bool = True) -> None:
        """If `filtered`, they become the list, unless they are all on the shelf."""
        rows = np.asarray(rows, np.intp)
        rows = rows[rows < self._row_count]
        if filtered and not (self._shelf and np.isin(rows, self._shelf.rows, kind="table").all()):
            self._on_lasso(rows)
        else:
            self._set_selection(rows)
            self._reveal_single_row()

    def _reveal_single_row(self) -> None:
        if len(self.selection) == 1:
            self._rows.reveal(int(self.selection[0]))

    def _listed(self) -> Shelf | None:
        """None is all rows."""
        if self._table is None:
            return None
        if self._lassoed is None:
            return self._shelf
        title = f"{len(self._lassoed):,} of {counted(self._row_count, 'row')}"
        return Shelf(title, [("", self._lassoed)])

    def _list(self, from_top: bool = True) -> None:
        self._rows.show_rows(self._listed(), self._row_count, from_top)

    def _list_only(self, rows: NDArray | None) -> None:
        shelf = self._shelf
        self._shelf = None
        self._lassoed = rows
        self._list()
        if shelf:
            self.shelf_closed.emit()

    def _list_all(self) -> None:
        self._list_only(None)

    def _on_lasso(self, rows: NDArray) -> None:
        if len(rows):
            self._list_only(rows)
        elif self._lassoed is not None:
            self._list_all()
        self._set_selection(rows)

    def _on_map_click(self, row: int | None, adding: bool) -> None:
        if row is None and not adding:
            self._on_lasso(NO_ROWS)
        else:
            self._on_click(row, adding)

    def _on_click(self, row: int | None, adding: bool) -> None:
        kept = self.selection if adding else NO_ROWS
        if row is None:
            self._set_selection(kept)
            return
        if self._lassoed is not None and row not in self._lassoed:
            self._list_all()
        self._set_selection(np.setxor1d(kept, [row], assume_unique=True), current=row)
        self._rows.reveal(row)

    def _set_selection(self, rows: NDArray, current: int | None = None) -> None:
        self._selected = rows
        self._current = current
        self._mark()
        self.selection_changed.emit()

    def _selection_mask(self) -> NDArray[np.bool_]:
        is_selected = np.zeros(self._row_count, bool)
        is_selected[self.selection] = True
        return is_selected

    def _shown_row(self) -> int | None:
        if not len(self.selection):
            return None
        return int(self.selection[0]) if self._current is None else self._current

    def _mark(self) -> None:
        is_selected = self._selection_mask()
        self._maps.mark(self.selection)
        self._rows.mark(is_selected)
        self._image.show_rows(is_selected, self._shown_row(), self._classes)

    def _describe(self, row: int) -> list[str]:
        if self._table is None:
            return [""]
        return [self._table.row_name(row), *(self._classes.describe(row) if self._classes else [])]

    def _follow_looks(self) -> None:
        if self._looks:
            self.pictures.show_looks(self._looks.as_now())

    def showEvent(self, _event: QShowEvent) -> None:
        if self._looks is None:
            self._looks = Looks.shared_by(self)
            self._looks.changed.connect(self._follow_looks)
            self._follow_looks()

    def hideEvent(self, _event: QHideEvent) -> None:
        """Also when the window closes."""
        self.pictures.rest()
