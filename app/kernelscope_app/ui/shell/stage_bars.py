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
        self.times, self._earlier = times, earlier
        self._details = {stage.name: stage.detail for stage in stages}
        self.update()

    def _pitch(self) -> float:
        room = (self.height() - 2 * _MARGIN) / max(1, len(self.times))
        return min(room, 1.6 * self.fontMetrics().height())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            index = int((event.y() - _MARGIN) // self._pitch())
            for name in list(self.times)[max(0, index) : index + 1]:
                lines = [name, self._details.get(name, "")]
                if name in self._earlier:
                    lines.append(f"The tick marks the run before: {duration(self._earlier[name])}")
                QToolTip.showText(event.globalPos(), tip("\n".join(filter(None, lines))), self)
            return True
        return super().event(event)

    def paintEvent(self, _event: QPaintEvent) -> None:
        colours, metrics, align = theme.current(), self.fontMetrics(), Qt.AlignmentFlag
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.base))
            if not self.times:
                painter.setPen(QColor(colours.muted))
                painter.drawText(self.rect(), align.AlignCenter, "The time of each stage")
                return
            left = 2 * _MARGIN + max(map(metrics.horizontalAdvance, self.times))
            room = max(0, self.width() - left - metrics.horizontalAdvance("888 ms") - 2 * _MARGIN)
            longest = max(1e-9, *self.times.values())
            pitch = self._pitch()
            for index, (name, seconds) in enumerate(self.times.items()):
                line = QRectF(_MARGIN, _MARGIN + index * pitch, self.width() - 2 * _MARGIN, pitch)
                middle = line.center().y()
                painter.setPen(QColor(colours.text))
                painter.drawText(line, align.AlignVCenter | Qt.TextFlag.TextDontClip, name)
                painter.drawText(line, align.AlignVCenter | align.AlignRight, duration(seconds))
                bar = QRectF(left, middle - 4, max(1.0, room * seconds / longest), 8)
                painter.fillRect(bar, QColor(colours.accent))
                if name in self._earlier:
                    x = left + room * min(1.0, self._earlier[name] / longest)
                    painter.fillRect(QRectF(x, middle - 6, 1.5, 12), QColor(colours.muted))
