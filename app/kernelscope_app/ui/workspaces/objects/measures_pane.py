"""The measurements: a sortable table and a histogram, with one selection of objects.

    pane.show_table(analysis.table)   # at each refresh; None empties it
    pane.select(ids)                  # from the image; this sends no signal
    pane.selected.connect(...)        # an array of ids, from rows or from the histogram
    pane.activated.connect(...)       # the id of a row that is double-clicked, to go to it

The sorting, the histogram's column and the selected ids outlast a new table.
"""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QSizePolicy, QSplitter

from kernelscope_app.ui.tables.numbers import NumberTable, number_format
from kernelscope_app.ui.widgets.basic import ElidedLabel, column, panel, tip
from kernelscope_app.ui.widgets.histogram import Histogram

if TYPE_CHECKING:
    import pandas as pd

_ID_COLUMN = "object"
_SIZES = ("area", "volume")  # plotted first
# By the end of a column's name.
_UNITS = {"px": "px", "um": "µm", "um2": "µm²", "um3": "µm³", "px2": "px²"}
_OF_A_CHANNEL = re.compile(r"(cell_|ring_)?(mean|std|min|max|sum)_(.*)", re.DOTALL)


def _title_and_unit(name: str) -> tuple[str, str]:
    """Such as "major axis" and "µm" for `major_axis_um`. A channel's name stays as it is."""
    if match := _OF_A_CHANNEL.fullmatch(name):
        part, statistic, channel = match.groups(default="")
        return f"{part.replace('_', ' ')}{statistic} {channel}", ""
    if name == "volume_px":
        return "volume", "voxels"
    stem, _, ending = name.rpartition("_")
    if ending in _UNITS:
        return stem.replace("_", " "), _UNITS[ending]
    return name.replace("_", " "), ""


def heading_of(name: str) -> str:
    title, unit = _title_and_unit(name)
    return f"{title} ({unit})" if unit else title


def _nearest(wanted: str, names: list[str]) -> str | None:
    """That column, or else the last for the same measurement: a pixel size renames some."""
    if wanted in names:
        return wanted
    title = _title_and_unit(wanted)[0]
    return next((name for name in reversed(names) if _title_and_unit(name)[0] == title), None)


class MeasuresPane(QSplitter):
    selected = Signal(object)
    activated = Signal(int)

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self._frame: pd.DataFrame | None = None
        self._columns: dict[str, NDArray] = {}
        self._ids = np.empty(0, np.int64)
        self._selection = np.empty(0, np.int64)
        self._preferred = _SIZES[0]
        self.table = NumberTable("Measurements")
        self.histogram = Histogram("Histogram", counted="Objects")
        self.histogram.setToolTip(tip("Drag over a range, or click a bar, to select its objects."))
        self.histogram.setMinimumSize(200, 100)
        self._plotted = QComboBox()
        self._plotted.setAccessibleName("Histogram of")
        self._plotted.setToolTip(tip("The measurement that the histogram shows."))
        self._plotted.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._plotted.setMaxVisibleItems(24)
        self._summary = ElidedLabel(role="muted")
        heading = column(self._plotted, self._summary, margin=3, spacing=2)
        self.addWidget(self.table)
        self.addWidget(panel(column(heading, (self.histogram, 1), spacing=0)))
        self.setChildrenCollapsible(False)
        self.setHandleWidth(1)
        self.setSizes([550, 450])
        self.table.rows_selected.connect(self._on_rows)
        self.table.row_activated.connect(lambda row: self.activated.emit(int(self._ids[row])))
        self.histogram.range_chosen.connect(self._on_range)
        self._plotted.activated.connect(self._on_column)

    def show_table(self, frame: "pd.DataFrame | None") -> None:
        """Units are read off the columns' names. Showing the same frame again costs nothing."""
        if frame is self._frame:
            return
        self._frame = frame
        self._columns = {} if frame is None else {name: frame[name].to_numpy() for name in frame}
        self._ids = self._columns.get(_ID_COLUMN, self._ids[:0])
        sorted_by = _nearest(self.table.sorted_by, list(self._columns))
        self.table.sorted_by = sorted_by or self.table.sorted_by
        self.table.show_columns(self._columns, list(map(heading_of, self._columns)))
        self._offer_columns()
        self._plot()
        self.table.select(self._selected_rows(), reveal=False)

    def select(self, ids: Collection[int] | NDArray) -> None:
        selection = np.unique(np.fromiter(ids, np.int64, len(ids)))
        if not np.array_equal(selection, self._selection):
            self._selection = selection
            self.table.select(self._selected_rows())
            self._mark()

    def _selected_rows(self) -> NDArray[np.bool_]:
        return np.isin(self._ids, self._selection)

    def _offer_columns(self) -> None:
        names = [
            name
            for name, values in self._columns.items()
            if name != _ID_COLUMN and values.dtype.kind in "iuf"
        ]
        if names != [self._plotted.itemData(index) for index in range(self._plotted.count())]:
            self._plotted.clear()
            for name in names:
                self._plotted.addItem(heading_of(name), name)
        nearest = (_nearest(wanted, names) for wanted in (self._preferred, *_SIZES))
        if plotted := next(filter(None, nearest), None):
            self._plotted.setCurrentIndex(names.index(plotted))
        self._plotted.setEnabled(bool(names))

    def _plotted_values(self) -> NDArray:
        return self._columns.get(self._plotted.currentData(), np.full(len(self._ids), np.nan))

    def _plot(self) -> None:
        self.histogram.show_values(self._plotted_values(), self._plotted.currentText())
        self._mark()

    def _mark(self) -> None:
        rows = self._selected_rows()
        self.histogram.mark(rows)
        values = self._plotted_values().astype(float)
        digits = number_format(values)
        parts = []
        if rows.any():
            parts.append(f"{rows.sum():,} of {len(rows):,} selected")
            values = values[rows]
        values = values[np.isfinite(values)]
        if len(values):
            _, unit = _title_and_unit(self._plotted.currentData())
            median = np.median(values)
            figure = format(median, ".1f" if digits == ".0f" and median % 1 else digits)
            parts.append(f"{'median ' if len(values) > 1 else ''}{figure} {unit}".strip())
        self._summary.setText(", ".join(parts))

    def _on_column(self) -> None:
        self._preferred = self._plotted.currentData()
        self._plot()

    def _on_rows(self, rows: NDArray[np.bool_]) -> None:
        self._selection = np.sort(self._ids[rows])
        self._mark()
        self.selected.emit(self._selection)

    def _on_range(self, low: float, high: float) -> None:
        values = self._plotted_values()
        rows = (values >= low) & (values <= high)
        self.table.select(rows)
        self._on_rows(rows)
