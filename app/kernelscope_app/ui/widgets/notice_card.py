"""How one notice looks. It floats over its slot, so that its length moves nothing."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtWidgets import QFrame, QPushButton, QSizePolicy, QWidget

from kernelscope.core.notices import Notice
from kernelscope_app.ui.widgets.basic import button, flat_button, label, row

_LINES = 2  # that the slot holds
_MARGIN = 2
_PREFIX = {"info": "", "warning": "Warning: ", "error": ""}


class NoticeCard(QFrame):
    """Its parent must hold its `slot`, at any depth."""

    dismissed = Signal()
    next_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.slot = QWidget()  # goes into the window's layout
        self.slot.setFixedHeight(_LINES * self.fontMetrics().lineSpacing() + 2 * _MARGIN)
        self.slot.installEventFilter(self)
        self._message = label(wrap=True)
        self._message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._answers: list[QPushButton] = []
        self._whole = flat_button("Read All")
        self._whole.setCheckable(True)
        self._whole.clicked.connect(self._fit)
        self._next = flat_button("")
        self._next.setAccessibleName("Next notice")
        self._next.setToolTip("Show the next notice")
        self._next.clicked.connect(self.next_wanted)
        self._next.hide()
        close = flat_button("×")
        close.setAccessibleName("Dismiss")
        close.setToolTip("Dismiss")
        close.clicked.connect(self.dismissed)
        self._row = row((self._message, 1), self._whole, self._next, close, spacing=4)
        self._row.setContentsMargins(8, _MARGIN, 4, _MARGIN)
        self.setLayout(self._row)
        self.hide()

    def show_notice(self, notice: Notice, actions: Mapping[str, Callable[[], object]]) -> None:
        for answer in self._answers:
            answer.hide()
            answer.deleteLater()
        self._answers = [button(name, action) for name, action in actions.items()]
        for place, answer in enumerate(self._answers, start=1):
            self._row.insertWidget(place, answer)
            answer.show()
        self._message.setText(_PREFIX[notice.level] + notice.text)
        self._whole.setChecked(notice.level == "error" or bool(actions))
        self.setProperty("role", notice.level)
        self.style().unpolish(self)
        self.style().polish(self)
        self.show()
        self.raise_()
        self._fit()

    def show_place(self, place: int, count: int) -> None:
        text = f"{place + 1} of {count}  →"
        if text != self._next.text():
            self._next.setText(text)
            self._next.setVisible(count > 1)
            self._fit()

    def eventFilter(self, _watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Move, QEvent.Type.Show):
            self._fit()
        return False

    def _needed_height(self) -> int:
        self._row.invalidate()
        self._row.setGeometry(self.contentsRect())
        return self._message.heightForWidth(self._message.width()) + 2 * _MARGIN

    def _fit(self) -> None:
        parent = self.parentWidget()
        if parent is None or self.isHidden():
            return
        self.move(self.slot.mapTo(parent, QPoint()))
        self.resize(self.slot.size())
        self._whole.hide()
        self._whole.setText("Shorten" if self._whole.isChecked() else "Read All")
        is_long = self._needed_height() > self.slot.height()
        self._whole.setVisible(is_long)
        align = Qt.AlignmentFlag
        self._message.setAlignment(align.AlignTop if is_long else align.AlignVCenter)
        if is_long and self._whole.isChecked():
            self.resize(self.width(), min(self._needed_height(), parent.height() // 2))
