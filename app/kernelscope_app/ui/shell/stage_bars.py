"""A bar for each stage of a run, with its time."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from kernelscope.core.notices import duration
from kernelscope.core.progress import Stage
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import tip
from kernelscope_app.ui.widgets.pictures import offer_as_picture

_MARGIN = 8


class StageBars(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.times: dict[str, float] = {}
        self._details: dict[str, str] = {}
        self._earlier: Mapping[str, float] = {}
        self.setMinimumWidth(230)
        self.setAccessibleName("Stage times")
        offer_as_picture(self, "stage-times")

    def show_stages(
        self, times: dict[str, float], stages: Sequence[Stage], earlier: Mapping[str, float]
    ) -> None:
        """`times` and `earlier` are seconds by stage name, of this run and of the run before."""
        self.times = times
        self._earlier = earlier
        self._details = {stage.name: stage.detail for stage in stages}
        self.update()

    def _row_height(self) -> float:
        room = (self.height() - 2 * _MARGIN) / max(1, len(self.times))
        return min(room, 1.6 * self.fontMetrics().height())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            self._show_tooltip(event)
            return True
        return super().event(event)

    def _show_tooltip(self, event: QHelpEvent) -> None:
        index = int((event.y() - _MARGIN) // self._row_height())
        if not 0 <= index < len(self.times):
            return
        name = list(self.times)[index]
        lines = [name]
        if detail := self._details.get(name):
            lines.append(detail)
        if name in self._earlier:
            lines.append(f"The tick marks the run before: {duration(self._earlier[name])}")
        QToolTip.showText(event.globalPos(), tip("\n".join(lines)), self)

    def paintEvent(self, _event: QPaintEvent) -> None:
        colours = theme.current()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.base))
            if self.times:
                self._paint_rows(painter, colours)
            else:
                painter.setPen(QColor(colours.muted))
                centred = Qt.AlignmentFlag.AlignCenter
                painter.drawText(self.rect(), centred, "The time of each stage")

    def _paint_rows(self, painter: QPainter, colours: theme.Theme) -> None:
        align = Qt.AlignmentFlag
        text_width = self.fontMetrics().horizontalAdvance
        bar_left = 2 * _MARGIN + max(map(text_width, self.times))
        bar_room = max(0, self.width() - bar_left - text_width("888 ms") - 2 * _MARGIN)
        longest = max(1e-9, *self.times.values())
        height = self._row_height()
        painter.setPen(QColor(colours.text))
        for index, (name, seconds) in enumerate(self.times.items()):
            line = QRectF(_MARGIN, _MARGIN + index * height, self.width() - 2 * _MARGIN, height)
            middle = line.center().y()
            painter.drawText(line, align.AlignVCenter | Qt.TextFlag.TextDontClip, name)
            painter.drawText(line, align.AlignVCenter | align.AlignRight, duration(seconds))
            bar = QRectF(bar_left, middle - 4, max(1.0, bar_room * seconds / longest), 8)
            painter.fillRect(bar, QColor(colours.accent))
            if name in self._earlier:
                tick_x = bar_left + bar_room * min(1.0, self._earlier[name] / longest)
                painter.fillRect(QRectF(tick_x, middle - 6, 1.5, 12), QColor(colours.muted))
